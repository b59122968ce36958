// How a GPU runs the projectors for rays that cross slices.
#include <algorithm>
#include <cmath>
#include <span>

#include "voxelmill/tomo/project/projector.hpp"

namespace voxelmill::tomo {
namespace {

/// The most rows that have weight in a run of voxels of 16×16 columns, where any of them is the detector's.
double most_staged_rows(std::span<const UprightView> views, const Lattice& g, int run) {
  double most = 0;
  for (const UprightView& view : views) {
    const double x_slope = std::abs(view.line.z), y_slope = std::abs(view.line.w);
    const double nearest = 1 - x_slope * g.x_middle -
                           y_slope * std::max(g.y_middle, static_cast<float>(g.height - 1) - g.y_middle),
                 change = 15 * (x_slope + y_slope) / nearest;
    const double rise = std::abs(view.rows_per_pixel) / nearest, taps = 2 * g.levels * rise + 2;
    const double first = static_cast<double>(g.first_row) - view.center_row;
    const double farthest = std::max(std::abs(first), std::abs(first + g.rows)) + taps + 3;
    most = std::max(most, (run * rise + taps / 2) * (1 + change) + farthest * change + taps + 3);
  }
  return most;
}

}  // namespace

Defines Projector::volume_defines(bool weighs) const {
  Defines defines = defines_;
  defines.insert(defines.end(), {{"LEVELS", lattice_.levels}, {"WEIGHS", weighs}});
  return defines;
}

void Projector::project_volume(const Array& image, Views views, const Array& sinogram, const RayRule& rule) const {
  Defines defines = volume_defines(rule.per_length);
  // Many rows for each thread save work, unless most of them pass a thin slab by.
  const int each = !is_upright_ ? 1 : std::min(lattice_.rows, lattice_.slices) >= 192 ? 8 : 2;
  if (is_upright_) defines.emplace_back("EACH", each);
  queue_.launch(
      is_upright_ ? queue_.kernel("tomo/project/upright_projector", "project_upright", defines)
                  : queue_.kernel("tomo/project/oblique_projector", "project_oblique", defines),
      Grid::of_groups({views.count, ceil_div(lattice_.bins, 8), ceil_div(lattice_.rows, int64_t{32} * each)}, {256}),
      {image, sinogram, rule.data, rule.misfit, views_, Bytes(lattice_), views.first});
}

void Projector::backproject_volume(const Array& sinogram, Views views, const Array& image, const PixelRule& rule,
                                   const Array& masks) const {
  const Lattice& g = lattice_;
  const bool weighs = rule.per_weight != 0;
  Defines defines = volume_defines(weighs);
  const auto launch = [&](const char* file, const char* name, const Grid& grid) {
    queue_.launch(queue_.kernel(file, name, defines), grid,
                  {sinogram, image, masks, views_, Bytes(g), views.first, views.count, Bytes(rule)});
  };
  if (!is_upright_) {
    return launch("tomo/project/oblique_projector", "backproject_oblique",
                  Grid::of_groups({ceil_div(g.slices, 16), ceil_div(g.width, 4), ceil_div(g.height, 4)}, {256}));
  }
  constexpr int kLongestPitch = 515;
  const int run = weighs ? 16 : 32;
  const std::span table(reinterpret_cast<const UprightView*>(host_views_.data()), g.views);
  const double rows = most_staged_rows(table.subspan(views.first, views.count), g, run);
  // Neighbouring bins then start three banks apart, which is as many rows as a warp's voxels lie apart.
  int pitch = 67;
  while (pitch < rows && pitch < kLongestPitch) pitch += pitch < 131 ? 32 : 128;
  defines.insert(defines.end(), {{"RUN", run}, {"PITCH", pitch}});
  constexpr const char* kFile = "tomo/project/upright_backprojector";
  if (pitch < rows)
    return launch(kFile, "backproject_upright_voxels", Grid::cover({g.slices, g.width, g.height}, {32, 8}));
  const int64_t runs = ceil_div(g.first_slice + g.slices, run) - g.first_slice / run;
  launch(kFile, "backproject_upright", Grid::of_groups({ceil_div(g.width, 16), ceil_div(g.height, 16), runs}, {256}));
}

}  // namespace voxelmill::tomo
