#include "voxelmill/jobs/recon/scan_geometry.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/angles.hpp"
#include "voxelmill/io/text/recipe.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/view_vectors.hpp"

namespace voxelmill {
namespace {

int angle_sources(const ScanGeometry& options) {
  return (options.angles.empty() ? 0 : 1) + (options.angles_deg.empty() ? 0 : 1) + (options.arc ? 1 : 0);
}

/// For each view, how many steps of the scan lie before it. That is its index, unless its folder lacks some files.
Shape steps_of_views(const Layout& layout) {
  Shape steps = layout.frame_numbers;
  const bool rises = std::ranges::adjacent_find(steps, std::greater_equal()) == steps.end();
  if (std::ssize(steps) != layout.shape[0] || !rises || steps[0] < 0) return index_range(0, layout.shape[0]);
  const int64_t first = steps[0];
  int64_t step = 0;
  for (int64_t& number : steps) step = std::gcd(step, number -= first);
  for (int64_t& number : steps) number /= std::max<int64_t>(step, 1);
  return steps;
}

std::vector<double> angles_of(const ScanGeometry& options, const Layout& layout) {
  const Scan scan = layout.scan.value_or(Scan());
  require(angle_sources(options) <= 1, "give only one of angles, angles_deg and arc");
  require(options.arc || !options.include_end.value_or(false), "include_end is set, but there is no arc");
  const int64_t views = layout.shape[0];
  std::vector<double> angles = options.angles.empty() ? options.angles_deg : read_angles(options.angles);
  const Shape steps = steps_of_views(layout);
  const int64_t span = steps.back() + 1;
  const int64_t intervals = options.include_end.value_or(false) ? std::max<int64_t>(span - 1, 1) : span;
  if (std::ssize(angles) == span) {
    for (int64_t view = 0; view < views; ++view) angles[view] = angles[steps[view]];
    angles.resize(views);
  }
  for (int64_t view = 0; options.arc && view < views; ++view) {
    angles.push_back(*options.arc * static_cast<double>(steps[view]) / static_cast<double>(intervals));
  }
  const bool from_scan = angle_sources(options) == 0;
  if (from_scan) angles = scan.angles;
  require(!angles.empty(), "the scan has no angles; give a file of them with --angles, or an --arc such as 180");
  require(std::ssize(angles) == views, "there are {} angles, but the scan has {} projections", angles.size(), views);

  const bool told = options.angle_unit != "auto";
  const std::string unit = told ? options.angle_unit : from_scan ? lower_case(trim(scan.angle_unit)) : "";
  require(unit.empty() || unit.starts_with("rad") || unit.starts_with("deg") || unit == "°",
          "the scan's angles are in '{}'; say with --angle-unit whether that is deg or rad", unit);
  if (unit.starts_with("rad")) {
    for (double& angle : angles) angle /= radians(1);
  } else if (!told && look_like_radians(angles)) {
    const auto [low, high] = std::minmax_element(angles.begin(), angles.end());
    fail(ErrorCode::kArgument,
         "the angles run only from {:.4g} to {:.4g}, which looks like radians; say which with --angle-unit rad or deg",
         *low, *high);
  }
  if (from_scan && scan.turns_back) std::ranges::transform(angles, angles.begin(), std::negate());
  return angles;
}

std::optional<double> stored_pixel_um(const Layout& layout, int axis) {
  const auto pixel = layout.voxel_size_um.find(layout.axes[axis]);
  return pixel == layout.voxel_size_um.end() ? std::nullopt : std::optional(pixel->second);
}

std::optional<double> magnification_of(const Geometry& scan) {
  return scan.beam == Beam::kParallel ? std::nullopt : std::optional(1 + scan.axis_detector / scan.source_axis);
}

/// By the file's own distances. Under a thousandth counts as none.
double file_magnification(const Layout& layout) {
  if (!layout.scan) return 1;
  const double excess = layout.scan->distance_mm.value_or(0) / layout.scan->source_distance_mm.value_or(HUGE_VAL);
  return excess < 1e-3 ? 1 : 1 + excess;
}

/// The size of a bin, for a beam that magnifies so much; or for a parallel beam, without.
std::optional<double> bin_um(const ScanGeometry& options, const Layout& layout, std::optional<double> magnification) {
  if (options.bin_size && !options.unit.empty()) return *options.bin_size * micrometres_in(options.unit);
  const std::optional<double> pixel = stored_pixel_um(layout, layout.ndim() - 1);
  if (!pixel) return std::nullopt;
  if (layout.scan && layout.scan->pixel_is_at_sample) return *pixel * magnification.value_or(1);
  return magnification ? *pixel : *pixel / file_magnification(layout);
}

/// The options, with the file's distances in their unit if the beam is to have them.
ScanGeometry with_file_distances(ScanGeometry options, const Layout& layout) {
  if (!layout.scan || options.beam == "parallel" || options.source_axis || options.axis_detector) return options;
  const std::optional<double> source_mm = layout.scan->source_distance_mm, detector_mm = layout.scan->distance_mm;
  if (!source_mm || !detector_mm) return options;
  const std::optional<double> pixel_um = bin_um(options, layout, 1 + *detector_mm / *source_mm);
  if (!pixel_um) return options;
  const double half_width = static_cast<double>(layout.shape.back()) / 2;
  const double half_fan = half_width * *pixel_um / (1000 * (*source_mm + *detector_mm));
  if (options.beam == "auto" && half_width * half_fan < 1) return options;
  const double unit_um = options.unit.empty() ? *pixel_um / options.bin_size.value_or(1) : micrometres_in(options.unit);
  options.source_axis = 1000 * *source_mm / unit_um;
  options.axis_detector = 1000 * *detector_mm / unit_um;
  return options;
}

int side_of(int64_t length) { return static_cast<int>(std::min<int64_t>(length, INT32_MAX)); }

Geometry geometry_from(const ScanGeometry& options, const Layout& layout) {
  const int rows = side_of(tomo::rows_of(layout.shape));
  const std::string usual = !options.source_axis ? "parallel" : rows == 1 ? "fan" : "cone";
  const std::string& shape = options.beam != "auto" ? options.beam : usual;
  require(shape == "parallel" || (options.source_axis && options.axis_detector),
          "a {} needs both source_axis and axis_detector", shape);
  Geometry result{.beam = shape == "parallel" ? Beam::kParallel
                          : shape == "fan"    ? Beam::kFan
                                              : Beam::kCone,
                  .angles_deg = angles_of(options, layout),
                  .bins = side_of(layout.shape.back()),
                  .rows = shape == "cone" ? rows : 0,
                  .bin_size = options.bin_size.value_or(1),
                  .center = options.center,
                  .center_row = options.center_row,
                  .source_axis = options.source_axis.value_or(0),
                  .axis_detector = options.axis_detector.value_or(0),
                  .tilt_deg = shape == "fan" || rows == 1 ? options.tilt_deg.value_or(0) : 0};
  if (!options.unit.empty() && !options.bin_size)
    result.bin_size = *bin_um(options, layout, magnification_of(result)) / micrometres_in(options.unit);
  result.check();
  return result;
}

/// The vector beam that is given as an object or as a file, if any.
std::optional<Geometry> given_vectors(const ScanGeometry& options, const Layout& layout) {
  if (options.geometry.given && options.geometry.given->beam == Beam::kVector) return *options.geometry.given;
  if (options.vectors.empty()) return std::nullopt;
  require(
      options.beam == "cone" || options.beam == "parallel",
      "vectors is set, so beam must say whether each line starts with the source of a cone, or with a parallel ray");
  std::vector<tomo::ViewVectors> views;
  for (const std::vector<double>& row : read_table(options.vectors).rows) {
    require(row.size() == 12, "{} has {} columns; it needs x, y and z of the source or the ray, the detector, u and v",
            options.vectors, row.size());
    const auto at = [&](size_t first) { return tomo::Vector3{row[first], row[first + 1], row[first + 2]}; };
    views.push_back({options.beam == "cone", at(0), at(3), at(6), at(9)});
  }
  return tomo::vector_beam(views, side_of(tomo::rows_of(layout.shape)), side_of(layout.shape.back()));
}

}  // namespace

void ScanGeometry::describe(OptionList& list) {
  list.add("geometry", geometry, "A TOML file with any of the options from angles to mask; in Python also a beam");
  list.add("angles", angles, "A file with the angle of each view; in Python also a list").input_path();
  list.add("angles_deg", angles_deg, "The angle of each view, as a list");
  list.add("arc", arc, "The degrees that even steps cover, starting at 0");
  list.add("include_end", include_end, "The last view is at the arc's end, not a step before it");
  list.add("angle_unit", angle_unit, "Overrides the file's; degrees if it names none").one_of({"auto", "deg", "rad"});
  list.add("vectors", vectors,
           "In place of angles and distances: a table with the source or ray, detector, u and v of each view")
      .input_path();
  list.add("beam", beam, "Parallel without a near source; else a fan for one row, and a cone for more")
      .one_of({"auto", "parallel", "fan", "cone"});
  list.add("center", center, "The bin onto which the axis projects, in the middle row; found if not given");
  list.add("center_row", center_row, "The row that a cone's source faces; the middle if not given");
  list.add("bin_size", bin_size, "The distance between bins; 1 if not given, or the file's if there is a unit")
      .above(0);
  list.add("source_axis", source_axis, "From the source to the axis").above(0);
  list.add("axis_detector", axis_detector, "From the axis to the detector");
  list.add("tilt_deg", tilt_deg, "The detector's turn about the axis's direction: later bins move away from the source")
      .at_least(-45)
      .at_most(45);
  list.add("slant_deg", slant_deg, "The detector's turn about its rows: later rows move away from the source")
      .at_least(-85)
      .at_most(85);
  list.add("lean_deg", lean_deg, "The axis's lean, towards later bins in later rows; found if not given")
      .at_least(-180)
      .at_most(180);
  list.add("pitch", pitch, "Of a helix: how far the beam moves towards later slices in each turn");
  list.add("laminography_deg", laminography_deg,
           "The angle at which the middle ray climbs towards later slices; 0 is tomography")
      .at_least(-85)
      .at_most(85);
  list.add("shifts", shifts, "A table with the bins and the rows by which each view has moved").input_path();
  list.add("shifts_px", shifts_px, "The same as a list");
  list.add("direction", direction,
           "Whether the sample turned as the angles say; found for a fan or cone if auto, as are the signs of pitch "
           "and laminography_deg")
      .one_of({"auto", "given", "reversed"});
  list.add("translations", translations,
           "The signs of the file's translations, across and up: 1, -1, or 0 to pass them over; found if not given")
      .length({2})
      .at_least(-1)
      .at_most(1);
  list.add("unit", unit, "Of these lengths, such as mm or um. It sets the output's voxel size");
  list.add("size", size, "The result's width, or its shape; as wide as the detector if not given")
      .length({1, 2, 3})
      .at_least(1);
  list.add("pixel_size", pixel_size, "The side of a pixel; such that the field of view fits if not given").above(0);
  list.add("mask", mask, "Set what lies outside the field of view to zero");
}

ScanGeometry ScanGeometry::completed() const {
  ScanGeometry merged = *this, from_file, defaults;
  if (geometry.path.empty()) return merged;
  OptionList merged_list, file_list, default_list;
  merged.describe(merged_list), from_file.describe(file_list), defaults.describe(default_list);
  for (const Recipe::Entry& entry : parse_settings(read_text(geometry.path), geometry.path)) {
    try {
      require(entry.key != "geometry", "one geometry file cannot name another");
      file_list.find(entry.key).set(entry.value);
    } catch (const Error& error) {
      fail(error.code(), "{}, line {}: {}", geometry.path, entry.line, error.what());
    }
  }
  for (std::string* file : {&from_file.angles, &from_file.vectors, &from_file.shifts}) {
    if (!file->empty()) *file = std::filesystem::path(geometry.path).parent_path() / *file;
  }
  if (angle_sources(*this) > 0) {
    from_file.angles.clear(), from_file.angles_deg.clear(), from_file.arc.reset(), from_file.include_end.reset();
    from_file.angle_unit = defaults.angle_unit;
  }
  for (const Option& option : merged_list.all()) {
    if (to_text(option.get()) == to_text(default_list.find(option.name).get()))
      option.store(file_list.find(option.name).get());
  }
  return merged;
}

bool ScanGeometry::has_angles() const { return geometry.given || !vectors.empty() || angle_sources(*this) > 0; }

Geometry ScanGeometry::geometry_of(const Layout& layout) const {
  require(unit.empty() || micrometres_in(unit) > 0, "unit is '{}'; it must be one of length, such as mm or um", unit);
  if (const std::optional<Geometry> given = given_vectors(*this, layout)) {
    require(angle_sources(*this) == 0 && direction != "reversed" && !(geometry.given && !vectors.empty()) &&
                !(center || center_row || bin_size || source_axis || axis_detector || tilt_deg || slant_deg ||
                  lean_deg || pitch || laminography_deg),
            "the vectors hold the angles, the centre, the distances and the tilts; give none of them beside them");
    tomo::check_sinogram(layout, *given);
    return tomo::circle_near(*given);
  }
  require(unit.empty() || bin_um(*this, layout, {}),
          "unit is set, but neither bin_size nor the file gives the detector's pixel");
  if (!geometry.given) return geometry_from(with_file_distances(*this, layout), layout);
  require(angle_sources(*this) == 0 && beam == "auto" &&
              !(center || center_row || bin_size || source_axis || axis_detector || tilt_deg),
          "geometry is a beam, which holds the angles, the centre and the distances; give none of them beside it");
  return *geometry.given;
}

tomo::Trajectory ScanGeometry::trajectory_of(const Layout& layout, const Geometry& circle) const {
  if (std::optional<Geometry> given = given_vectors(*this, layout)) return {.vectors = std::move(given)};
  tomo::Trajectory trajectory{.pitch = pitch.value_or(0),
                              .laminography_deg = laminography_deg.value_or(0),
                              .tilt_deg = circle.tilt_deg == 0 ? tilt_deg.value_or(0) : 0,
                              .slant_deg = slant_deg.value_or(0)};
  // Separate slices may be any distance apart.
  if ((circle.beam != Beam::kCone && trajectory.is_circle()) || geometry.given || (bin_size && !unit.empty()))
    return trajectory;
  const std::optional<double> across = stored_pixel_um(layout, layout.ndim() - 1), down = stored_pixel_um(layout, 1);
  if (across && down && std::abs(*down / *across - 1) * static_cast<double>(layout.shape[1]) > 0.1)
    trajectory.row_aspect = *down / *across;
  return trajectory;
}

StagePtr ScanGeometry::scaled(const StagePtr& views, const Geometry& scan) const {
  const Layout& layout = views->layout();
  Metadata metadata = layout;
  metadata.axes = layout.ndim() == 3 ? "IYX" : "IX";
  metadata.voxel_size_um.clear();
  if (!unit.empty() && given_vectors(*this, layout)) {
    for (const char axis : {'X', 'Y'}) metadata.voxel_size_um[axis] = scan.bin_size * micrometres_in(unit);
  } else if (const std::optional<double> width = bin_um(*this, layout, magnification_of(scan))) {
    const std::optional<double> across = stored_pixel_um(layout, layout.ndim() - 1), down = stored_pixel_um(layout, 1);
    const bool keeps_aspect = across && down && !(bin_size && !unit.empty());
    metadata.voxel_size_um = {{'X', *width}, {'Y', keeps_aspect ? *width * (*down / *across) : *width}};
  }
  return relabel(views, std::move(metadata));
}

GridOptions ScanGeometry::grid_of(const Geometry& scan) const {
  // An axis that is only a little off centre should not cost a pixel size of exactly one bin.
  const double detector = scan.bins / scan.bins_per_length(), field = 2 * scan.field_radius();
  const double width = field > 1.1 * detector ? field : detector;
  GridOptions grid{.size = size, .mask = mask.value_or(false)};
  if (size.empty()) grid.size = {pixel_size ? std::llround(std::clamp(width / *pixel_size, 1.0, 1e9)) : scan.bins};
  grid.pixel_size = pixel_size.value_or(width / static_cast<double>(grid.size.back()));
  return grid;
}

}  // namespace voxelmill
