#pragma once
// Aligning, warping, registering and finding keypoints as operations, with their files.

#include "voxelmill/align/stack/align.hpp"
#include "voxelmill/features/sift.hpp"
#include "voxelmill/jobs/operation.hpp"

namespace voxelmill {

struct AlignJob {
  AlignOptions options;
  std::string transforms;
  std::string report;

  void describe(OptionList& list);
};

struct WarpJob {
  WarpOptions options;
  std::string transforms;
  bool inverse = false;

  void describe(OptionList& list);
};

struct RegisterJob {
  LazyImage moving;
  RegisterOptions options;
  std::string transforms;
  std::string itk;

  void describe(OptionList& list);
};

struct SiftJob {
  SiftOptions options;
  std::string keypoints;

  void describe(OptionList& list);
};

/// Reports the section "alignment", which has the form of a transforms file, but that the nodes of all fields
/// are the array "fields".
Outcome run_align(StagePtr stack, const AlignJob& job, Context& context);
StagePtr run_warp(StagePtr input, const WarpJob& job);
/// Reports as run_align does, with one frame.
Outcome run_register(StagePtr reference, const RegisterJob& job, Context& context);
/// Reports the value "count" and the array "keypoints".
Outcome run_sift(StagePtr frame, const SiftJob& job, Context& context);

}  // namespace voxelmill
