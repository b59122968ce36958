#include "voxelmill/io/name_axes.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <regex>
#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/name_numbers.hpp"

namespace voxelmill {
namespace {

/// Marks a number that only tells when the file was made.
constexpr char kStamp = 0;

struct NamedAxis {
  char letter;
  std::vector<double> values;
};

size_t next_place(const std::string& pattern, size_t from) {
  for (size_t at = pattern.find('{', from); at != std::string::npos; at = pattern.find('{', at + 1)) {
    const bool names_axis = at + 2 < pattern.size() && pattern[at + 2] == '}';
    if (names_axis && (pattern[at + 1] == kJoined || (pattern[at + 1] >= 'A' && pattern[at + 1] <= 'Z'))) return at;
  }
  return std::string::npos;
}

char letter_of_label(const NameField& field) {
  static const std::map<char, std::set<std::string>> kLabels{
      {'C', {"c", "ch", "chan", "channel", "w", "cam", "camera"}},
      {'T', {"t", "tp", "tm", "time", "timepoint", "stack", "iter", "cycle"}},
      {'Z', {"z", "slice", "plane"}},
      {'M', {"m", "s", "xy", "pos", "position", "tile"}},
      {kJoined, {"part"}}};
  constexpr const char* kAlphabet = "abcdefghijklmnopqrstuvwxyz";
  const std::string text = field.before.substr(0, field.before.find_last_not_of("_ -") + 1);
  const std::string label = text.substr(text.find_last_not_of(kAlphabet) + 1);
  const std::string unit = field.after.substr(0, field.after.find_first_not_of(kAlphabet));
  if (unit.starts_with("msec") || unit == "ms") return kStamp;
  for (const auto& [letter, labels] : kLabels) {
    if (labels.contains(label)) return letter;
  }
  return unit == "nm" ? 'C' : kUnlabelled;
}

/// How many numbers a stretch of a pattern spells out, as digits or as ranges of them.
size_t count_numbers(const std::string& text) {
  static const std::regex kNumber(R"((\d|\[\d[^\]]*\])+(\.\d+)?)");
  return std::distance(std::sregex_iterator(text.begin(), text.end(), kNumber), std::sregex_iterator());
}

/// A place takes the next number, past those spelt out, whose text before it ends as the place's does.
std::string letters_of_pattern(const std::vector<NameField>& fields, const std::string& pattern) {
  std::string letters(fields.size(), kStamp);
  size_t field = 0;
  for (size_t from = 0, at = next_place(pattern, 0); at != std::string::npos;
       from = at + 3, at = next_place(pattern, from)) {
    std::string before = lower_case(pattern.substr(from, at - from));
    field += count_numbers(before);
    before.erase(0, before.find_last_of("*?]0123456789") + 1);
    if (before.ends_with('-')) before.pop_back();
    while (field < fields.size() && !fields[field].before.ends_with(before)) ++field;
    if (field >= fields.size()) {
      fail(ErrorCode::kFormat, "the files that match {} do not all have a number at {}", pattern,
           pattern.substr(at, 3));
    }
    letters[field++] = pattern[at + 1];
  }
  return letters;
}

/// For each file, a number that it shares with those that agree along all `axes`.
Shape groups_under(const std::vector<NamedAxis>& axes, size_t files) {
  std::map<std::vector<double>, int64_t> numbers;
  Shape groups;
  for (size_t file = 0; file < files; ++file) {
    std::vector<double> key;
    key.reserve(axes.size());
    for (const NamedAxis& axis : axes) key.push_back(axis.values[file]);
    groups.push_back(numbers.emplace(key, std::ssize(numbers)).first->second);
  }
  return groups;
}

int64_t count_groups(const std::vector<NamedAxis>& axes, size_t files) {
  return std::ranges::max(groups_under(axes, files)) + 1;
}

int64_t count_values(const NamedAxis& axis) { return std::ssize(std::set(axis.values.begin(), axis.values.end())); }

/// Adds those of `candidates` that tell apart files which the axes so far do not.
void add_telling(const std::vector<NamedAxis>& candidates, size_t files, std::vector<NamedAxis>& axes) {
  for (const NamedAxis& candidate : candidates) {
    const int64_t before = count_groups(axes, files);
    axes.push_back(candidate);
    if (count_groups(axes, files) == before) axes.pop_back();
  }
}

/// The numbers without a label are one count, such as a date and a time, unless they make a grid.
void add_unlabelled(const std::vector<NamedAxis>& unlabelled, const std::vector<std::string>& paths,
                    std::vector<NamedAxis>& axes) {
  const size_t files = paths.size(), labelled = axes.size();
  const Shape groups = groups_under(axes, files);
  add_telling(unlabelled, files, axes);
  double cells = 1;
  for (const NamedAxis& axis : axes) cells *= static_cast<double>(count_values(axis));
  if (axes.size() > labelled + 1 && cells == static_cast<double>(files)) {
    fail(ErrorCode::kFormat,
         "names such as {} count along several axes, but do not say which; give a quoted pattern with each number's "
         "axis in its place, such as 'folder/img_{{T}}_{{Z}}.tif', where {{+}} joins the parts of one recording",
         paths.back());
  }
  std::vector<size_t> order(files);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) {
    const auto differs =
        std::ranges::find_if(unlabelled, [&](const NamedAxis& axis) { return axis.values[a] != axis.values[b]; });
    return differs != unlabelled.end() && differs->values[a] < differs->values[b];
  });
  // A single count that every group shares keeps its values, so that a file which one group lacks is missed.
  if (axes.size() == labelled + 1 && cells < 1.5 * static_cast<double>(files) &&
      count_groups(axes, files) == std::ssize(paths))
    return;
  axes.resize(labelled);
  NamedAxis& count = axes.emplace_back(NamedAxis{kUnlabelled, std::vector<double>(files)});
  std::map<int64_t, double> next;
  for (const size_t file : order) count.values[file] = next[groups[file]]++;
}

