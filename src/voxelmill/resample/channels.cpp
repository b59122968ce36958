#include "voxelmill/resample/channels.hpp"

#include <algorithm>
#include <numeric>

#include "voxelmill/resample/concatenate.hpp"
#include "voxelmill/stream/region.hpp"

namespace voxelmill {
namespace {

StagePtr for_each_along(char letter, StagePtr input, const Build& build) {
  const Layout layout = input->layout();
  const int axis = layout.axis(letter);
  if (axis < 0 || layout.shape[axis] == 1) return build(std::move(input));
  std::vector<int> order(layout.ndim());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[0], order[axis]);
  std::vector<StagePtr> parts;
  for (int64_t index = 0; index < layout.shape[axis]; ++index) {
    Box box = Box::whole(layout.shape);
    box.set_range(axis, index, index + 1, layout.shape[axis]);
    parts.push_back(transpose(build(region(input, box)), order));
  }
  return relabel(transpose(concatenate(parts), order), layout);
}

}  // namespace

int64_t channel_count(const Layout& layout) {
  const auto length = [&](char letter) { return layout.axis(letter) < 0 ? 1 : layout.shape[layout.axis(letter)]; };
  return length('C') * length('S');
}

StagePtr for_each_channel(StagePtr input, const Build& build) {
  return for_each_along('C', std::move(input),
                        [&](StagePtr channel) { return for_each_along('S', std::move(channel), build); });
}

}  // namespace voxelmill
