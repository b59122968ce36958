#pragma once
// Many frames to a launch. A small frame alone keeps a GPU waiting for the host between its steps.

#include "voxelmill/align/pair/refine.hpp"

namespace voxelmill {

/// As Refiner::refine with `judge`, for frames (n, y, x) of the reference's shape, on a device that runs kernels. Each
/// is sought within about a sixteenth of the frame around its start. `model` is at most affine, and not kAuto.
/// A frame has no result unless it settles in a few steps. Results do not depend on the other frames.
std::vector<std::optional<Refinement>> refine_batch(Queue& queue, const Refiner& refiner, Model model,
                                                    const Array& frames, const std::vector<Matrix>& starts);

}  // namespace voxelmill
