#pragma once

#include "voxelmill/core/report.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// What an operation gives: its image, not yet computed, and what it found.
struct Outcome {
  StagePtr stage;
  /// Call it once the stage has been computed. Null if there is nothing to tell.
  std::function<Report()> report;
};

}  // namespace voxelmill
