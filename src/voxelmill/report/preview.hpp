#pragma once

#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class OptionList;

struct PreviewOptions {
  int size = 1024;
  bool sections = false;

  void describe(OptionList& list);
};

/// A picture of any image: its middle frame as uint8, gray or RGB. Channels get their colours, pixels their true
/// proportions, and each channel the contrast that leaves 0.2% of it black and 0.2% full. Only that frame is read, in
/// tiles, and it is computed within this call. The report has "levels": each channel's black and full value.
Outcome preview(StagePtr input, const PreviewOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
