#pragma once
// Frames and volumes at the scales on which they are compared. Batches are contiguous (n, z, y, x), and NaN marks a
// pixel that must not be used.

#include <vector>

#include "voxelmill/align/elastic/nodes.hpp"

namespace voxelmill {
class Queue;
}

namespace voxelmill::elastic {

/// One scale: blocks of `factor` pixels, blurred by `sigma` blocks.
struct Rung {
  Triple factor{1, 1, 1};
  Point3 sigma{};

  /// From its pixels to the frame's.
  Matrix4 to_frame() const;
  /// The pixels along each edge that the blur spoils.
  Triple margin() const;
  /// The pixels over which white noise is alike after the blur.
  double noise_area() const;
};

/// Finest first.
using Ladder = std::vector<Rung>;

/// Halves the axes with the shortest pixels for as long as they keep 16. `size` is that of data that is already in
/// blocks of `base`, and `sigma` the blur, in the shortest of those, that its noise calls for.
Ladder ladder_for(Triple size, const Triple& base, int dimensions, const Point3& aspect, double sigma);

/// The values that `conditioned` brings to 0 and 1, as two floats on the device.
Array conditioning_range(Queue& queue, const Array& batch);
/// As float32 on one scale, without hot pixels and lone NaN.
Array conditioned(Queue& queue, const Array& batch, const Array& range);

/// A conditioned batch, which is in blocks of `base`, at each rung.
std::vector<Array> on_rungs(Queue& queue, Array batch, Triple base, const Ladder& ladder);

/// A Gaussian blur of layers over the nodes, float32 (..., z, y, x), cut at eight nodes.
Array blurred_nodes(Queue& queue, Array layers, const Point3& sigma);

}  // namespace voxelmill::elastic
