#pragma once
// How lines of one length are transformed. The forward passes work in place and leave the frequencies in digit-reversed
// order; the inverse passes undo them, last first. So a filter needs no reordering, and no second buffer.

#include <complex>
#include <vector>

#include "voxelmill/device/queue.hpp"

namespace voxelmill {

struct FftPlan {
  int length = 0;
  std::vector<int> radices;
  /// complex64. First exp(-πik / length) for k <= length / 2, which real transforms need. Then for each pass, over
  /// blocks of `radix · span`: exp(-2πi · q · j / (radix · span)) by q in [1, radix), then j in [0, span).
  Array twiddles;
  /// int32: where the forward passes leave each frequency.
  Array places;
};

/// The plan in the queue's memory. It is made at first use and then kept.
const FftPlan& fft_plan(Queue& queue, int64_t length);

/// What a pass over complex lines does. The numbers are those of fft.kernel.
enum class LineAction { kForward = 0, kInverse = 1, kFilter = 2, kConjugateFilter = 3 };

/// How a kernel that includes tile.kernel is launched: each group transforms a few lines in shared memory.
struct FftTiling {
  /// `strided` lines lie side by side in memory, so a group should take several.
  FftTiling(Queue& queue, int64_t length, bool strided);
  /// Whether a line of this many complex values fits in a group's shared memory.
  static bool fits(const Queue& queue, int64_t length);
  Grid grid(int64_t line_count) const { return Grid::of_groups({ceil_div(line_count, layout.lines)}, {threads}); }

  const FftPlan& plan;
  struct {
    int64_t radices;
    uint32_t length, lines, passes, padded;
  } layout{};  ///< FftLayout of tile.kernel.
  int threads = 0;
  LocalBytes shared{};
  Defines defines;
};

}  // namespace voxelmill
