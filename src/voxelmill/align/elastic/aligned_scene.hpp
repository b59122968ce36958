#pragma once

#include "voxelmill/align/elastic/elastic.hpp"

namespace voxelmill::elastic {

/// One frame or volume through a transform of its unbinned pixels, as float32 of `shape`, with NaN where it does not
/// reach.
Array aligned_scene(Queue& queue, const Scene& scene, const Transform& transform, const Shape& shape);

}  // namespace voxelmill::elastic
