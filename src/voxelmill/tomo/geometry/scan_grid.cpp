#include "voxelmill/tomo/geometry/scan_grid.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"

namespace voxelmill::tomo {
namespace {

void check_array(const Layout& layout, const Geometry& geometry, const char* name, const char* flat, const char* deep) {
  const bool cone = geometry.beam == Beam::kCone;
  require(layout.ndim() == 3 || (layout.ndim() == 2 && !cone), "the {} has shape {}; it must be {}{}{}", name,
          to_text(layout.shape), cone ? "" : flat, cone ? "" : " or ", deep);
  require(!layout.has_color() && !is_complex(layout.dtype),
          "the {} is {} with axes {}; it must be real, without colour", name, name_of(layout.dtype), layout.axes);
}

void check_grid(const ScanGrid& scan_grid) {
  constexpr int64_t kLongestSide = 32768;
  require(std::min(scan_grid.height, scan_grid.width) > 0 &&
              std::max(scan_grid.height, scan_grid.width) <= kLongestSide &&
              scan_grid.slices <= (scan_grid.is_cone() ? kLongestSide : INT32_MAX),
          "the grid's size is {}x{}x{}; each side must be from 1 to {}", scan_grid.slices, scan_grid.height,
          scan_grid.width, kLongestSide);
  const double ratio = scan_grid.bins_per_pixel();
  require(ratio >= 1.0 / 128 && ratio <= 128,
          "pixel_size is {}, which is {:.3g} bins at the axis; give it in the unit of bin_size ({})",
          scan_grid.pixel_size, ratio, scan_grid.geometry.bin_size);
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

double middle_of(int64_t length) { return static_cast<double>(length - 1) / 2; }

}  // namespace

void check_sinogram(const Layout& sinogram, const Geometry& geometry) {
  geometry.check();
  check_array(sinogram, geometry, "sinogram", "(views, bins)", "(views, rows, bins)");
  const Shape& shape = sinogram.shape;
  require(shape[0] == geometry.views(), "the sinogram has {} views, but there are {} angles", shape[0],
          geometry.views());
  require(shape.back() == geometry.bins, "the sinogram has {} bins, but the geometry has {}", shape.back(),
          geometry.bins);
  require(geometry.beam != Beam::kCone || shape[1] == geometry.rows,
          "the sinogram has {} rows, but the geometry has {}", shape[1], geometry.rows);
}

ScanGrid ScanGrid::of_sinogram(const Layout& sinogram, const Geometry& geometry, const GridOptions& grid) {
  check_sinogram(sinogram, geometry);
  check_options(grid);
  const Shape& shape = sinogram.shape;
  ScanGrid scan_grid{.geometry = geometry, .pixel_size = grid.pixel_size, .is_stack = shape.size() == 3};
  scan_grid.rows = scan_grid.is_stack ? shape[1] : 1;
  const Shape& size = grid.size;
  scan_grid.width = size.empty() ? geometry.bins : size.back();
  scan_grid.height = size.size() > 1 ? size[size.size() - 2] : scan_grid.width;
  if (size.size() == 3) {
    require(scan_grid.is_cone() || (scan_grid.is_stack && size[0] == scan_grid.rows),
            "size is {}, but a sinogram of shape {} gives one slice for each of its rows", to_text(size),
            to_text(shape));
    scan_grid.slices = size[0];
  } else {
    const double seen = static_cast<double>(scan_grid.rows) / (scan_grid.is_cone() ? scan_grid.bins_per_pixel() : 1);
    scan_grid.slices = scan_grid.is_cone() ? std::llround(std::clamp(seen, 1.0, 1e9)) : scan_grid.rows;
  }
  check_grid(scan_grid);
  return scan_grid;
}

ScanGrid ScanGrid::of_volume(const Layout& volume, const Geometry& geometry, double pixel_size) {
  geometry.check();
  check_options(GridOptions{.pixel_size = pixel_size});
  check_array(volume, geometry, "image", "(y, x)", "(z, y, x)");
  const Shape& shape = volume.shape;
  ScanGrid scan_grid{.geometry = geometry, .pixel_size = pixel_size, .is_stack = shape.size() == 3};
  scan_grid.slices = scan_grid.is_stack ? shape[0] : 1;
  scan_grid.height = shape[shape.size() - 2];
  scan_grid.width = shape.back();
  scan_grid.rows = scan_grid.is_cone() ? geometry.rows : scan_grid.slices;
  check_grid(scan_grid);
  return scan_grid;
}

double ScanGrid::corner_radius() const { return std::hypot(middle_of(width), middle_of(height)); }

double ScanGrid::depth_swing() const {
  if (!diverges()) return 0;
  return (corner_radius() + spread()) * pixel_size / (geometry.source_axis * std::cos(radians(geometry.tilt_deg)));
}

int ScanGrid::spread() const { return std::max(1, static_cast<int>(std::ceil(1 / bins_per_pixel() - 0.25))); }

Slab ScanGrid::slab_of_slices(int64_t first, int64_t count) const {
  if (!is_cone()) return {first, count, first, count};
  const double z = static_cast<double>(first) - middle_of(slices), ratio = bins_per_pixel(), swing = depth_swing();
  const auto [first_row, row_count] =
      covering_range({z - spread(), z + static_cast<double>(count - 1 + spread())},
                     {ratio / (1 + swing), ratio / (1 - swing)}, geometry.axis_row(), 1, rows);
  return {first, count, first_row, row_count};
}

Slab ScanGrid::slab_of_rows(int64_t first, int64_t count) const {
  if (!is_cone()) return {first, count, first, count};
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
  return (is_cone() ? 5e-10 : 2e-10) * static_cast<double>(counted * height * width) * geometry.views();
}

Lattice ScanGrid::lattice(const Slab& slab) const {
  const auto longest = static_cast<double>(std::max<int64_t>({width, height, geometry.bins, is_cone() ? slices : 0}));
  // Past 4, steeper flanks change little but the harm that rounding does.
  const double steepness = std::clamp(bins_per_pixel(), 1.0, 4.0);
  return {
      .width = static_cast<int>(width),
      .height = static_cast<int>(height),
      .bins = geometry.bins,
      .views = geometry.views(),
      .spread = spread(),
      .steepness = static_cast<float>(steepness),
      .reach = static_cast<float>(spread() * (1 + 1 / steepness) / 2),
      .x_middle = static_cast<float>(middle_of(width)),
      .y_middle = static_cast<float>(middle_of(height)),
      .center = static_cast<float>(geometry.axis_bin()),
      .negligible = static_cast<float>(1e-6 * longest * steepness * pixel_size / std::pow(spread(), is_cone() ? 2 : 1)),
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
    const double side = bin->second * pixel_size / geometry.bin_size;
    const auto row = detector.find(sinogram.axes[1]);
    const double pitch = is_cone() ? side : row != detector.end() ? row->second : bin->second;
    layout.voxel_size_um = {{'Z', pitch}, {'Y', side}, {'X', side}};
  }
  return layout;
}

Layout ScanGrid::sinogram_layout(const Layout& volume) const {
  const int64_t views = geometry.views(), bins = geometry.bins;
  Layout layout{DType::kF32, is_stack ? Shape{views, rows, bins} : Shape{views, bins}, is_stack ? "IYX" : "IX"};
  const VoxelSize& voxel = volume.voxel_size_um;
  if (const auto side = voxel.find(volume.axes.back()); side != voxel.end()) {
    const double bin = side->second * geometry.bin_size / pixel_size;
    layout.voxel_size_um['X'] = bin;
    if (is_cone() || voxel.contains(volume.axes[0])) {
      layout.voxel_size_um['Y'] = is_cone() ? bin : voxel.at(volume.axes[0]);
    }
  }
  return layout;
}

}  // namespace voxelmill::tomo
