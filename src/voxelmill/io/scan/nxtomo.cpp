// NeXus's NXtomo, which keeps views, flats and darks in one stack, with a key for each frame.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/conventions.hpp"

namespace voxelmill::scan_file {
namespace {

/// ESRF marks its alignment frames −1 in a second list.
std::vector<int> image_keys(const Hdf5File& file, const std::string& entry, const std::string& detector,
                            int64_t frames) {
  std::string name = first_present(file, detector, {"image_key_control", "image_key"});
  if (name.empty()) name = first_present(file, entry, {"data/image_key"});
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

/// A value for each frame, or none if the dataset has another length.
std::vector<double> for_each_frame(const Hdf5File& file, const std::string& name, int64_t frames) {
  if (name.empty() || element_count(*file.shape(name)) != frames) return {};
  return file.numbers(name);
}

/// A monitor that gives the ring's current is a rate. Any other has counted for as long as the frame was exposed.
std::vector<double> exposures_of(const Hdf5File& file, const std::string& entry, const std::string& detector,
                                 int64_t frames) {
  std::vector<double> times = for_each_frame(file, first_present(file, detector, {"count_time"}), frames);
  const std::string name = first_present(file, entry, {"control/data", "instrument/diode/data"});
  std::vector<double> monitor = for_each_frame(file, name, frames);
  const auto is_reading = [](double value) { return value > 0 && std::isfinite(value); };
  if (2 * std::ranges::count_if(monitor, is_reading) <= frames) return times;
  const std::string unit = lower_case(unit_of(file, name));
  const bool is_rate = unit == "a" || unit == "ma" || unit.ends_with("ampere") ||
                       (name.ends_with("control/data") && esrf_version(file, entry)) ||
                       std::ranges::min(monitor) == std::ranges::max(monitor);
  if (is_rate && !times.empty()) std::ranges::transform(monitor, times, monitor.begin(), std::multiplies());
  return monitor;
}

std::vector<double> translations_um(const Hdf5File& file, const std::string& entry, int axis, int64_t frames) {
  const std::string name = first_present(file, entry, {fmt::format("sample/{}_translation", "xyz"[axis])});
  std::vector<double> places = for_each_frame(file, name, frames);
  const double factor = places.empty() ? 0 : micrometres_in(unit_of(file, name, "mm"));
  if (factor == 0) return {};
  for (double& place : places) place *= factor;
  return places;
}

/// The pixel, the distances and the energy. ESRF's software has a unit for each where the file names none.
void read_optics(const Hdf5File& file, const std::string& entry, const std::string& detector, Layout& frames) {
  const bool is_esrf = esrf_version(file, entry).has_value();
  const auto measure = [&](const std::string& group, const Names& names, double (*factor_of)(std::string_view),
                           const char* esrf_unit) {
    return quantity(file, first_present(file, group, names), factor_of, is_esrf ? esrf_unit : "");
  };
  const auto pixel = [&](const std::string& group, const char* name) {
    return measure(group, {name}, micrometres_in, "um");
  };
  Scan& scan = *frames.scan;
  scan.pixel_is_at_sample = pixel(entry + "/sample", "x_pixel_size").has_value();
  const std::string holder = scan.pixel_is_at_sample ? entry + "/sample" : detector;
  set_pixel_size(frames, pixel(holder, "x_pixel_size"), pixel(holder, "y_pixel_size"));
  scan.energy_kev = measure(entry, {"instrument/beam/incident_energy", "beam/incident_energy"}, kev_in, "keV");
  scan.distance_mm = measure(detector, {"distance"}, millimetres_in, "mm");
  scan.source_distance_mm = measure(entry, {"instrument/source/distance"}, millimetres_in, "mm");

  // The propagation distance is that of the parallel beam with the same fringes: z1 z2 / (z1 + z2).
  const std::optional<double> propagation = measure(entry, {"sample/propagation_distance"}, millimetres_in, "m");
  const double source = scan.source_distance_mm.value_or(HUGE_VAL);
  if (!propagation || scan.distance_mm.value_or(0) > 0.01 * source) return;
  const bool is_magnified = *propagation > 1e-3 * source && *propagation < source;
  scan.distance_mm = is_magnified ? *propagation * source / (source - *propagation) : *propagation;
}

Names keyed_detectors(const Hdf5File& file, const std::string& entry) {
  Names detectors;
  for (const std::string& child : file.children(entry + "/instrument")) {
    try {
      if (file.is_dataset(child + "/image_key")) detectors.push_back(child);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a broken link to an idle instrument
    }
  }
  return detectors;
}

/// A broken link elsewhere in the file is no concern of an entry's.
void find_entries(const Hdf5File& file, const std::string& group, int depth, Names& entries) {
  try {
    if (!file.is_group(group)) return;
    if (file.text(group + "/definition") == "NXtomo" || !keyed_detectors(file, group).empty()) {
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

Names nxtomo_detectors(const Hdf5File& file, const std::string& entry) {
  const Names keyed = keyed_detectors(file, entry);
  return keyed.empty() ? Names{entry + "/instrument/detector"} : keyed;
}

std::string nxtomo_frames(const Hdf5File& file, const std::string& entry) {
  const Names detectors = nxtomo_detectors(file, entry);
  if (detectors.size() > 1) return "";
  const std::string own = first_present(file, detectors[0], {"data"});
  return own.empty() ? first_present(file, entry, {"data/data"}) : own;
}

void read_nxtomo(const Hdf5File& file, const std::string& entry, const std::string& detector, Layout& frames) {
  read_optics(file, entry, detector, frames);
  Scan& scan = *frames.scan;
  const int64_t count = frames.shape[0];
  scan.keys = image_keys(file, entry, detector, count);
  read_angles_of(file, first_present(file, entry, {"sample/rotation_angle", "data/rotation_angle"}), scan);
  spread_angles_over_frames(scan);
  scan.exposures = exposures_of(file, entry, detector, count);
  const LabAxes axes = lab_axes(file, entry);
  scan.across_um = translations_um(file, entry, axes.across, count);
  scan.up_um = translations_um(file, entry, axes.up, count);
  scan.flipped = detector_flips(file, detector, axes);
}

}  // namespace voxelmill::scan_file
