#pragma once
// An operation that is repeated gives many of the same values at the same places, and would round them as before, which
// is not right on average. So the places of rounding.hpp count on from one repeat in a chain to the next.

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// How many stages before `step`, along the first inputs, are of its class and pass `is_repeat`.
template <class Kind, class Test>
int64_t repeats_before(const Kind& step, const Test& is_repeat) {
  int64_t count = 0;
  for (const Stage* stage = &step; !stage->inputs().empty();) {
    stage = stage->inputs().front().get();
    const auto* earlier = dynamic_cast<const Kind*>(stage);
    if (earlier != nullptr && is_repeat(*earlier)) ++count;
  }
  return count;
}

/// The box, as if that many images of `shape` lay before its own.
inline Box after_repeats(Box box, const Shape& shape, int64_t repeats) {
  if (box.ndim() > 0) box.start[0] += repeats * shape[0];
  return box;
}

}  // namespace voxelmill
