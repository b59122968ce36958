#include "voxelmill/core/layout.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

constexpr size_t kLutBytes = 3 * 256;

bool is_positive(double value) { return std::isfinite(value) && value > 0; }
bool is_spatial(char letter) { return letter == 'Z' || letter == 'Y' || letter == 'X'; }

bool is_color(const std::string& text) {
  return text.empty() ||
         (text.size() == 7 && text[0] == '#' && text.find_first_not_of("0123456789abcdefABCDEF", 1) == text.npos);
}

bool is_lut(const std::vector<uint8_t>& table) { return table.empty() || table.size() == kLutBytes; }

int64_t length_along(const Layout& layout, char letter) {
  return layout.axis(letter) < 0 ? 1 : layout.shape[layout.axis(letter)];
}

/// Calls `visit` with the name of each list that has one entry for each sample along an axis, and the list.
template <class AnyLayout, class Visit>
void for_each_label_list(AnyLayout& layout, char letter, const Visit& visit) {
  if (letter == 'C') {
    visit("channel_names", layout.channel_names);
    visit("channel_colors", layout.channel_colors);
    visit("channel_luts", layout.channel_luts);
  }
  if (letter == 'M') visit("tile_positions_um", layout.tile_positions_um);
}

void clear_labels(Layout& layout, char letter) {
  for_each_label_list(layout, letter, [](const char*, auto& list) { list.clear(); });
}

template <class T>
void select_entries(std::vector<T>& list, const Shape& indices) {
  if (list.empty()) return;
  std::vector<T> chosen;
  chosen.reserve(indices.size());
  for (const int64_t index : indices) chosen.push_back(index < 0 ? T() : list[index]);
  list = std::move(chosen);
}

std::optional<AxisMap> map_of(const Shape& indices) {
  if (indices.empty() || std::ranges::min(indices) < 0) return std::nullopt;
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  for (size_t i = 1; i < indices.size(); ++i) {
    if (step == 0 || indices[i] - indices[i - 1] != step) return std::nullopt;
  }
  return AxisMap{static_cast<double>(indices[0]), static_cast<double>(step)};
}

void forget_calibration(Layout& layout, char letter) {
  layout.voxel_size_um.erase(letter);
  layout.origin_um.erase(letter);
  if (layout.scan && letter == 'X') layout.scan->center.reset();
  if (layout.scan && letter == 'Y') layout.scan->center_row.reset();
  if (letter != 'T') return;
  layout.time_step_s.reset();
  layout.time_origin_s = 0;
}

/// For an axis X or Y.
void move_scan_places(Scan& scan, char letter, AxisMap map) {
  if (std::optional<double>& place = letter == 'X' ? scan.center : scan.center_row)
    place = (*place - map.first) / map.step;
  if (map.step > 0) return;
  if (scan.lean_deg) scan.lean_deg = -*scan.lean_deg;
  if (scan.laminography_deg && letter == 'Y') scan.laminography_deg = -*scan.laminography_deg;
  if (!scan.translations_are_signed) return;
  for (double& place : letter == 'X' ? scan.across_um : scan.up_um) place = -place;
}

void move_calibration(Layout& layout, char letter, int64_t count, AxisMap map) {
  if (layout.scan && (letter == 'X' || letter == 'Y')) move_scan_places(*layout.scan, letter, map);
  const double lowest = map.first + std::min(map.step, 0.0) * static_cast<double>(count - 1);
  if (letter == 'T' && layout.time_step_s) {
    layout.time_origin_s += lowest * *layout.time_step_s;
    *layout.time_step_s *= std::abs(map.step);
  } else if (letter == 'T' && lowest != 0) {
    layout.time_origin_s = 0;
  }
  if (const auto size = layout.voxel_size_um.find(letter); size != layout.voxel_size_um.end()) {
    if (lowest != 0 && is_spatial(letter)) layout.origin_um[letter] += lowest * size->second;
    size->second *= std::abs(map.step);
  } else if (lowest != 0) {
    layout.origin_um.erase(letter);
  }
  // A mirrored scan leans the other way, which an angle cannot say.
  if (map.step < 0 && is_spatial(letter)) layout.sheet_angle_deg.reset();
}

