#pragma once
// The last step of vector_fbp.hpp.

#include <optional>

#include "voxelmill/tomo/analytic/helix.hpp"

namespace voxelmill::tomo {

/// Backprojects filtered views, which are (half turns, views, rows, span). Only a helix has more than one half turn.
class OrbitBackprojector {
 public:
  /// `helix` is none for a circle.
  OrbitBackprojector(const ScanGrid& scan_grid, const Orbit& orbit, const LevelViews& level, std::optional<Helix> helix,
                     Span span);

  /// The part of the filtered views that some slices need.
  Box needs(const Slab& slab) const;
  /// Adds `filtered`, which holds the box `held`, to the slab's (slices, y, x). It must hold all half turns and rows
  /// that the slab needs. If `transposed`, the volume is added to the views.
  void add(Queue& queue, const Array& filtered, const Box& held, const Slab& slab, const Array& volume,
           bool transposed) const;

 private:
  /// The first of the helix's views that may see some slices, and the one after the last.
  std::pair<int, int> views_near(const Helix& helix, int64_t first_slice, int64_t slices) const;

  ScanGrid level_grid_;  ///< The grid, under the level views.
  Orbit orbit_;
  std::optional<Helix> helix_;
  Span span_;
  std::vector<float> views_;
};

}  // namespace voxelmill::tomo
