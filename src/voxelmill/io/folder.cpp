#include "voxelmill/io/folder.hpp"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/name_axes.hpp"
#include "voxelmill/io/numbering.hpp"
#include "voxelmill/io/parts.hpp"
#include "voxelmill/io/tile_files.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

constexpr const char* kDigits = "0123456789";

std::string name_in(const std::string& path) { return fs::path(path).filename(); }

bool is_litter(const std::string& name) {
  return name.starts_with('.') || name.starts_with("~$") || name.ends_with('~') || is_desktop_litter(name);
}

Paths entries_of(const std::string& folder) {
  std::error_code failed;
  Paths paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, failed)) paths.push_back(entry.path());
  if (failed) fail(ErrorCode::kFile, "cannot read {}: {}", folder, failed.message());
  return paths;
}

Paths matches_of(const std::string& pattern) {
  // Brackets in the name of a folder that exists are meant as they stand.
  std::error_code ignored;
  fs::path literal = fs::path(pattern).parent_path();
  while (literal.has_relative_path() && !fs::is_directory(literal, ignored)) literal = literal.parent_path();
  std::string escaped;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (at < literal.string().size() && std::string_view("*?[\\").find(pattern[at]) != std::string::npos)
      escaped += '\\';
    escaped += pattern[at];
  }
  glob_t found{};
  glob(escaped.c_str(), GLOB_NOSORT, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): only with GLOB_TILDE
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (paths.empty()) fail(ErrorCode::kFile, "cannot read {}: no such file, and nothing matches it as a glob", pattern);
  return paths;
}

/// A name without its numbers, such as "frame*.tif".
std::string series_of(const std::string& path) {
  const std::string name = lower_case(name_in(path));
  std::string series;
  for (size_t at = 0; at < name.size(); ++at) {
    const bool is_decimal_point = name[at] == '.' && name.find_first_of(kDigits, at) == at + 1;
    const bool numeric = is_decimal_point || std::string_view("0123456789_-+@() ").find(name[at]) != std::string::npos;
    if ((numeric || name[at] == '.') && !series.ends_with('*')) series += '*';
    if (!numeric) series += name[at];
  }
  return series;
}

/// Flats, darks and previews often lie beside the frames, and must not become frames.
Paths one_series(const Paths& paths, const std::string& folder) {
  std::map<std::string, Paths> groups;
  for (const std::string& path : paths) groups[series_of(path)].push_back(path);
  const auto ending = [](const std::string& path) { return lower_case(fs::path(path).extension().string()); };
  const Paths& largest = std::max_element(groups.begin(), groups.end(), [](const auto& a, const auto& b) {
                           return a.second.size() < b.second.size();
                         })->second;
  if (groups.size() == 1 || largest.size() == 1) return paths;
  Paths listed, strays;
  bool clear = true;
  for (const auto& [series, members] : groups) {
    if (listed.size() < 10) listed.push_back(fmt::format("{} like {}", members.size(), name_in(members[0])));
    if (&members == &largest) continue;
    clear = clear && members.size() == 1 && ending(members[0]) != ending(largest[0]);
    strays.push_back(name_in(members[0]));
  }
  if (!clear) {
    const std::string name = name_in(largest[0]);
    fail(ErrorCode::kFormat, "{} holds several series of images ({}); choose with a quoted glob, such as '{}*{}'",
         folder, join(listed, ", "), (fs::path(folder) / name.substr(0, name.find_first_of(kDigits))).string(),
         fs::path(name).extension().string());
  }
  warn(fmt::format("{} also holds {}, which is passed over", folder, join(strays, ", ")));
  return largest;
}

/// Warns of gaps along each axis, and gives the numbers_with_gaps of the first.
std::vector<int64_t> gaps_along(const NameAxes& axes) {
  std::vector<int64_t> numbers;
  int64_t stride = 1;
  for (auto length = axes.lengths.rbegin(); length != axes.lengths.rend(); stride *= *length++) {
    Paths line;
    for (int64_t index = 0; index < *length; ++index) line.push_back(axes.paths[index * stride]);
    numbers = numbers_with_gaps(line);
  }
  return numbers;
}

/// A file name with a place for a number.
struct FrameName {
  explicit FrameName(const std::string& path) {
    const std::string name = path.ends_with('/') ? "frame_####.tif" : name_in(path);
    const size_t start = name.find("##"), end = std::min(name.find_first_not_of('#', start), name.size());
    before = name.substr(0, start);
    after = name.substr(end);
    digits = end - start;
  }
  std::string of(int64_t number) const { return fmt::format("{}{:0{}}{}", before, number, digits, after); }
  bool matches(const std::string& name) const {
    return name.starts_with(before) && name.ends_with(after) && name.size() > before.size() + after.size() &&
           name.find_first_not_of(kDigits, before.size()) == name.size() - after.size();
  }

  std::string before, after;
  size_t digits;
};

