#pragma once

#include "voxelmill/jobs/recon/correction.hpp"
#include "voxelmill/tomo/correct/hardening.hpp"

namespace voxelmill {

/// What the option `beam_hardening` asks for. For "auto", `sinogram` is reconstructed at a few heights.
tomo::Hardening hardening_for(const std::string& option, const StagePtr& sinogram, const Geometry& geometry,
                              const ScanCorrection::Sinograms& about, const Execution& execution, Report& report);

}  // namespace voxelmill
