#pragma once

#include "voxelmill/align/elastic/comparison.hpp"
#include "voxelmill/align/elastic/modes.hpp"

namespace voxelmill::elastic {

/// The fields of a batch, improved step by step on the device.
///
/// A field is taken to be a shift plus two Gaussian processes: one smooth in every direction, and one that varies only
/// along the scan. At each step their sizes and lengths are those under which the frame is most likely, and either is
/// left out unless the frame is clearly more likely with it. That is the stiffness. The step then goes to the most
/// likely field, by conjugate gradients over the modes, or as far towards it as keeps the field from folding.
class FieldSolver {
 public:
  /// `fields` is float32 (n, dimensions + 1, z, y, x), as a DisplacementField's nodes, and must not fold.
  FieldSolver(Queue& queue, const NodeGrid& grid, const Modes& modes, Array fields);

  void step(const Comparison& comparison);
  /// After the last step: fills the fields' last layer, and the comparison's TOTAL_UNCERTAINTY_PX.
  void find_uncertainty(const Comparison& comparison);

 private:
  Queue& queue_;
  NodeGrid grid_;
  const Modes& modes_;
  Array fields_;
  Array priors_;
  Array scratch_;
};

}  // namespace voxelmill::elastic