/// Whether the scan's lists fit its frames. If not, the scan keeps that as its problem.
bool lists_fit(Scan& scan, int64_t frames) {
  if (scan.angles.empty() || std::ssize(scan.angles) == frames) return true;
  scan.problem = fmt::format("there are {} angles, but the scan has {} projections", scan.angles.size(), frames);
  scan.angles.clear();
  return false;
}

/// The lists of a scan that have a number for each frame, apart from its angles.
std::array<std::vector<double>*, 3> frame_lists(Scan& scan) { return {&scan.exposures, &scan.across_um, &scan.up_um}; }

void move_flat_places(Scan& scan, AxisMap map) {
  for (double& place : scan.flat_at) place = (place - map.first) / map.step;
}

/// The angles between the old ones, or none where the list jumps, as it does when it wraps around.
std::vector<double> resampled_angles(const std::vector<double>& angles, int64_t count, AxisMap map) {
  constexpr double kLargestJump = 3;
  if (angles.size() < 2) return {};
  const double usual_step = std::abs(angles[1] - angles[0]);
  for (size_t i = 1; i < angles.size(); ++i) {
    if (std::abs(angles[i] - angles[i - 1]) > kLargestJump * usual_step) return {};
  }
  std::vector<double> resampled(count);
  for (int64_t i = 0; i < count; ++i) {
    const double place = map.first + static_cast<double>(i) * map.step;
    const int64_t before = std::clamp<int64_t>(std::llround(std::floor(place)), 0, std::ssize(angles) - 2);
    resampled[i] = std::lerp(angles[before], angles[before + 1], place - static_cast<double>(before));
  }
  return resampled;
}

}  // namespace

Layout::Layout(DType type, Shape lengths, std::string letters, VoxelSize spacing_um)
    : Metadata{std::move(letters), std::move(spacing_um)}, dtype(type), shape(std::move(lengths)) {}

Layout::Layout(DType type, Shape lengths, Metadata metadata)
    : Metadata(std::move(metadata)), dtype(type), shape(std::move(lengths)) {}

void Layout::resample_axis(int axis, int64_t count, AxisMap map) {
  const char letter = axes[axis];
  const bool is_views = scan && axis == view_axis();
  const bool is_range = map.step == 1 && map.first == std::floor(map.first) && map.first >= 0 &&
                        map.first + static_cast<double>(count) <= static_cast<double>(shape[axis]);
  if (is_range && (is_views || (axis == 0 && !frame_numbers.empty()) || letter == 'C' || letter == 'M')) {
    return select_on_axis(axis, index_range(static_cast<int64_t>(map.first), count), map);
  }
  clear_labels(*this, letter);
  if (axis == 0) frame_numbers.clear();
  if (is_views) {
    for (std::vector<double>* list : frame_lists(*scan)) list->clear();
    if (lists_fit(*scan, shape[axis])) scan->angles = resampled_angles(scan->angles, count, map);
    if (std::ranges::any_of(scan->keys, [](int key) { return key != Scan::kView; }))
      scan->problem = "a step has merged the scan's flats and darks with its views; put attenuation before that step";
    scan->keys.clear();
    move_flat_places(*scan, map);
  }
  move_calibration(*this, letter, count, map);
  shape[axis] = count;
}

void Layout::select_on_axis(int axis, const Shape& indices, std::optional<AxisMap> map) {
  const char letter = axes[axis];
  if (!map) map = map_of(indices);
  for_each_label_list(*this, letter, [&](const char*, auto& list) { select_entries(list, indices); });
  const bool adds_frames = !indices.empty() && std::ranges::min(indices) < 0;
  const auto follow = [&](auto& list) {
    if (adds_frames || std::ssize(list) != shape[axis]) list.clear();
    select_entries(list, indices);
  };
  if (axis == 0) follow(frame_numbers);
  if (scan && axis == view_axis()) {
    for (std::vector<double>* list : frame_lists(*scan)) follow(*list);
    if (lists_fit(*scan, shape[axis])) select_entries(scan->angles, indices);
    select_entries(scan->keys, indices);
    if (adds_frames) scan->angles.clear();
    if (map) move_flat_places(*scan, *map);
    if (!map && !scan->flat_at.empty()) scan->lose_references("a step has put the views into another order");
  }
  map ? move_calibration(*this, letter, std::ssize(indices), *map) : forget_calibration(*this, letter);
  shape[axis] = std::ssize(indices);
}

