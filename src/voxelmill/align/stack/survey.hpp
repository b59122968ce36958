#pragma once

#include "voxelmill/align/still/still_things.hpp"

namespace voxelmill {

/// How the frames of a stack are to be measured.
enum class Course {
  kEachAlone,  ///< Against the target, in any order.
  kInOrder,    ///< Against the target, with the motion so far to choose among equal answers.
  kRenewed,    ///< In order, with the target renewed where the scene changes.
  kPrevious,
  kSections,
};

struct Survey {
  Trial trial;
  StillThings still;
  Course course = Course::kEachAlone;
};

/// Settles from a sample of frames what the options leave open: the reference, whether frames turn, and what stands
/// still. `anchor` is the frame that the options name, or -1 for `image`. `axis` is the letter of the aligned axis.
Survey survey_stack(Frames frames, const AlignOptions& options, int64_t anchor, const Array& image, char axis);

}  // namespace voxelmill
