#pragma once

#include <span>

#include "voxelmill/align/elastic/ladder.hpp"

namespace voxelmill::elastic {

/// What each cell of a batch says of the displacement that is left, under the layouts of nodes.kernel. All stays on the
/// device.
///
/// A frame is taken to be the reference under a gain and an offset that vary slowly. A cell's weight is the inverse of
/// what is then left unexplained around it. That follows the shot noise, and silences whatever has changed, such as a
/// cell that flashes: most of all where the change is broad, which noise is not.
class Comparison {
 public:
  /// If it `weighs_axes`, an axis along which much of the gradient is noise counts for less. CELL_SLOPE leaves that
  /// out.
  Comparison(Queue& queue, const NodeGrid& grid, int64_t frames, bool weighs_axes);

  /// Compares a reference with a batch on one rung. `matrices` are from rung_matrices; `fields` may be none. Linear
  /// interpolation errs by up to 0.02 pixels, so a step that `is_exact` takes the cubic.
  void measure(const Rung& rung, const Array& reference, const Array& batch, const Array& matrices, const Array& fields,
               bool is_exact);

  const Array& sums() const { return sums_; }
  const Array& cells() const { return cells_; }
  const Array& totals() const { return totals_; }

 private:
  Queue& queue_;
  NodeGrid grid_;
  Array sums_;
  Array cells_;
  Array totals_;
  bool weighs_axes_;
  bool has_weights_ = false;
};

/// Matrices between whole frames, for their pixels on a rung.
Array rung_matrices(Queue& queue, const Rung& rung, std::span<const Matrix4> matrices);

}  // namespace voxelmill::elastic
