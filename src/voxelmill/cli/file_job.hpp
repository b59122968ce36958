#pragma once

#include "voxelmill/cli/command.hpp"
#include "voxelmill/io/io.hpp"
#include "voxelmill/jobs/operation.hpp"

namespace voxelmill::cli {

/// Builds a stage, computes it into `output`, and tells the user about it as the common flags ask: progress, warnings,
/// a summary or JSON, the profile and the page.
Report run_file_job(const std::string& input, const std::string& output, const WriteOptions& writing,
                    const CommonOptions& common, const std::function<Outcome(Context&)>& build);
/// The same for an operation that gives only a report, which goes to standard output.
void run_measurement(const std::string& input, bool overwrite, const CommonOptions& common,
                     const std::function<Outcome(Context&)>& build);

/// The page that --report asks for, if any.
PageRequest page_of(const CommonOptions& common);

/// The common flags as an Execution that stops on a signal. Also holds the memory pools to --memory.
Execution execution_of(const CommonOptions& common);

}  // namespace voxelmill::cli
