#pragma once
// Whether the views end where their angles say. A half turn ends on the mirror image of its first view, and a full turn
// on that view itself.

#include "voxelmill/tomo/correct/survey.hpp"

namespace voxelmill::tomo {

enum class ScanEnds {
  kNoFault,       ///< Also if the views cannot tell, or the angles do not step evenly through 180° or 360°.
  kOnlyHalfTurn,  ///< The angles say 360°.
  kFullTurn,      ///< The angles say 180°.
  kApart,         ///< The angles say 360°, and the last view is unlike the first.
};

/// `angles_deg` has an angle for each view of the survey.
ScanEnds judge_ends(const Survey& survey, const std::vector<double>& angles_deg);

}  // namespace voxelmill::tomo
