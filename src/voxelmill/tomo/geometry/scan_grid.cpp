#include "voxelmill/tomo/geometry/scan_grid.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"

namespace voxelmill::tomo {
namespace {

void check_array(const Layout& layout, const Geometry& geometry, const char* name, const char* flat, const char* deep) {
  const bool cone = geometry.beam == Beam::kCone || geometry.rows > 1;
  require(layout.ndim() == 3 || (layout.ndim() == 2 && !cone), "the {} has shape {}; it must be {}{}{}", name,
          to_text(layout.shape), cone ? "" : flat, cone ? "" : " or ", deep);
  require(!layout.has_color() && !is_complex(layout.dtype),
          "the {} is {} with axes {}; it must be real, without colour", name, name_of(layout.dtype), layout.axes);
}

double bin_length(const Geometry& geometry) {
  return geometry.beam == Beam::kVector ? std::hypot(geometry.u[0], geometry.u[1], geometry.u[2]) : geometry.bin_size;
}

ScanGrid unsized_grid(const Geometry& geometry, double pixel_size, const Shape& shape) {
  return {.geometry = geometry,
          .pixel_size = pixel_size,
          .is_stack = shape.size() == 3,
          .bins_per_length = geometry.bins_per_length(),
          .frames = geometry.crosses_slices() ? std::make_shared<ViewFrames>(geometry, pixel_size) : nullptr};
}

/// As many slices as reach, on either side, as far as the detector sees the axis. The ends of a helix, which too few
/// views see, are left out.
int64_t seen_slices(const ScanGrid& scan_grid) {
  double half = static_cast<double>(scan_grid.rows) / scan_grid.bins_per_pixel() / 2;
  if (scan_grid.is_vector()) {
    Interval middles;
    for (int view = 0; view < scan_grid.geometry.views(); ++view) {
      const double row = static_cast<double>(scan_grid.rows - 1) / 2;
      const Interval heights = scan_grid.frames->heights_under({}, {row, row}, std::span(&view, 1));
      if (std::isfinite(heights.low)) middles.include(heights.low);
    }
    const double farthest = std::max({-middles.low, middles.high, 0.0});
    const Orbit orbit(scan_grid.geometry);
    // A voxel needs half a turn and the fan's angle, and sees less of the detector when it is near the source.
    half = orbit.is_helix() ? farthest + 0.75 * half - 0.6 * orbit.pitch() / scan_grid.pixel_size
                            : std::max(half, farthest);
  }
  return std::llround(std::clamp(2 * half, 1.0, 1e9));
}

void check_grid(const ScanGrid& scan_grid) {
  constexpr int64_t kLongestSide = 32768;
  require(std::min(scan_grid.height, scan_grid.width) > 0 &&
              std::max(scan_grid.height, scan_grid.width) <= kLongestSide &&
              scan_grid.slices <= (scan_grid.crosses_slices() ? kLongestSide : INT32_MAX),
          "the grid's size is {}x{}x{}; each side must be from 1 to {}", scan_grid.slices, scan_grid.height,
          scan_grid.width, kLongestSide);
  const double ratio = scan_grid.bins_per_pixel();
  require(ratio >= 1.0 / 128 && ratio <= 128,
          "pixel_size is {}, which is {:.3g} bins at the axis; give it in the unit of {}", scan_grid.pixel_size, ratio,
          scan_grid.is_vector() ? "the vectors" : fmt::format("bin_size ({})", scan_grid.geometry.bin_size));
  for (int view = 0; scan_grid.is_vector() && view < scan_grid.geometry.views(); ++view) {
    require(
        scan_grid.frames->least_depth(view, scan_grid.half_extent()) > 0.02,
        "the source of view {} is inside the volume of {}x{}x{}, or has part of it behind; lower size or pixel_size",
        view, scan_grid.slices, scan_grid.height, scan_grid.width);
  }
  require(scan_grid.depth_swing() < 0.98,
          "the grid's corners are {:.4g} from the axis and reach the source at {}; lower size or pixel_size",
          scan_grid.corner_radius() * scan_grid.pixel_size, scan_grid.geometry.source_axis);
}

/// The indices in [0, limit) within `margin` of middle + factor · offset, for any offset and factor in the ranges.
std::pair<int64_t, int64_t> covering_range(std::array<double, 2> offsets, std::array<double, 2> factors, double middle,
                                           double margin, int64_t limit) {
  const auto [low, high] =
      std::minmax({offsets[0] * factors[0], offsets[0] * factors[1], offsets[1] * factors[0], offsets[1] * factors[1]});
  const auto bounded = [&](double index) {
    return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(limit)));
  };
  const int64_t first = bounded(std::floor(middle + low - margin));
  return {first, bounded(std::ceil(middle + high + margin) + 1) - first};
}

/// The indices in [0, limit) within `margin` of an interval.
std::pair<int64_t, int64_t> covering_range(Interval places, double margin, int64_t limit) {
  if (places.low > places.high) return {0, 0};
  return covering_range({places.low, places.high}, {1, 1}, 0, margin, limit);
}

