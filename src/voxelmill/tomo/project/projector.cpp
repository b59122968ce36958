#include "voxelmill/tomo/project/projector.hpp"

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/project/projector_simd.hpp"

namespace voxelmill::tomo {
namespace {

struct Packing : Pointwise {
  static constexpr const char* kFile = "tomo/project/packing";
#include "voxelmill/tomo/project/packing.kernel"
};

/// Up to this many rays for each slice, a thread a ray would leave most of a GPU idle.
constexpr int64_t kFewRays = 32768;

/// For each bin: a ray's length for one step, times the larger coefficient of its line.
std::vector<float> ray_norms(const ScanGrid& scan_grid) {
  const Geometry& geometry = scan_grid.geometry;
  const double nearness = scan_grid.diverges() ? scan_grid.pixel_size / geometry.source_axis : 0;
  const double tilt = std::tan(radians(geometry.tilt_deg)), ratio = scan_grid.bins_per_pixel();
  std::vector<float> norms;
  norms.reserve(geometry.bins);
  for (int bin = 0; bin < geometry.bins; ++bin) {
    const double across = (bin - geometry.axis_bin()) * nearness, along = ratio + across * tilt;
    norms.push_back(static_cast<float>(scan_grid.pixel_size * std::sqrt(along * along + across * across)));
  }
  return norms;
}

std::vector<float> table_of_views(const ScanGrid& scan_grid, const std::vector<int>& order) {
  if (!scan_grid.frames) return scan_grid.view_table(order);
  return scan_grid.frames->are_upright() ? scan_grid.frames->upright_table(order)
                                         : scan_grid.frames->oblique_table(order);
}

/// Whether the rays that touch any 32×32 pixels are at most the 128 that backproject_tiles can stage.
bool fits_tiles(const ScanGrid& scan_grid) {
  // The most bins by which the places of two points differ, for each pixel between them.
  const double gradient = scan_grid.bins_per_pixel() / std::pow(1 - scan_grid.depth_swing(), 2);
  const double reach = scan_grid.spread() * gradient / (1 - scan_grid.depth_swing());
  return 44 * gradient + 2 * std::ceil(reach) + 6 <= 128;
}

}  // namespace

Projector::Projector(Queue& queue, const ScanGrid& scan_grid, const Slab& slab, const std::vector<int>& order,
                     bool in_order)
    : queue_(queue),
      lattice_(scan_grid.lattice(slab)),
      crosses_slices_(scan_grid.crosses_slices()),
      is_upright_(crosses_slices_ && scan_grid.frames->are_upright()),
      fits_tiles_(!crosses_slices_ && fits_tiles(scan_grid)),
      scan_rays_(int64_t{scan_grid.geometry.views()} * scan_grid.geometry.bins),
      host_views_(table_of_views(scan_grid, order)),
      order_(in_order ? Array() : queue.upload(order)),
      views_(queue.upload(host_views_)),
      norms_(crosses_slices_ ? Array() : queue.upload(ray_norms(scan_grid))) {
  lattice_.views = static_cast<int>(order.size());
  const int64_t lanes = scan_grid.lanes(queue), packs = crosses_slices_ ? 1 : ceil_div(slab.slices, lanes);
  image_shape_ = {packs, lattice_.height, scan_grid.width, crosses_slices_ ? slab.slices : lanes};
  sinogram_shape_ = {packs, lattice_.views, lattice_.bins, crosses_slices_ ? slab.rows : lanes};
  defines_ = {{"SPREAD", lattice_.spread}};
  if (!crosses_slices_) defines_.insert(defines_.end(), {{"LANES", lanes}, {"FAN", scan_grid.diverges()}});
}

Array Projector::new_image(int64_t count) const {
  Shape shape = image_shape_;
  shape[0] *= count;
  return queue_.empty(DType::kF32, shape);
}

Array Projector::view_of(const Array& sinogram, int view) const {
  return queue_.to_host(sinogram.slice(1, view, view + 1).transpose({0, 1, 3, 2})).reshape({-1, lattice_.bins});
}

void Projector::for_each_part(const std::vector<Operand>& operands, int, const PartWork& work) const {
  std::vector<Array> arrays;
  for (const Operand& operand : operands) arrays.push_back(operand.array);
  work(arrays);
}

void Projector::reorder(const Array& plain, const Array& packed, bool is_sinogram, int64_t first_view,
                        bool packs) const {
  const int64_t lines = packed.shape(1), width = packed.shape(2),
                slices = is_sinogram ? lattice_.rows : lattice_.slices;
  if (crosses_slices_ && !is_sinogram && queue_.on_cpu()) {
    // A copy takes blocks that suit the cache.
    const Array columns = plain.reshape({slices, lines * width}).transpose({1, 0}),
                flat = packed.reshape({lines * width, slices});
    return packs ? queue_.copy(columns, flat) : queue_.copy(flat.transpose({1, 0}), columns.transpose({1, 0}));
  }
  FOR_EACH_POINT(queue_, Packing, tomo_reorder, {width, lines, packed.shape(0)}, plain, packed,
                 is_sinogram ? order_ : Array(), first_view, lines, width, packed.shape(3), slices,
                 is_sinogram ? slices * width : width, is_sinogram ? width : lines * width, packs);
}

Array Projector::pack_image(const Array& image) const {
  Array packed = new_image();
  reorder(image, packed, false, 0, true);
  return packed;
}

Array Projector::pack_sinogram(const Array& sinogram) const {
  Array packed = new_sinogram();
  reorder(sinogram, packed, true, 0, true);
  return packed;
}

void Projector::unpack_image(const Array& packed, const Array& image) const { reorder(image, packed, false, 0, false); }

void Projector::unpack_sinogram(const Array& packed, const Array& sinogram, int64_t first_view) const {
  reorder(sinogram, packed, true, first_view, false);
}

Array Projector::transposed(const Array& image) const {
  Array turned = new_image();
  const int64_t lanes = image.shape(3);
  FOR_EACH_POINT(queue_, Packing, tomo_transpose,
                 {lattice_.height * lanes, ceil_div(lattice_.width, 8), image.shape(0)}, image, turned, lattice_.height,
                 lattice_.width, lanes);
  return turned;
}

bool Projector::has_level_rays(Views views) const {
  for (int view = views.first; view < views.first + views.count; ++view) {
    const float* v = &host_views_[4 * size_t{1} * view];
    // Less than half a turn of directions: if both ends are clearly upright, on one side, all between are too.
    const float first = -lattice_.center, last = first + static_cast<float>(lattice_.bins - 1);
    const float side = std::copysign(0.99F, v[0] - first * v[2]);
    for (const float s : {first, last}) {
      if (side * (v[0] - s * v[2]) < std::abs(v[1] - s * v[3])) return true;
    }
  }
  return false;
}

bool Projector::shares_rays(int view_count) const {
  // Judged by the scan's share, not by this projector's, so that a tile of some views sums as the whole does.
  return !queue_.on_cpu() && !crosses_slices_ && scan_rays_ * view_count <= kFewRays * lattice_.views;
}

void Projector::project(const Array& image, Views views, const Array& sinogram, const RayRule& rule) const {
  const int64_t packs = image.shape(0), bins = lattice_.bins;
  if (queue_.on_cpu()) {
    const Array turned = !crosses_slices_ && has_level_rays(views) ? transposed(image) : Array();
    const RayPass pass{lattice_,
                       views_.data<float>(),
                       norms_.data<float>(),
                       views.first,
                       views.count,
                       image.data<float>(),
                       turned.data<float>(),
                       sinogram.data<float>(),
                       rule.data.data<float>(),
                       rule.misfit.data<float>(),
                       rule.per_length};
    if (!crosses_slices_) return project_slices_on_cpu(pass, packs);
    return is_upright_ ? project_upright_on_cpu(pass) : project_oblique_on_cpu(pass);
  }
  if (crosses_slices_) return project_volume(image, views, sinogram, rule);
  const auto launch = [&](const char* name, const Grid& grid, const Array& turned) {
    queue_.launch(queue_.kernel("tomo/project/projector", name, defines_), grid,
                  {image, turned, sinogram, rule.data, rule.misfit, views_, norms_, Bytes(lattice_), views.first,
                   views.count, rule.per_length});
  };
  if (shares_rays(views.count)) {
    return launch("project_shared_rays", Grid::of_groups({ceil_div(bins, 4), views.count, packs}, {256}), {});
  }
  launch("project_rays", Grid::of_groups({ceil_div(bins, 32), ceil_div(views.count, 8), packs}, {256}),
         transposed(image));
}

void Projector::backproject(const Array& sinogram, Views views, const Array& image, const PixelRule& rule,
                            const Array& masks) const {
  const int64_t packs = image.shape(0), width = lattice_.width, height = lattice_.height;
  if (queue_.on_cpu()) {
    const PixelPass pass{lattice_,    views_.data<float>(),   norms_.data<float>(), views.first,
                         views.count, sinogram.data<float>(), image.data<float>(),  masks.data<uint8_t>(),
                         rule};
    if (!crosses_slices_) return backproject_slices_on_cpu(pass, packs);
    return is_upright_ ? backproject_upright_on_cpu(pass) : backproject_oblique_on_cpu(pass);
  }
  if (crosses_slices_) return backproject_volume(sinogram, views, image, rule, masks);
  const auto launch = [&](const char* file, const char* name, const Grid& grid) {
    queue_.launch(queue_.kernel(file, name, defines_), grid,
                  {sinogram, image, masks, views_, norms_, Bytes(lattice_), views.first, views.count, Bytes(rule)});
  };
  if (fits_tiles_ && views.count >= 4) {
    launch("tomo/project/backprojector", "backproject_tiles",
           Grid::of_groups({ceil_div(width, 32), ceil_div(height, 32), packs}, {256}));
  } else {
    launch("tomo/project/backprojector", "backproject_pixels", Grid::cover({width, height, packs}, {16, 16}));
  }
}

}  // namespace voxelmill::tomo