void Layout::remove_axis(int axis) {
  const char letter = axes[axis];
  if (shape[axis] > 1) {
    clear_labels(*this, letter);
    forget_calibration(*this, letter);
  }
  if (is_spatial(letter)) sheet_angle_deg.reset();
  if (axis == view_axis()) scan.reset();
  if (axis == 0) frame_numbers.clear();
  shape.erase(shape.begin() + axis);
  axes.erase(axis, 1);
  drop_absent_axes();
}

void Layout::drop_absent_axes() {
  std::erase_if(voxel_size_um, [&](const auto& entry) { return axis(entry.first) < 0; });
  if (axis('T') < 0) time_step_s.reset();
}

void Layout::drop_what_does_not_fit() {
  drop_absent_axes();
  if (axes.size() != shape.size()) return;
  for (const char letter : {'C', 'M'}) {
    for_each_label_list(*this, letter, [&](const char*, auto& list) {
      if (std::ssize(list) != length_along(*this, letter)) list.clear();
    });
  }
  if (!std::ranges::all_of(channel_colors, is_color)) channel_colors.clear();
  if (!std::ranges::all_of(channel_luts, is_lut)) channel_luts.clear();
  std::erase_if(voxel_size_um, [](const auto& entry) { return !is_positive(entry.second); });
  std::erase_if(origin_um, [](const auto& entry) { return !is_spatial(entry.first) || !std::isfinite(entry.second); });
  if (time_step_s && !is_positive(*time_step_s)) time_step_s.reset();
  if (!std::isfinite(time_origin_s)) time_origin_s = 0;
  if (scan && (shape.empty() || (!scan->keys.empty() && std::ssize(scan->keys) != shape[view_axis()]))) scan.reset();
}

void Layout::check() const {
  if (axes.size() != shape.size()) {
    fail(ErrorCode::kArgument, "axes '{}' do not fit shape {}; give one letter an axis", axes, to_text(shape));
  }
  for (const char letter : axes) {
    require(letter >= 'A' && letter <= 'Z', "axes '{}' must be capital letters, such as TZCYX", axes);
    require(letter == 'I' || std::count(axes.begin(), axes.end(), letter) == 1, "axes '{}' name {} twice", axes,
            letter);
  }
  for (const auto& [letter, size] : voxel_size_um) {
    require(is_positive(size), "the voxel size along {} is {}; it must be above 0", letter, size);
  }
  for (const auto& [letter, place] : origin_um) {
    require(is_spatial(letter) && std::isfinite(place), "origin_um is {} along {}; it takes finite places along ZYX",
            place, letter);
  }
  require(!time_step_s || is_positive(*time_step_s), "time_step_s is {}; it must be above 0", time_step_s.value_or(0));
  require(std::isfinite(time_origin_s), "time_origin_s is {}; it must be finite", time_origin_s);
  for (const char letter : {'C', 'M'}) {
    for_each_label_list(*this, letter, [&](const char* name, const auto& list) {
      require(list.empty() || std::ssize(list) == length_along(*this, letter),
              "{} has {} entries, but the image, with axes '{}', has {} along {}", name, list.size(), axes,
              length_along(*this, letter), letter);
    });
  }
  require(std::ranges::all_of(channel_colors, is_color), "each of channel_colors must be like '#00ff00', or empty");
  require(std::ranges::all_of(channel_luts, is_lut), "each of channel_luts must have {} values, or none", kLutBytes);
  require(!scan || (!shape.empty() && (scan->keys.empty() || std::ssize(scan->keys) == shape[view_axis()])),
          "the scan must have one key for each frame, or none");
}

std::string default_axes(int ndim, bool color) {
  const std::string tail = color ? "YXS" : "YX";
  const int known = static_cast<int>(tail.size());
  return ndim <= known ? tail.substr(known - ndim) : std::string(ndim - known, 'I') + tail;
}

}  // namespace voxelmill
