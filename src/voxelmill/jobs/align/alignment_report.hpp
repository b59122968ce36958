#pragma once

#include "voxelmill/align/stack/preview.hpp"
#include "voxelmill/core/report.hpp"

namespace voxelmill {

void warn_of_flagged_frames(const Alignment& alignment);
/// Warns if the model was left to the data, and one that changes sizes would move the frames by much.
void warn_of_misfit(const Alignment& alignment, const RegisterOptions& options);
/// The section "alignment" and a summary.
Report alignment_report(const Alignment& alignment);
/// The same for a single pair.
Report registration_report(const Alignment& alignment);
/// Adds the mean image before and after, the drift, the uncertainty and the flagged frames.
void illustrate(const Alignment& alignment, const Preview& preview, Report& report);

}  // namespace voxelmill
