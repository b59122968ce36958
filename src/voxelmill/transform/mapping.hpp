#pragma once
// Resampling a batch of frames or volumes, each through its own matrix and field, in one launch.

#include <span>

#include "voxelmill/transform/transform.hpp"
#include "voxelmill/transform/warp.hpp"

namespace voxelmill {

/// Where the arrays of a batch lie in their images, and how its fields are laid out. Triples are (x, y, z).
struct MappingPlan {
  using Ints = std::array<int, 3>;
  using Floats = std::array<float, 3>;

  Ints whole{};  ///< The size of the input image.
  Ints in_start{}, out_start{};
  Ints inset{};  ///< So many pixels along the input's edges count as outside.
  /// A pixel p of the result lies at (p - first) · per_pixel among the nodes.
  Floats first{}, per_pixel{};
  Floats unit{1, 1, 1};  ///< What a displacement of 1 is in pixels.

  // Set by resample_mapped.
  Ints in_size{}, out_size{}, nodes{};
  int layers = 0;
  int displaced_axes = 0;
  int repeats_edge = 0;
  int sparse_rule = 0;  ///< 0 for none, 1 for few counts, and 2 for Sampling::keeps_light too.
  float fill = 0;
};

/// The last three lengths of a shape as (x, y, z), with 1 for those that it lacks.
MappingPlan::Ints sizes_of(const Shape& shape);

struct MappedBatch {
  int dimensions = 2;  ///< With 2, frames are (n, 1, y, x).
  MappingPlan plan;
  Array matrices;  ///< From upload_matrices.
  Array fields;    ///< None, or float32 (n, layers, z, y, x) on the device, as a DisplacementField's nodes.
};

/// Matrices less the identity, as floats, which then hold a small motion exactly however large the frame is. A
/// projective one must give a positive divisor on the side that is kept.
Array upload_matrices(Queue& queue, std::span<const Matrix4> matrices);

/// out(p) = in(M (p + d(p))), for contiguous (n, z, y, x) of native types. `in` holds every tap that lies within the
/// image, and for the spline 16 pixels more. Integers are rounded as stream/rounding.hpp says, from `place` on.
void resample_mapped(Queue& queue, const Array& in, const Array& out, const MappedBatch& batch,
                     const Sampling& sampling, int64_t place = 0);

}  // namespace voxelmill
