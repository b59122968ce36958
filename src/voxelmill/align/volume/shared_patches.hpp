#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Queue;

/// A reference volume (1, z, y, x) with NaN in the gaps, borders and empty planes that it shares with another, whose
/// edges would pin the two at no motion. It is the reference itself if a few planes show none.
Array without_shared_patches(Queue& queue, const Array& reference, const Array& other);

}  // namespace voxelmill
