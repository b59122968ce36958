#pragma once
// Finds how two patches overlap, to about a pixel.

#include "voxelmill/align/stitch/patch.hpp"

namespace voxelmill::mosaic {

/// The places of the second patch's first pixel, in the first patch, that are tried.
struct SearchRange {
  Whole low, high;
  /// The place at which both show the same pixels of the detector. Dust matches there, so it is passed over.
  Whole unmoved;
};

struct Match {
  enum Verdict { kFound, kNoMatch, kAmbiguous };

  Verdict verdict = kNoMatch;
  Vector offset = Vector::Zero();
  double correlation = 0;
  /// The height of the peak, in standard deviations of what unrelated patches give.
  double significance = 0;
  /// Whether it rests on so few features that they may be others which look alike.
  bool is_weak = true;
  /// Whether the patches differ by more than their noise, while the peak is not beyond doubt.
  bool is_poor = false;
  /// The patch's pixel at which the two agree most.
  Whole best_place = Whole::Zero();
};

/// By the correlation coefficient of their detail over each overlap. Tries a coarser detail if the fine one fails.
Match search(const Layers& first, const Layers& second, const SearchRange& range);

/// Whether any layer shows more than noise and shading.
bool has_structure(const Layers& layers);

}  // namespace voxelmill::mosaic
