#pragma once
// A flat that is one number does not show where a collimator shades the detector.

#include "voxelmill/core/report.hpp"
#include "voxelmill/tomo/correct/references.hpp"

namespace voxelmill {

/// Masks the bins at either end that are dark in the mean view and give way to light at once. No turning sample does
/// that, since what stops the outer rays in every view also crosses the inner ones. Measured flats are left as they
/// are.
void mask_shadows(const StagePtr& views, tomo::References& references, const Execution& execution, Report& report);

}  // namespace voxelmill
