#pragma once
// Which slices of a volume are given.

#include "voxelmill/jobs/recon/recon.hpp"

namespace voxelmill {

/// `slices` is "12", "10:20", "10:", ":20" or "0:100:10", or empty for all.
StagePtr chosen_slices(const StagePtr& volume, const std::string& slices);

/// Among those of `count` slices that are chosen, the one nearest to the sinogram's sharpest peak.
int64_t densest_slice(const StagePtr& sinogram, const std::string& slices, int64_t count, const Execution& execution);

/// One slice for each centre of the options' sweep. The rows that the slice needs are read once, and kept.
Outcome sweep(const StagePtr& cleaned, const std::function<Outcome(const StagePtr&, double center)>& volume_of,
              const ReconOptions& options, const Execution& execution);

}  // namespace voxelmill