/// Names the first place of the grid that has no file.
[[noreturn]] void refuse_holes(const std::vector<NamedAxis>& axes, const std::vector<std::string>& paths) {
  for (const NamedAxis& axis : axes) {
    std::map<double, int64_t> counts;
    for (const double value : axis.values) ++counts[value];
    const auto extremes = std::ranges::minmax_element(counts, {}, [](const auto& entry) { return entry.second; });
    const auto &fewest = *extremes.min, &most = *extremes.max;
    if (fewest.second == most.second) continue;
    fail(ErrorCode::kFormat,
         "files are missing beside {}: {} {} has {}, where {} has {}; complete them, or choose with a quoted glob",
         paths[std::ranges::find(axis.values, fewest.first) - axis.values.begin()],
         axis.letter >= 'A' ? std::string{axis.letter} : "number", fewest.first, fewest.second, most.first,
         most.second);
  }
  fail(ErrorCode::kFormat, "the numbers in names such as {} make no whole grid; choose with a quoted glob", paths[0]);
}

/// The first axis of `stored` as several.
Stored unflattened(Stored stored, const Shape& lengths, const std::string& letters) {
  const int added = static_cast<int>(lengths.size()) - 1;
  stored.layout.shape.erase(stored.layout.shape.begin());
  stored.layout.shape.insert(stored.layout.shape.begin(), lengths.begin(), lengths.end());
  stored.layout.axes.replace(0, 1, letters);
  if (added == 0) return stored;
  if (!stored.chunk.empty()) stored.chunk.insert(stored.chunk.begin(), added, 1);
  stored.unwritten.clear();
  stored.read = [read = stored.read, lengths, added](const Box& box, const Array& into) {
    Box run{{box.start.begin() + added, box.start.end()}, {box.size.begin() + added, box.size.end()}};
    Shape runs = run.size;
    runs.insert(runs.begin(), -1);
    const TileGrid places({box.size.begin(), box.size.begin() + added}, Shape(added, 1));
    for (int64_t index = 0; index < places.count(); ++index) {
      int64_t outer = 0;
      for (int axis = 0; axis < added; ++axis)
        outer = outer * lengths[axis] + box.start[axis] + places[index].start[axis];
      run.start[0] = outer * lengths[added] + box.start[added];
      read(run, into.reshape(runs)[index]);
    }
  };
  return stored;
}

}  // namespace

bool has_axis_places(const std::string& pattern) {
  return next_place(std::filesystem::path(pattern).filename(), 0) != std::string::npos;
}

std::string glob_of_pattern(std::string pattern) {
  const size_t name = pattern.size() - std::filesystem::path(pattern).filename().string().size();
  for (size_t at = next_place(pattern, name); at != std::string::npos; at = next_place(pattern, at))
    pattern.replace(at, 3, 1, '*');
  return pattern;
}

