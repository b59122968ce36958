#pragma once
// Hot and dead pixels, and zingers: single pixels or pairs that stand further from their neighbours than noise or a
// lens allows. A filter would spread each into a spot that looks like a bead.

#include "voxelmill/denoise/noise_model.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// `windows` are from sample_windows.
bool has_lone_pixels(const std::vector<Array>& windows, const NoiseModel& noise);

/// Filters float32 (..., y, x) with the median of their neighbours in place of those pixels, and then gives each its
/// excess back. They are found on the host.
StagePtr sparing_lone_pixels(const StagePtr& input, const NoiseModel& noise,
                             const std::function<StagePtr(const StagePtr&)>& filter);

}  // namespace voxelmill