double middle_of(int64_t length) { return static_cast<double>(length - 1) / 2; }

}  // namespace

void check_sinogram(const Layout& sinogram, const Geometry& geometry) {
  geometry.check();
  check_array(sinogram, geometry, "sinogram", "(views, bins)", "(views, rows, bins)");
  const Shape& shape = sinogram.shape;
  require(shape[0] == geometry.views(), "the sinogram has {} views, but there are {} {}", shape[0], geometry.views(),
          geometry.beam == Beam::kVector ? "vectors of each kind" : "angles");
  require(shape.back() == geometry.bins, "the sinogram has {} bins, but the geometry has {}", shape.back(),
          geometry.bins);
  require(!geometry.crosses_slices() || shape.size() == 2 || shape[1] == geometry.rows,
          "the sinogram has {} rows, but the geometry has {}", shape[1], geometry.rows);
}

ScanGrid ScanGrid::of_sinogram(const Layout& sinogram, const Geometry& geometry, const GridOptions& grid) {
  check_sinogram(sinogram, geometry);
  check_options(grid);
  const Shape& shape = sinogram.shape;
  ScanGrid scan_grid = unsized_grid(geometry, grid.pixel_size, shape);
  scan_grid.rows = scan_grid.is_stack ? shape[1] : 1;
  const Shape& size = grid.size;
  scan_grid.width = size.empty() ? geometry.bins : size.back();
  scan_grid.height = size.size() > 1 ? size[size.size() - 2] : scan_grid.width;
  if (size.size() == 3) {
    require(scan_grid.is_stack && (scan_grid.crosses_slices() || size[0] == scan_grid.rows),
            "size is {}, but a sinogram of shape {} gives one slice for each of its rows", to_text(size),
            to_text(shape));
    scan_grid.slices = size[0];
  } else {
    scan_grid.slices = scan_grid.crosses_slices() && scan_grid.is_stack ? seen_slices(scan_grid) : scan_grid.rows;
  }
  check_grid(scan_grid);
  return scan_grid;
}

ScanGrid ScanGrid::of_volume(const Layout& volume, const Geometry& geometry, double pixel_size) {
  geometry.check();
  check_options(GridOptions{.pixel_size = pixel_size});
  check_array(volume, geometry, "image", "(y, x)", "(z, y, x)");
  const Shape& shape = volume.shape;
  ScanGrid scan_grid = unsized_grid(geometry, pixel_size, shape);
  scan_grid.slices = scan_grid.is_stack ? shape[0] : 1;
  scan_grid.height = shape[shape.size() - 2];
  scan_grid.width = shape.back();
  scan_grid.rows = scan_grid.crosses_slices() ? geometry.rows : scan_grid.slices;
  check_grid(scan_grid);
  return scan_grid;
}

double ScanGrid::corner_radius() const { return std::hypot(middle_of(width), middle_of(height)); }

double ScanGrid::depth_swing() const {
  if (!diverges()) return 0;
  if (is_vector()) {
    double least = 1;
    for (int view = 0; view < geometry.views(); ++view)
      least = std::min(least, frames->least_depth(view, half_extent()));
    return 1 - least;
  }
  return (corner_radius() + spread()) * pixel_size / (geometry.source_axis * std::cos(radians(geometry.tilt_deg)));
}

int ScanGrid::spread() const { return std::max(1, static_cast<int>(std::ceil(1 / bins_per_pixel() - 0.25))); }

Vector3 ScanGrid::half_extent() const {
  return {middle_of(width) + spread(), middle_of(height) + spread(), middle_of(slices) + spread()};
}

Slab ScanGrid::slab_of_slices(int64_t first, int64_t count, std::span<const int> views) const {
  if (!crosses_slices()) return {first, count, first, count};
  if (is_vector()) {
    if (views.empty()) return slab_of_slices(first, count, all_views());
    const double lowest = static_cast<double>(first - spread()) - middle_of(slices);
    const Interval heights{lowest, lowest + static_cast<double>(count - 1) + 2.0 * spread()};
    const auto [first_row, row_count] = covering_range(frames->rows_under(half_extent(), heights, views), 1, rows);
    return {first, count, first_row, row_count};
  }
  const double z = static_cast<double>(first) - middle_of(slices), ratio = bins_per_pixel(), swing = depth_swing();
  const auto [first_row, row_count] =
      covering_range({z - spread(), z + static_cast<double>(count - 1 + spread())},
                     {ratio / (1 + swing), ratio / (1 - swing)}, geometry.axis_row(), 1, rows);
  return {first, count, first_row, row_count};
}

Slab ScanGrid::slab_of_rows(int64_t first, int64_t count, std::span<const int> views) const {
  if (!crosses_slices()) return {first, count, first, count};
  if (is_vector()) {
    if (views.empty()) return slab_of_rows(first, count, all_views());
    const Interval heights = frames->heights_under(
        half_extent(), {static_cast<double>(first), static_cast<double>(first + count - 1)}, views);
    const auto [first_slice, slice_count] =
        covering_range({heights.low + middle_of(slices), heights.high + middle_of(slices)}, spread(), slices);
    return {first_slice, slice_count, first, count};
  }
  const double t = static_cast<double>(first) - geometry.axis_row(), ratio = bins_per_pixel(), swing = depth_swing();
  const auto [first_slice, slice_count] =
      covering_range({t, t + static_cast<double>(count - 1)}, {(1 - swing) / ratio, (1 + swing) / ratio},
                     middle_of(slices), spread(), slices);
  return {first_slice, slice_count, first, count};
}

