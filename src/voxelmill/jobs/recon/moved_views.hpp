#pragma once
// Shifts of the views that the user gives, and those that the report tells.

#include "voxelmill/core/report.hpp"
#include "voxelmill/jobs/recon/scan_geometry.hpp"
#include "voxelmill/tomo/geometry/straighten.hpp"

namespace voxelmill {

/// Those of `shifts` or `shifts_px`, for the views that are kept of `count`, on a detector binned by `factor`. None if
/// neither is set.
std::optional<tomo::Misplacement> given_shifts(const ScanGeometry& given, int64_t count, const Shape& kept, int factor);
/// The reverse, so that the report's can be given again. Views that were left out have none.
void report_shifts(const tomo::Misplacement& misplacement, int64_t count, const Shape& kept, int factor,
                   Report& report);

}  // namespace voxelmill
