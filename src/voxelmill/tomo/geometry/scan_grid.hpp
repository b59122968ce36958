#pragma once
// A geometry together with a grid, in the terms that the projectors use.

#include <memory>
#include <span>
#include <vector>

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"
#include "voxelmill/tomo/geometry/view_frames.hpp"

namespace voxelmill::tomo {

struct float4 {  // NOLINT(readability-identifier-naming): the dialect's spelling
  float x, y, z, w;
};
#include "voxelmill/tomo/geometry/lattice.kernel"
#include "voxelmill/tomo/geometry/views.kernel"

/// Some whole slices and some whole detector rows.
struct Slab {
  int64_t first_slice = 0, slices = 0, first_row = 0, rows = 0;
  /// For the projectors of rays that cross slices: only these lines of each slice, unless there are none.
  int64_t first_line = 0, lines = 0;
};

/// Throws, naming both sides, unless the sinogram fits the geometry.
void check_sinogram(const Layout& sinogram, const Geometry& geometry);

struct ScanGrid {
  /// For the volume that a sinogram gives, or the reverse. Throws where the three do not fit each other.
  static ScanGrid of_sinogram(const Layout& sinogram, const Geometry& geometry, const GridOptions& grid);
  static ScanGrid of_volume(const Layout& volume, const Geometry& geometry, double pixel_size);

  bool crosses_slices() const { return geometry.crosses_slices(); }
  bool is_vector() const { return geometry.beam == Beam::kVector; }
  bool diverges() const { return geometry.diverges(); }
  double bins_per_pixel() const { return pixel_size * bins_per_length; }
  /// From the axis to the grid's corner, in pixels.
  double corner_radius() const;
  /// The most by which a depth differs from 1.
  double depth_swing() const;
  int spread() const;
  /// From the middle to the centres of the outermost voxels and the spread beyond them, in pixels.
  Vector3 half_extent() const;

  Slab whole() const { return {0, slices, 0, rows}; }
  /// Some slices with the rows that see them, or the reverse. What is found may be empty. If `views` lists
  /// any, only those count.
  Slab slab_of_slices(int64_t first, int64_t count, std::span<const int> views = {}) const;
  Slab slab_of_rows(int64_t first, int64_t count, std::span<const int> views = {}) const;
  /// How many slices of a parallel or fan beam are interleaved for one thread. It does not depend on the slab, so that
  /// neither do the result's bytes.
  int lanes(const Queue& queue) const;
  /// A rough time on one core for one pass through every view.
  double pass_seconds(int64_t slice_count) const;

  Lattice lattice(const Slab& slab) const;
  /// Four floats for each of `views`, as lattice.kernel describes.
  std::vector<float> view_table(const std::vector<int>& views) const;
  std::vector<int> all_views() const;
  /// Carry the spacing over, if the given side has one.
  Layout volume_layout(const Layout& sinogram) const;
  Layout sinogram_layout(const Layout& volume) const;

  Geometry geometry;
  double pixel_size = 1;
  int64_t slices = 1, height = 0, width = 0, rows = 1;
  bool is_stack = false;  ///< Whether the arrays have three axes.
  double bins_per_length = 1;
  std::shared_ptr<const ViewFrames> frames;  ///< If rays cross slices.
};

}  // namespace voxelmill::tomo
