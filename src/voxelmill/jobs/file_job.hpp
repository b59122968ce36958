#pragma once

#include "voxelmill/io/io.hpp"
#include "voxelmill/jobs/operation.hpp"
#include "voxelmill/stream/spread.hpp"

namespace voxelmill {

/// Computes an outcome into a file. Neither it nor a side file appears until all are whole. If there are `replicas`,
/// they share the work, and the report's `devices` names those that took part.
Report write_outcome(const std::string& path, const Outcome& outcome, Context& context, const WriteOptions& options,
                     const Execution& execution, const std::vector<Replica>& replicas = {});
/// For an outcome of which only the report is wanted.
Report conclude_measurement(const Outcome& outcome, Context& context);

}  // namespace voxelmill
