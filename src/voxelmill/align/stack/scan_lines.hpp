#pragma once

#include <optional>

#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class OptionList;

struct AlignLinesOptions {
  /// How far the odd rows lie to the right of the even ones. Measured if none.
  std::optional<double> offset_px;
  double max_offset_px = 16;

  void describe(OptionList& list);
};

/// Removes the offset between the two directions of a bidirectional scan: odd rows are moved along X, by cubic
/// interpolation with their ends repeated, and even rows stay as they are.
///
/// One offset serves the whole image. It is where the odd rows correlate best with the mean of the rows above and
/// below, in up to 64 bands of rows from all over the image, so slanted structure does not bias it. An offset within
/// four standard errors of 0, or under 0.05 pixels, leaves the image as it is. Throws if the rows match at no offset
/// within `max_offset_px`. Reports "offset_px", and if it was measured "uncertainty_px".
Outcome align_lines(StagePtr input, const AlignLinesOptions& options, const Execution& execution);
Image align_lines(const Image& image, const AlignLinesOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
