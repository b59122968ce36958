#pragma once
// A laser that flickers, or whose power is stepped with depth, makes whole planes brighter. A fit of the voxels takes
// that for layers of the sample. The correlation coefficient of two planes does not change with it.

#include <optional>

#include "voxelmill/align/elastic/ladder.hpp"

namespace voxelmill {

struct DepthCorrection {
  double shift_z = 0;  ///< To go before the transform, in unbinned planes.
  double uncertainty_px = 0;
};

/// The shift under which each plane correlates as well with the next one of the other volume as with the one before.
/// None unless it clearly differs from 0. The volumes are float32 (1, z, y, x) on a rung and on the host, and `matrix`
/// leads from the reference's unbinned voxels to the moving volume's.
std::optional<DepthCorrection> depth_by_patterns(const elastic::Rung& rung, const Array& reference, const Array& moving,
                                                 const Matrix4& matrix);

}  // namespace voxelmill
