#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct MilcOptions {
  void describe(OptionList& /*list*/) {}
};

/// Errors of the MILC predictor for lossless compression, for uint8 or uint16 volumes, as uint16 or uint32.
///
/// With A, B and C the neighbours above, to the left and between them, and 0 outside, the first plane predicts
/// 2(A + B)/3 - C/3. A later one predicts the voxel before it plus (2(ΔA + ΔB) - ΔC)/3, where Δ is the change from the
/// plane before. Divisions truncate, and the prediction is clamped to the type. An error e is stored as 2e, or as
/// -2e - 1 if negative.
StagePtr milc_residuals(StagePtr input, const MilcOptions& options = {});
/// The exact inverse. It needs a whole volume at a time.
StagePtr milc_restore(StagePtr input, const MilcOptions& options = {});

}  // namespace voxelmill
