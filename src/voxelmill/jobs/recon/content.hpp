#pragma once
// What a scan's values are, and what they are to be divided by.

#include "voxelmill/jobs/recon/correction.hpp"
#include "voxelmill/tomo/correct/attenuation.hpp"

namespace voxelmill {

struct ScanContent {
  std::string data;               ///< One of the choices of ScanCorrection::data, but not "auto".
  AttenuationOptions references;  ///< For counts and transmission.
};

ScanContent content_of(const ScanCorrection& options, const StagePtr& views, const Execution& execution);

/// The mean of up to 16 views from all over the scan, as (rows, bins) on the host.
Array typical_view(const StagePtr& views, const Execution& execution);

/// A frame of one value.
Image even_frame(const Shape& scan, double level);

}  // namespace voxelmill
