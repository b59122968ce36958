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

struct Brightness {
  /// m = moving · gain + offset.
  double gain = 1;
  double offset = 0;
  /// Shot noise: a pixel's terms are divided by noise_at_zero + noise_slope · s, kept within 0.15 to 4.
  double noise_at_zero = 1;
  double noise_slope = 0;
};

/// For float32 images of one shape. Tiles of `side` pixels come in rows.
std::vector<TileSums> sum_tiles(Queue& queue, const Array& reference, const Array& moving, const Brightness& brightness,
                                int side);

}  // namespace voxelmill
