// APS's Data Exchange, which keeps views, flats and darks in datasets of their own.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/conventions.hpp"

namespace voxelmill::scan_file {
namespace {

bool is_stored_as_sinograms(const Hdf5File& file, const std::string& name) {
  const Names axes = split(file.text_attribute(name, "axes"), ":, ");
  return file.shape(name).value_or(Shape()).size() == 3 && axes.size() == 3 && axes[1].starts_with("theta");
}

Stored as_stack_of_one(Stored frame) {
  Layout layout = frame.layout;
  layout.shape.insert(layout.shape.begin(), 1);
  layout.axes.insert(0, "I");
  const auto read = [read = frame.read](int64_t, const Box& box, const Array& into) { read(box, into); };
  return stack_of_frames(layout, frame.layout.ndim(), read, frame.chunk);
}

/// Flats or darks with the axes of the views, or null if there are none that fit.
StagePtr references_at(const Hdf5File& file, const std::string& name, Layout& views) {
  const std::optional<Shape> shape = file.shape(name);
  if (!shape || element_count(*shape) == 0) return nullptr;
  Stored frames = file.stored(name, false);
  if (frames.layout.ndim() + 1 == views.ndim()) frames = as_stack_of_one(std::move(frames));
  if (frames.layout.ndim() == 3 && is_stored_as_sinograms(file, name) != (views.view_axis() == 1))
    frames = permuted(std::move(frames), {1, 0, 2});
  Shape expected = views.shape;
  if (frames.layout.ndim() == views.ndim()) expected[views.view_axis()] = frames.layout.shape[views.view_axis()];
  if (frames.layout.shape != expected) {
    views.scan->references_lost =
        fmt::format("{} has shape {}, but the views have {}", name, to_text(*shape), to_text(views.shape));
    return nullptr;
  }
  frames.layout.axes = views.axes;
  return stage_of(std::move(frames));
}

/// For each flat, the view that is nearest in angle.
std::vector<double> flat_places(const std::vector<double>& flat_angles, const std::vector<double>& angles) {
  std::vector<double> places;
  for (const double angle : flat_angles) {
    const auto distance = [&](double other) { return std::abs(other - angle); };
    places.push_back(static_cast<double>(std::ranges::min_element(angles, {}, distance) - angles.begin()));
  }
  return places;
}

}  // namespace

void read_exchange(const Hdf5File& file, const std::string& group, Layout& frames) {
  if (is_stored_as_sinograms(file, group + "/data")) frames.axes = "YIX";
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
  set_pixel_size(frames, pixel_um("x"), pixel_um("y"));

  Scan& scan = *frames.scan;
  scan.energy_kev = quantity(file, first_present(file, instrument, {"monochromator/energy"}), kev_in);
  const Names distances{"sample_motor_stack/detector_distance", "detector_motor_stack/setup/z",
                        "camera_motor_stack/setup/camera_distance", "sample/detector_distance", "detector/distance"};
  for (const std::string& name : distances) {
    if (!scan.distance_mm) scan.distance_mm = quantity(file, first_present(file, instrument, {name}), millimetres_in);
  }
  read_angles_of(file, first_present(file, group, {"theta"}), scan);
  scan.darks = references_at(file, group + "/data_dark", frames);
  scan.flats = references_at(file, group + "/data_white", frames);
  const std::string taken = first_present(file, group, {"theta_white"});
  if (!scan.flats || taken.empty() || scan.angles.empty()) return;
  const std::vector<double> flat_angles = file.numbers(taken);
  if (std::ssize(flat_angles) == scan.flats->layout().shape[frames.view_axis()])
    scan.flat_at = flat_places(flat_angles, scan.angles);
}

}  // namespace voxelmill::scan_file
