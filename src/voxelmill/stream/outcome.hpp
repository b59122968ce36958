#pragma once

#include "voxelmill/core/report.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// What an operation gives: its image, not yet computed, and what it found.
struct Outcome {
  StagePtr stage;
  /// Call it once the stage has been computed. Null if there is nothing to tell.
  std::function<Report()> report;
  /// Whether the report is whole before any tile is computed.
  bool is_report_final = false;
  /// If the frames along the first axis are alternatives to choose among, as in a sweep: what each stands for.
  std::vector<std::string> frame_labels;

  /// Whether several outcomes that were built alike can each compute some of the tiles.
  bool splits() const { return !report || is_report_final; }
};

}  // namespace voxelmill
