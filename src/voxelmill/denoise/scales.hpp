#pragma once
// Denoising one float32 channel whose noise is known. `strength` multiplies the noise that is assumed.

#include "voxelmill/denoise/groups.hpp"
#include "voxelmill/denoise/noise_model.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Each plane of the last two axes, at up to three scales.
StagePtr denoise_planes(const StagePtr& input, const NoiseModel& noise, double strength);
/// Each volume of the last three axes, at up to two scales. `plane_spacing` is in pixels; planes that lie far apart are
/// not merged for the coarser one.
StagePtr denoise_volumes(const StagePtr& input, const NoiseModel& noise, double strength, double plane_spacing);
/// Means over long windows of `time_axis` are denoised and taken off, and only what changes is filtered, in cubes of
/// the last three axes. Time is the first of those, or else the axis before a volume's.
StagePtr denoise_movies(const StagePtr& input, const NoiseModel& noise, double strength, int time_axis);

}  // namespace voxelmill
