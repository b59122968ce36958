#pragma once

#include <vector>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Queue;

/// What one square tile says about two images r and m that should be equal. With e = m - r, s = (m + r) / 2 and the
/// mean g of their central differences, these are sums over the pixels at which all of those are known. They do not
/// depend on the motion model, so the host can fit any model, and weigh and judge tiles one by one.
struct TileSums {
  float n, gx, gy, e, s;
  float gx_e, gy_e, gx_s, gy_s, s_s, s_e, e_e;
  /// Products of the one image's gradient with the other's. Unlike g², they hold no energy of independent noise.
  float xx, xy, yy;
  /// The squared difference between the two gradients.
  float discord;
};

/// For float32 images of one shape, with m = moving · gain + offset. Tiles of `side` pixels come in rows.
std::vector<TileSums> sum_tiles(Queue& queue, const Array& reference, const Array& moving, double gain, double offset,
                                int side);

}  // namespace voxelmill
