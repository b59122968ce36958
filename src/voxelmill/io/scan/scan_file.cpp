#include "voxelmill/io/scan/scan_file.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/hdf5/hdf5.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/correct/attenuation.hpp"
#include "voxelmill/tomo/geometry/frames.hpp"

namespace voxelmill {
namespace {

using Names = std::vector<std::string>;

/// The first of `names` under `group` that is a numeric dataset, or "".
std::string first_present(const Hdf5File& file, const std::string& group, const Names& names) {
  for (const std::string& name : names) {
    if (file.shape(group + "/" + name)) return group + "/" + name;
  }
  return "";
}

/// The first value of a dataset times what `factor_of` makes of its unit, if that is above 0.
std::optional<double> quantity(const Hdf5File& file, const std::string& name, double (*factor_of)(std::string_view)) {
  if (name.empty()) return std::nullopt;
  const std::vector<double> values = file.numbers(name);
  const double value = values.empty() ? 0 : values[0] * factor_of(file.text_attribute(name, "units"));
  return value > 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

double kev_in(std::string_view unit) { return lower_case(unit) == "kev" ? 1 : lower_case(unit) == "ev" ? 1e-3 : 0; }
double millimetres_in(std::string_view unit) { return micrometres_in(unit) / 1000; }

StagePtr with_pixel_size(const StagePtr& frames, std::optional<double> x_um, std::optional<double> y_um) {
  if (!x_um || frames->layout().ndim() != 3) return frames;
  return relabel(frames, "IYX", {{'X', *x_um}, {'Y', y_um.value_or(*x_um)}});
}

void read_angles_of(const Hdf5File& file, const std::string& name, RawScan& scan) {
  if (name.empty()) return;
  scan.angles = file.numbers(name);
  scan.angle_unit = file.text_attribute(name, "units");
}

/// Averages the flats that have the same place among the views.
void read_flats(const StagePtr& frames, const std::vector<std::pair<int64_t, double>>& flats, RawScan& scan) {
  std::map<double, std::vector<int64_t>> groups;
  for (const auto& [frame, place] : flats) groups[place].push_back(frame);
  if (groups.empty()) return;
  Shape shape = frames->layout().shape;
  shape[0] = std::ssize(groups);
  scan.flat = Array::empty(DType::kF32, shape);
  for (const auto& [place, members] : groups) {
    copy_on_host(mean_frame(tomo::take_frames(frames, members)), scan.flat.data[std::ssize(scan.flat_at)]);
    scan.flat_at.push_back(place);
  }
}

/// A stack of Data Exchange with its frames first, however it is stored, or null if it is absent or empty.
StagePtr exchange_frames(const Hdf5File& file, const std::string& name) {
  const std::optional<Shape> shape = file.shape(name);
  if (!shape || element_count(*shape) == 0) return nullptr;
  const StagePtr frames = file.open(name);
  const Names axes = split(file.text_attribute(name, "axes"), ":, ");
  const bool by_rows = shape->size() == 3 && axes.size() == 3 && axes[1].starts_with("theta");
  return by_rows ? relabel(transpose(frames, {1, 0, 2}), "IYX", {}) : frames;
}

RawScan open_exchange(const Hdf5File& file, const std::string& group) {
  RawScan scan{.projections = exchange_frames(file, group + "/data")};
  if (!scan.projections) fail(ErrorCode::kFormat, "{} has no frames in {}/data", file.path(), group);
  read_angles_of(file, first_present(file, group, {"theta"}), scan);
  const int axes = scan.projections->layout().ndim();
  const auto averaged = [&](const StagePtr& frames) {
    return frames->layout().ndim() < axes ? evaluate(frames, {.device = "cpu"}) : Image(mean_frame(frames));
  };
  if (const StagePtr darks = exchange_frames(file, group + "/data_dark")) scan.dark = averaged(darks);
  if (const StagePtr flats = exchange_frames(file, group + "/data_white")) {
    const std::string taken = first_present(file, group, {"theta_white"});
    const std::vector<double> at = taken.empty() || scan.angles.empty() ? std::vector<double>() : file.numbers(taken);
    std::vector<std::pair<int64_t, double>> places;
    for (int64_t frame = 0; std::ssize(at) == flats->layout().shape[0] && frame < std::ssize(at); ++frame) {
      const auto nearer = [&](double a, double b) { return std::abs(a - at[frame]) < std::abs(b - at[frame]); };
      places.emplace_back(frame,
                          std::min_element(scan.angles.begin(), scan.angles.end(), nearer) - scan.angles.begin());
    }
    read_flats(flats, places, scan);
    if (places.empty()) scan.flat = averaged(flats);
  }
  const std::string instrument = "/measurement/instrument";
  const auto pixel_um = [&](const std::string& axis) {
    const Names names{"detector/actual_pixel_size_" + axis,
                      "detector/" + axis + "_actual_pixel_size",
                      "objective/resolution",
                      "detection_system/objective/resolution",
                      "detector/pixel_size_" + axis,
                      "detector/" + axis + "_pixel_size"};
    return quantity(file, first_present(file, instrument, names), micrometres_in);
  };
  scan.projections = with_pixel_size(scan.projections, pixel_um("x"), pixel_um("y"));
  scan.energy_kev = quantity(file, first_present(file, instrument, {"monochromator/energy"}), kev_in);
  return scan;
}

/// What each frame is: 0 a projection, 1 a flat, 2 a dark. ESRF marks its alignment frames −1 in a second list.
std::vector<double> image_keys(const Hdf5File& file, const std::string& entry, int64_t frames) {
  const std::string name = first_present(
      file, entry, {"instrument/detector/image_key_control", "instrument/detector/image_key", "data/image_key"});
  std::vector<double> keys = name.empty() ? std::vector<double>(frames) : file.numbers(name);
  if (std::ssize(keys) != frames) {
    fail(ErrorCode::kFormat, "{} has {} frames, but {} image keys in {}", file.path(), frames, keys.size(), name);
  }
  for (const double key : keys) {
    if (key != std::clamp(std::round(key), -1.0, 3.0))
      fail(ErrorCode::kFormat, "{} has an image key of {} in {}; the known ones are -1 to 3", file.path(), key, name);
  }
  return keys;
}

RawScan open_nxtomo(const Hdf5File& file, const std::string& entry) {
  const std::string data = first_present(file, entry, {"instrument/detector/data", "data/data"});
  if (data.empty()) fail(ErrorCode::kFormat, "{} has no frames in {}/instrument/detector/data", file.path(), entry);
  const StagePtr frames = file.open(data);
  tomo::check_scan(frames->layout(), "recon");
  const std::vector<double> keys = image_keys(file, entry, frames->layout().shape[0]);
  std::vector<int64_t> views, darks;
  std::vector<std::pair<int64_t, double>> flats;
  for (int64_t frame = 0; frame < std::ssize(keys); ++frame) {
    if (keys[frame] == 0) views.push_back(frame);
    if (keys[frame] == 1) flats.emplace_back(frame, static_cast<double>(views.size()) - 0.5);
    if (keys[frame] == 2) darks.push_back(frame);
  }
  if (views.empty()) fail(ErrorCode::kFormat, "{} has no projections: none of its image keys is 0", file.path());

  const auto measure = [&](const Names& names, double (*factor_of)(std::string_view)) {
    return quantity(file, first_present(file, entry, names), factor_of);
  };
  RawScan scan{.projections = with_pixel_size(tomo::take_frames(frames, views),
                                              measure({"instrument/detector/x_pixel_size"}, micrometres_in),
                                              measure({"instrument/detector/y_pixel_size"}, micrometres_in)),
               .energy_kev = measure({"instrument/beam/incident_energy", "beam/incident_energy"}, kev_in),
               .distance_mm = measure({"instrument/detector/distance"}, millimetres_in)};
  read_angles_of(file, first_present(file, entry, {"sample/rotation_angle", "data/rotation_angle"}), scan);
  if (scan.angles.size() == keys.size()) {
    for (size_t view = 0; view < views.size(); ++view) scan.angles[view] = scan.angles[views[view]];
    scan.angles.resize(views.size());
  }
  read_flats(frames, flats, scan);
  if (!darks.empty()) scan.dark = mean_frame(tomo::take_frames(frames, darks));
  return scan;
}

/// The NXtomo entries and subentries under a group. A broken link elsewhere in the file is no concern of theirs.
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

RawScan open_scan(const std::string& path, const ReadOptions& reading) {
  if (!Hdf5File::recognises(path)) return {.projections = open(path, reading)};
  const Hdf5File file(path);
  std::string chosen = "/" + join(split(reading.dataset, "/"), "/");
  Names entries;
  find_entries(file, "/", 0, entries);
  std::erase_if(entries, [&](const std::string& entry) {
    return chosen != "/" && !(chosen + "/").starts_with(entry + "/") && !entry.starts_with(chosen + "/");
  });
  require(entries.size() <= 1, "{} holds several scans; choose one with --dataset: {}", path, join(entries, ", "));
  if (entries.size() == 1) return open_nxtomo(file, entries[0]);
  if (chosen.ends_with("/data")) chosen.resize(chosen.size() - 5);
  if (chosen == "/") chosen = "/exchange";
  if (chosen.starts_with("/exchange") && file.is_dataset(chosen + "/data")) return open_exchange(file, chosen);
  return {.projections = open(path, reading)};
}

}  // namespace voxelmill
