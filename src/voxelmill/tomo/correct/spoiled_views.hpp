#pragma once
// Views that were dropped, taken with the shutter shut, or taken without the sample. Indices rise.

#include "voxelmill/tomo/correct/survey.hpp"

namespace voxelmill::tomo {

/// Those without measurements. If the survey is of counts, also those with under 3% of the light that most have, or
/// with next to none.
Shape unlit_views(const Survey& survey, bool is_of_light);

/// Those whose rows attenuate otherwise than in the views at the nearest angles: by 30%, and by ten times the usual
/// change from view to view. A change that lasts for over a tenth of the scan is taken as the sample's.
Shape outlying_views(const Survey& survey, const std::vector<double>& angles_deg);

}  // namespace voxelmill::tomo
