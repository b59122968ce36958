#pragma once

#include "voxelmill/jobs/recon/correction.hpp"
#include "voxelmill/jobs/recon/method.hpp"
#include "voxelmill/jobs/recon/scan_geometry.hpp"
#include "voxelmill/jobs/recon/values.hpp"

namespace voxelmill {

struct ReconOptions {
  MethodChoice method;
  std::string slices;
  std::vector<double> sweep;
  ScanGeometry geometry;
  ScanCorrection correction;
  Shape solve_size;
  bool align_views = false;
  std::string beam_hardening = "none";
  VolumeValues values;

  void describe(OptionList& list);
};

/// From a raw scan to a volume: corrects the views, finds the axis and reconstructs. An opened scan brings its flats,
/// darks and angles. What must be measured first is measured within this call. The report has every choice
/// that was made; docs/tomography.md lists them.
Outcome recon(StagePtr scan, const ReconOptions& options = {}, const Execution& execution = {});
std::pair<Image, Report> recon(const Image& scan, const ReconOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
