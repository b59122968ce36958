#pragma once

#include "voxelmill/io/io.hpp"
#include "voxelmill/jobs/operation.hpp"

namespace voxelmill {

/// Computes an outcome into a file. The report is made, and the side files are committed, before the output appears.
Report write_outcome(const std::string& path, const Outcome& outcome, Context& context, const WriteOptions& options,
                     const Execution& execution);

}  // namespace voxelmill
