#pragma once

#include "voxelmill/align/pair/pyramid.hpp"
#include "voxelmill/align/stack/series.hpp"

namespace voxelmill {

/// Finds a pattern that is fixed to the detector, and so would pin every frame at no motion, from a dozen frames.
///
/// It is sought only if distant frames share detail at the scale of single pixels, unless `always` is set. Dividing the
/// frames by their mean removes whatever stands still; if what is left is found to move, scene and pattern are then
/// separated by turns. The result undoes the pattern, after `correction`. None if there is no sign of one.
std::optional<Correction> find_fixed_pattern(Queue& queue, const Series& series, const Correction& correction,
                                             const RegisterOptions& options, bool always);

/// The mean of frames after each is brought onto the reference by its transform, over those that are ok.
/// `frame_of` gives frame i, corrected.
Array aligned_mean(Queue& queue, const std::vector<Registration>& registrations,
                   const std::function<Array(int64_t)>& frame_of);

}  // namespace voxelmill
