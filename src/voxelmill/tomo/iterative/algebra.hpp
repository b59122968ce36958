#pragma once
// Arithmetic on an Operator's arrays. Each slice is a problem of its own, and a cone's volume is one. Scalars stay on
// the device, one for each problem, and sums are formed in a fixed order.

#include "voxelmill/tomo/project/operator.hpp"

namespace voxelmill::tomo {

/// `array`, with every element set to `value`.
Array filled(const Operator& projector, Array array, float value);
void assign(const Operator& projector, const Array& to, const Array& from);
/// The inner product within each problem.
Array dot(const Operator& projector, const Array& a, const Array& b);

struct Term {
  const Array& vector;
  double gain = 1;
};

/// out = a + b · above / below, or a + b if there is no ratio. A ratio over 0 counts as 0. `out` may be either vector.
void combine(const Operator& projector, const Array& out, Term a, Term b, const Array& above = {},
             const Array& below = {});

}  // namespace voxelmill::tomo