int ScanGrid::lanes(const Queue& queue) const { return queue.on_cpu() || slices < 3 ? 1 : 4; }

double ScanGrid::pass_seconds(int64_t slice_count) const {
  // Counted in fours, so that tiles are not cut thinner than what a GPU thread takes at once.
  const int64_t counted = slices < 3 ? slice_count : round_up(slice_count, 4);
  return (crosses_slices() ? 5e-10 : 2e-10) * static_cast<double>(counted * height * width) * geometry.views();
}

Lattice ScanGrid::lattice(const Slab& slab) const {
  const auto longest =
      static_cast<double>(std::max<int64_t>({width, height, geometry.bins, crosses_slices() ? slices : 0}));
  // Past 4, steeper flanks change little but the harm that rounding does.
  const double steepness = std::clamp(bins_per_pixel(), 1.0, 4.0);
  return {.width = static_cast<int>(width),
          .height = static_cast<int>(slab.lines > 0 ? slab.lines : height),
          .bins = geometry.bins,
          .views = geometry.views(),
          .spread = spread(),
          .steepness = static_cast<float>(steepness),
          .reach = static_cast<float>(spread() * (1 + 1 / steepness) / 2),
          .x_middle = static_cast<float>(middle_of(width)),
          .y_middle = static_cast<float>(middle_of(height) - static_cast<double>(slab.first_line)),
          .center = static_cast<float>(geometry.axis_bin()),
          .negligible = static_cast<float>(1e-6 * longest * steepness * pixel_size /
                                           std::pow(spread(), crosses_slices() ? 2 : 1)),
          // With one row, there are no two rays for a slice to fall between.
          .levels = rows == 1 ? 1 : spread(),
          .pixel_size = static_cast<float>(pixel_size),
          .first_slice = static_cast<int>(slab.first_slice),
          .slices = static_cast<int>(slab.slices),
          .first_row = static_cast<int>(slab.first_row),
          .rows = static_cast<int>(slab.rows),
          .z_middle = static_cast<float>(middle_of(slices)),
          .center_row = static_cast<float>(geometry.axis_row()),
          .bins_per_pixel = static_cast<float>(bins_per_pixel())};
}

std::vector<float> ScanGrid::view_table(const std::vector<int>& views) const {
  const double ratio = bins_per_pixel(), nearness = diverges() ? pixel_size / geometry.source_axis : 0;
  const double tilt = std::tan(radians(geometry.tilt_deg));
  std::vector<float> table;
  table.reserve(4 * views.size());
  for (const int view : views) {
    const double angle = radians(std::remainder(geometry.angles_deg[view], 360));
    const double cosine = std::cos(angle), sine = std::sin(angle);
    for (const double entry :
         {ratio * cosine, -ratio * sine, -nearness * (sine + cosine * tilt), -nearness * (cosine - sine * tilt)}) {
      table.push_back(static_cast<float>(entry));
    }
  }
  return table;
}

std::vector<int> ScanGrid::all_views() const {
  std::vector<int> views(geometry.views());
  std::iota(views.begin(), views.end(), 0);
  return views;
}

Layout ScanGrid::volume_layout(const Layout& sinogram) const {
  Layout layout{DType::kF32, is_stack ? Shape{slices, height, width} : Shape{height, width}, is_stack ? "ZYX" : "YX"};
  const VoxelSize& detector = sinogram.voxel_size_um;
  if (const auto bin = detector.find(sinogram.axes.back()); bin != detector.end()) {
    const double side = bin->second * pixel_size / bin_length(geometry);
    const auto row = detector.find(sinogram.axes[1]);
    const double pitch = crosses_slices() ? side : row != detector.end() ? row->second : bin->second;
    layout.voxel_size_um = {{'Z', pitch}, {'Y', side}, {'X', side}};
  }
  return layout;
}

Layout ScanGrid::sinogram_layout(const Layout& volume) const {
  const int64_t views = geometry.views(), bins = geometry.bins;
  Layout layout{DType::kF32, is_stack ? Shape{views, rows, bins} : Shape{views, bins}, is_stack ? "IYX" : "IX"};
  const VoxelSize& voxel = volume.voxel_size_um;
  if (const auto side = voxel.find(volume.axes.back()); side != voxel.end()) {
    const double bin = side->second * bin_length(geometry) / pixel_size;
    layout.voxel_size_um['X'] = bin;
    if (crosses_slices() || voxel.contains(volume.axes[0])) {
      layout.voxel_size_um['Y'] = crosses_slices() ? bin : voxel.at(volume.axes[0]);
    }
  }
  return layout;
}

}  // namespace voxelmill::tomo
