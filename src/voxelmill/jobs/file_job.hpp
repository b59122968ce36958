#pragma once

#include "voxelmill/io/io.hpp"
#include "voxelmill/jobs/operation.hpp"

namespace voxelmill {

/// Computes an outcome into a file. Neither it nor a side file appears until all are whole.
Report write_outcome(const std::string& path, const Outcome& outcome, Context& context, const WriteOptions& options,
                     const Execution& execution);

}  // namespace voxelmill
