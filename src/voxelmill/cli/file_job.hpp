#pragma once

#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/cli/command.hpp"

namespace voxelmill::cli {

/// Builds a stage, computes it into `output`, and tells the user about it as the common flags ask: progress, warnings,
/// a summary or JSON, and the profile.
void run_file_job(const std::string& input, const std::string& output, const WriteOptions& writing,
                  const CommonOptions& common, const std::function<StagePtr(Context&)>& build);

/// The common flags as an Execution that stops on a signal. Also holds the memory pools to --memory.
Execution execution_of(const CommonOptions& common);

}  // namespace voxelmill::cli
