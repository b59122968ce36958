#pragma once
// Which views are fit to use, and how much beam each had.

#include "voxelmill/jobs/recon/correction.hpp"
#include "voxelmill/tomo/correct/survey.hpp"

namespace voxelmill {

struct ScreenedViews {
  Shape kept;
  std::vector<double> gains;  ///< For every view, its beam over the flats'.
  tomo::Survey survey;        ///< Of those that are kept, with their gains divided out.
};

/// `data` is what the scan holds. `exposures` is relative to the flats'.
ScreenedViews screen_views(const ScanCorrection& options, const std::string& data, tomo::Survey survey,
                           const std::vector<double>& exposures, const std::vector<double>& angles_deg, Report& report);

}  // namespace voxelmill
