// NeXus's NXtomo, which keeps views, flats and darks in one stack, with a key for each frame.
#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/conventions.hpp"

namespace voxelmill::scan_file {
namespace {

double millimetres_in(std::string_view unit) { return micrometres_in(unit) / 1000; }

/// ESRF marks its alignment frames −1 in a second list.
std::vector<int> image_keys(const Hdf5File& file, const std::string& entry, int64_t frames) {
  const std::string name = first_present(
      file, entry, {"instrument/detector/image_key_control", "instrument/detector/image_key", "data/image_key"});
  if (name.empty()) return {};
  std::vector<int> keys;
  for (const double key : file.numbers(name)) {
    const bool is_known = key == double{Scan::kView} || key == double{Scan::kFlat} || key == double{Scan::kDark};
    keys.push_back(is_known ? static_cast<int>(key) : -1);
  }
  if (std::ssize(keys) != frames) {
    fail(ErrorCode::kFormat, "{} has {} frames, but {} image keys in {}", file.path(), frames, keys.size(), name);
  }
  return keys;
}

/// Some files give angles for the views alone.
void spread_angles_over_frames(Scan& scan) {
  if (scan.keys.empty() || std::ranges::count(scan.keys, Scan::kView) != std::ssize(scan.angles)) return;
  std::vector<double> angles;
  size_t view = 0;
  for (const int key : scan.keys) angles.push_back(key == Scan::kView ? scan.angles[view++] : 0);
  scan.angles = std::move(angles);
}

/// A broken link elsewhere in the file is no concern of an entry's.
void find_entries(const Hdf5File& file, const std::string& group, int depth, Names& entries) {
  try {
    if (!file.is_group(group)) return;
    if (file.text(group + "/definition") == "NXtomo" || file.is_dataset(group + "/instrument/detector/image_key")) {
      const auto same = [&](const std::string& known) { return file.identity(known) == file.identity(group); };
      if (std::none_of(entries.begin(), entries.end(), same)) entries.push_back(group);
      return;
    }
  } catch (const Error&) {
    return;
  }
  for (const std::string& child : depth < 2 ? file.children(group) : Names())
    find_entries(file, child, depth + 1, entries);
}

}  // namespace

Names nxtomo_entries(const Hdf5File& file) {
  Names entries;
  find_entries(file, "/", 0, entries);
  return entries;
}

std::string nxtomo_frames(const Hdf5File& file, const std::string& entry) {
  return first_present(file, entry, {"instrument/detector/data", "data/data"});
}

void read_nxtomo(const Hdf5File& file, const std::string& entry, Layout& frames) {
  const auto measure = [&](const Names& names, double (*factor_of)(std::string_view)) {
    return quantity(file, first_present(file, entry, names), factor_of);
  };
  set_pixel_size(frames, measure({"instrument/detector/x_pixel_size"}, micrometres_in),
                 measure({"instrument/detector/y_pixel_size"}, micrometres_in));
  Scan& scan = *frames.scan;
  scan.energy_kev = measure({"instrument/beam/incident_energy", "beam/incident_energy"}, kev_in);
  scan.distance_mm = measure({"instrument/detector/distance"}, millimetres_in);
  scan.keys = image_keys(file, entry, frames.shape[0]);
  read_angles_of(file, first_present(file, entry, {"sample/rotation_angle", "data/rotation_angle"}), scan);
  spread_angles_over_frames(scan);
}

}  // namespace voxelmill::scan_file
