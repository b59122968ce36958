#pragma once

#include "voxelmill/align/pair/correlate.hpp"
#include "voxelmill/align/pair/refine.hpp"

namespace voxelmill {

struct InformationMatch : Refinement {
  /// Whether a plain rise of the one's values with the other's accounts for much of the information.
  bool is_alike = false;
};

/// Registers frames whose values are related in an unknown way, such as two stains or two modalities, by their mutual
/// information (Viola and Wells 1997). It runs on the host, on levels of at most 640 pixels a side.
///
/// Every shift, and unless the model is a shift every rotation, is tried on thumbnails; Newton steps then refine the
/// best. The uncertainty is from the scatter between parts of the frame. The result has no `fit`.
std::optional<InformationMatch> match_by_information(Queue& queue, Pyramid& reference, Pyramid& moving, Model model,
                                                     const Reach& reach);

}  // namespace voxelmill