NameAxes axes_in_names(std::vector<std::string> paths, const std::string& pattern, char own_axis) {
  const size_t files = paths.size();
  std::vector<std::string> names;
  names.reserve(files);
  for (const std::string& path : paths) names.push_back(std::filesystem::path(path).filename());
  const std::vector<NameField> fields = fields_of_names(names);
  std::string letters;
  for (const NameField& field : fields) letters += letter_of_label(field);
  if (has_axis_places(pattern)) letters = letters_of_pattern(fields, std::filesystem::path(pattern).filename());
  if (fields.empty()) return {std::move(paths), {kJoined}, {static_cast<int64_t>(files)}};

  std::vector<NamedAxis> labelled, unlabelled, axes;
  for (size_t index = 0; index < fields.size(); ++index) {
    const char letter = letters[index] == own_axis && own_axis != kStamp ? kJoined : letters[index];
    (letter == kStamp || letter == kUnlabelled ? unlabelled : labelled).push_back({letter, fields[index].values});
  }
  std::stable_partition(unlabelled.begin(), unlabelled.end(),
                        [](const NamedAxis& axis) { return axis.letter != kStamp; });
  for (NamedAxis& axis : unlabelled) axis.letter = kUnlabelled;
  add_telling(labelled, files, axes);
  if (count_groups(axes, files) < std::ssize(paths)) add_unlabelled(unlabelled, paths, axes);
  constexpr std::string_view kSlowestFirst = "MTICZ?+";
  std::ranges::stable_sort(axes, {}, [&](const NamedAxis& axis) { return kSlowestFirst.find(axis.letter) + 1; });

  NameAxes result;
  double cells = 1;
  for (const NamedAxis& axis : axes) {
    result.letters += axis.letter;
    cells *= static_cast<double>(result.lengths.emplace_back(count_values(axis)));
  }
  if (cells != static_cast<double>(files)) refuse_holes(axes, paths);
  std::vector<size_t> order(files);
  std::iota(order.begin(), order.end(), 0);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    std::ranges::stable_sort(order, {}, [&](size_t file) { return axis->values[file]; });
  }
  for (const size_t file : order) result.paths.push_back(paths[file]);
  return result;
}

Stored with_name_axes(Stored joined, const NameAxes& axes, const Shape& frames, char own_axis) {
  std::string letters = axes.letters;
  Shape lengths = axes.lengths;
  const bool are_alike = std::ranges::count(frames, frames[0]) == std::ssize(frames);
  if (letters.back() == kUnlabelled && own_axis == 'Z' && are_alike && frames[0] > 1) {
    fail(ErrorCode::kFormat,
         "{} and the others are volumes, and their names do not say whether they are time points or slabs; give a "
         "quoted pattern with {{T}} in the number's place, or with {{+}} to join them along Z",
         axes.paths[0]);
  }
  const bool joins = letters.back() == kUnlabelled || letters.back() == kJoined;
  if (!joins && own_axis != 0) letters += kJoined, lengths.push_back(1);
  if (joins || own_axis != 0) letters.back() = joined.layout.axes[0];
  if (letters.size() > 1) {
    // Each run of files that are joined must have as many frames as the first.
    const int64_t run = lengths.back();
    const auto frames_from = [&](int64_t first) {
      return std::accumulate(frames.begin() + first, frames.begin() + first + run, int64_t{0});
    };
    if (frames.size() < axes.paths.size())
      fail(ErrorCode::kFormat, "{} cannot be left out of its grid; choose with a quoted glob",
           axes.paths[frames.size()]);
    for (int64_t first = 0; first < std::ssize(frames); first += run) {
      if (frames_from(first) == frames_from(0)) continue;
      fail(ErrorCode::kFormat, "{} has {} frames, but {} has {}", axes.paths[first], frames_from(first), axes.paths[0],
           frames_from(0));
    }
    lengths.back() = frames_from(0);
  } else {
    lengths = {joined.layout.shape[0]};
  }
  for (size_t axis = letters.size(); axis-- > 0;) {
    const bool is_taken = letters.find(letters[axis], axis + 1) != std::string::npos ||
                          joined.layout.axes.find(letters[axis], 1) != std::string::npos;
    if (letters[axis] < 'A' || is_taken) letters[axis] = 'I';
  }
  return unflattened(std::move(joined), lengths, letters);
}

}  // namespace voxelmill
