#pragma once
// Stitching as an operation, with its files of positions.

#include "voxelmill/align/stitch/stitch.hpp"
#include "voxelmill/jobs/operation.hpp"

namespace voxelmill {

struct StitchJob {
  StitchOptions options;
  std::string positions;
  std::string save_positions;

  void describe(OptionList& list);
};

Outcome run_stitch(StagePtr tiles, const StitchJob& job, Context& context);

}  // namespace voxelmill
