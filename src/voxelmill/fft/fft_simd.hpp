#pragma once

#include "voxelmill/fft/plan.hpp"

namespace voxelmill {

/// A filter's gains, with `parts` floats for each frequency: one if they are real.
struct Gains {
  const float* values = nullptr;
  int parts = 0;
};

/// Lines [from, to) along the middle axis of complex (outer, plan.length, inner), in place. Gains are (length, inner).
void transform_complex_lines(const FftPlan& plan, LineAction action, float* data, int64_t inner, int64_t from,
                             int64_t to, Gains gains);
/// `count` rows of 2 · plan.length real values, of which `in` and `out` hold the leading ones. A half spectrum takes
/// the place of `out` going forward, and of `in` going back. Widths count floats, and a spectrum's may include a gap.
void transform_real_rows(const FftPlan& plan, LineAction action, const float* in, int64_t in_width, float* out,
                         int64_t out_width, int64_t count, Gains gains);

}  // namespace voxelmill
