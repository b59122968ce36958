#include "voxelmill/tomo/analytic/fbp_backprojector.hpp"

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/tomo/analytic/fbp_backprojector_simd.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"

namespace voxelmill::tomo {
namespace {

struct Transposed : Pointwise {
  static constexpr const char* kFile = "tomo/analytic/fbp_backprojector_transposed";
  static constexpr int64_t kGrain = 1;
#include "voxelmill/tomo/analytic/fbp_backprojector_transposed.kernel"
};

constexpr const char* kSlicesFile = "tomo/analytic/fbp_backprojector";
constexpr const char* kConeFile = "tomo/analytic/fbp_backprojector_cone";
constexpr int kConeRun = 32;  // As in fbp_backprojector_cone.kernel.

Lattice lattice_of(const ScanGrid& scan_grid, const Slab& slab, Span span) {
  Lattice lattice = scan_grid.lattice(slab);
  lattice.bins = span.count;
  lattice.center = static_cast<float>(scan_grid.geometry.axis_bin() - span.first);
  return lattice;
}

void backproject_in_tiles(Queue& queue, const Lattice& lattice, const std::vector<float>& views, int lanes,
                          const Array& filtered, const Array& volume) {
  std::vector<float> sorted;
  std::array<int, 4> ends{};
  for (int kind = 0; kind < 4; ++kind) {
    for (int64_t view = 0; view < lattice.views; ++view) {
      const float x_step = views[4 * view], y_step = views[4 * view + 1];
      if ((x_step < 0) != (kind == 1 || kind == 2) || (y_step < 0) != (kind >= 2)) continue;
      sorted.insert(sorted.end(), {x_step, y_step, static_cast<float>(view), 0});
    }
    ends[kind] = static_cast<int>(sorted.size() / 4);
  }
  queue.launch(queue.kernel(kSlicesFile, "fbp_tiles", {{"LANES", lanes}}),
               Grid::of_groups(
                   {ceil_div(lattice.width, 32), ceil_div(lattice.height, 32), ceil_div(lattice.slices, lanes)}, {256}),
               {filtered, volume, queue.upload(sorted), Bytes(lattice), Bytes(ends)});
}

}  // namespace

Span backprojected_span(const ScanGrid& scan_grid) {
  const Geometry& geometry = scan_grid.geometry;
  const double center = geometry.axis_bin(), radius = scan_grid.corner_radius() * scan_grid.pixel_size;
  double reach = radius / geometry.bin_size;
  if (scan_grid.diverges()) {
    const double fan = std::asin(radius / geometry.source_axis), slanted = fan + radians(std::abs(geometry.tilt_deg));
    reach = (geometry.source_axis + geometry.axis_detector) * std::sin(fan) / std::cos(slanted) / geometry.bin_size;
  }
  reach = std::min(reach, 4 * std::max(std::abs(center), std::abs(geometry.bins - center)) + 64);
  const int first = static_cast<int>(std::floor(center - reach)) - 2;
  return {first, static_cast<int>(std::ceil(center + reach)) + 2 - first};
}

int64_t backprojected_slices(const Slab& slab) {
  return round_up(slab.first_slice + slab.slices, kConeRun) - slab.first_slice / kConeRun * kConeRun;
}

void backproject_filtered(Queue& queue, const ScanGrid& scan_grid, const Slab& slab, Span span, const Array& filtered,
                          const Array& volume) {
  const Lattice lattice = lattice_of(scan_grid, slab, span);
  const std::vector<float> views = scan_grid.view_table(scan_grid.all_views());
  if (queue.on_cpu()) {
    if (!scan_grid.crosses_slices())
      return fbp_slices_on_cpu({lattice, views.data(), filtered.data<float>(), volume.data<float>()});
    const Array by_rows = queue.resident(filtered.transpose({0, 2, 1}));
    return fbp_cone_on_cpu({lattice, views.data(), by_rows.data<float>(), volume.data<float>()});
  }
  if (scan_grid.crosses_slices()) {
    const int64_t runs = backprojected_slices(slab) / kConeRun;
    return queue.launch(queue.kernel(kConeFile, "fbp_cone"),
                        Grid::of_groups({ceil_div(scan_grid.width, 16), ceil_div(scan_grid.height, 16), runs}, {256}),
                        {filtered, volume, queue.upload(views), Bytes(lattice)});
  }
  const int lanes = scan_grid.lanes(queue);
  if (!scan_grid.diverges() && lattice.bins_per_pixel <= 1) {
    return backproject_in_tiles(queue, lattice, views, lanes, filtered, volume);
  }
  queue.launch(queue.kernel(kSlicesFile, "fbp_pixels", {{"LANES", lanes}}),
               Grid::cover({scan_grid.width, scan_grid.height, ceil_div(slab.slices, lanes)}, {16, 16}),
               {filtered, volume, queue.upload(views), Bytes(lattice)});
}

void compile_backprojector(EarlyCompile& early, const Queue& queue, const ScanGrid& scan_grid) {
  if (scan_grid.crosses_slices()) return early.start(queue, kConeFile);
  early.start(queue, kSlicesFile, {{"LANES", scan_grid.lanes(queue)}});
}

void backproject_filtered_transposed(Queue& queue, const ScanGrid& scan_grid, Span span, const Array& volume,
                                     const Array& filtered) {
  FOR_EACH_POINT(queue, Transposed, gather_pixels_of_bin, {span.count, scan_grid.rows, scan_grid.geometry.views()},
                 volume, filtered, queue.upload(scan_grid.view_table(scan_grid.all_views())),
                 lattice_of(scan_grid, scan_grid.whole(), span), 1 + scan_grid.depth_swing(),
                 scan_grid.crosses_slices());
}

}  // namespace voxelmill::tomo
