#pragma once

#include <functional>
#include <optional>

#include "voxelmill/align/pair/pyramid.hpp"

namespace voxelmill {

/// Finds gaps, borders and overlays: patches of one value that is the same in all frames of `sample`, and that the
/// pixels around them never take. The empty background of a moving object has no such edge. The result leaves them out.
std::optional<Correction> find_stuck_pixels(Queue& queue, const std::vector<int64_t>& sample,
                                            const std::function<Array(int64_t)>& frame_of);

}  // namespace voxelmill