class FramesSink : public Sink {
 public:
  FramesSink(const std::string& path, Layout layout, WriteOptions options)
      : name_(path),
        layout_(std::move(layout)),
        frame_(layout_),
        options_(std::move(options)),
        folder_(frames_folder(path), options_.overwrite,
                [this](const std::string& folder) { return stranger(folder); }) {
    leading_ = std::max(layout_.ndim() - (layout_.axes.ends_with('S') ? 3 : 2), 0);
    frame_.scan.reset();
    for (int axis = 0; axis < leading_; ++axis) frame_.remove_axis(0);
    require(layout_.bytes() > 0, "{} cannot hold an empty image; use .npy", path);
    require(has_known_ending(name_.after), "cannot tell which format to write {} in; end it in .tif or .png", path);
    name_.digits = std::max(name_.digits, std::to_string(layout_.bytes() / frame_.bytes() - 1).size());
    create_frame(0);
  }

  Shape granule() const override {
    Shape frame = frame_.shape;
    frame.insert(frame.begin(), leading_, 1);
    return frame;
  }

  void write(const Box& box, const Array& tile) override {
    const TileGrid frames(box.size, granule());
    parallel_for(frames.count(), 1, [&](int64_t index, int64_t) {
      const Box frame = frames[index];
      int64_t number = 0;
      for (int axis = 0; axis < leading_; ++axis)
        number = number * layout_.shape[axis] + box.start[axis] + frame.start[axis];
      const std::unique_ptr<Sink> sink = create_frame(number);
      sink->write(Box::whole(frame_.shape), tile.view(frame).reshape(frame_.shape));
      sink->commit();
    });
  }

  void commit() override { folder_.commit(); }

 private:
  std::unique_ptr<Sink> create_frame(int64_t number) const {
    return create_file(folder_.draft_path() + "/" + name_.of(number), frame_, options_);
  }

  std::string stranger(const std::string& folder) const {
    for (const std::string& path : entries_of(folder)) {
      if (!(name_.matches(name_in(path)) && fs::is_regular_file(path)) && !is_desktop_litter(name_in(path)))
        return name_in(path);
    }
    return "";
  }

  FrameName name_;
  Layout layout_;
  Layout frame_;
  WriteOptions options_;
  PendingFolder folder_;
  int leading_ = 0;
};

}  // namespace

Stored open_folder(const std::string& path, const ReadOptions& options) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  Paths paths = is_folder ? entries_of(path) : matches_of(glob_of_pattern(path));
  std::erase_if(paths, [&](const std::string& entry) {
    if (is_litter(name_in(entry)) || fs::is_directory(entry, ignored)) return true;
    return !has_known_ending(entry) && !(fs::is_regular_file(entry, ignored) && has_known_content(entry));
  });
  if (paths.empty()) fail(ErrorCode::kFormat, "{} holds no image", path);
  std::sort(paths.begin(), paths.end(), naturally_before);
  if (is_folder) paths = one_series(paths, path);

  Stored first = open_file(paths[0], options);
  if (paths.size() == 1) return first;
  if (!first.files.empty()) {
    // Each file of an OME set stands for the whole set.
    std::set<fs::path> covered;
    for (const std::string& file : first.files) covered.insert(fs::weakly_canonical(file));
    for (const std::string& other : paths) {
      if (covered.contains(fs::weakly_canonical(other))) continue;
      fail(ErrorCode::kFormat, "{} is no part of the OME set of {}; name one file of the set", other, paths[0]);
    }
    return first;
  }
  const char own_axis = has_frame_axis(first.layout) ? first.layout.axes[0] : '\0';
  const NameAxes axes = axes_in_names(paths, is_folder ? "" : path, own_axis);
  paths = axes.paths;
  std::vector<int64_t> numbers = gaps_along(axes);
  const auto open_part = [paths = std::make_shared<const Paths>(paths), options](int64_t index, bool salvage) {
    return open_file((*paths)[index], {.dataset = options.dataset, .salvage = salvage});
  };
  Shape frames;
  Stored joined = joined_parts(paths, open_part, options.salvage, &frames);
  joined = with_name_axes(std::move(joined), axes, frames, own_axis);
  find_tile_positions(axes, open_part, joined.layout);
  if (std::ssize(numbers) == joined.layout.shape[0]) joined.layout.frame_numbers = std::move(numbers);
  joined.unread = [open_part, paths](const Layout& result) {
    for (int64_t index = 0; index < std::ssize(paths); ++index) {
      const Stored part = open_part(index, false);
      if (const std::string rest = part.unread ? part.unread(result) : ""; !rest.empty())
        return rest + " in " + name_in(paths[index]);
    }
    return std::string();
  };
  return joined;
}

bool names_frames(const std::string& path) {
  return path.ends_with('/') || name_in(path).find("##") != std::string::npos;
}

std::string frames_folder(const std::string& path) {
  return fs::path(path).has_parent_path() ? fs::path(path).parent_path() : ".";
}

std::unique_ptr<Sink> create_frames(const std::string& path, const Layout& layout, const WriteOptions& options) {
  require(fs::path(path).has_parent_path(), "frames need a folder of their own, such as frames/{}", path);
  return std::make_unique<FramesSink>(path, layout, options);
}

}  // namespace voxelmill
