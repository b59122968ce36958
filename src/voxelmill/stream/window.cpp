#include "voxelmill/stream/window.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

class WindowStep : public Step {
 public:
  WindowStep(const StagePtr& input, WindowFilter filter, int inner_axes)
      : Step(filter.name, input, input->layout()), filter_(std::move(filter)), first_(layout().ndim() - inner_axes) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    for (int axis = first_; axis < box.ndim(); ++axis) {
      const int64_t length = layout().shape[axis];
      const int64_t halo = axis - first_ < std::ssize(filter_.halo) ? filter_.halo[axis - first_] : length;
      wide.set_range(axis, box.start[axis] - halo, box.end(axis) + halo, length);
    }
    return wide;
  }

  Cost own_cost(const Box& box) const override {
    return {box.count() * filter_.scratch_bytes_per_element,
            1e-9 * filter_.nanoseconds_per_element * static_cast<double>(box.count())};
  }

  void set_up(Queue& queue, const Execution&) override {
    if (filter_.set_up) filter_.set_up(queue, *input());
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    Shape shape(in.box.size.begin() + first_, in.box.size.end());
    require(*std::max_element(shape.begin(), shape.end()) < 1 << 30, "{} takes frames of under 2^30 a side, not {}",
            filter_.name, to_text(shape));
    shape.insert(shape.begin(), -1);
    const Array from = in.data.reshape(shape), to = out.data.reshape(shape);
    for (int64_t first = 0; first < from.shape(0); first += Grid::kMostGroups) {
      const int64_t end = std::min(first + Grid::kMostGroups, from.shape(0));
      filter_.run(queue, from.slice(0, first, end), to.slice(0, first, end));
    }
  }

  WindowFilter filter_;
  int first_;  // The first spatial axis.
};

}  // namespace

StagePtr apply_filter(StagePtr input, WindowFilter filter) {
  std::vector<int> inner = spatial_axes(input->layout(), static_cast<int>(filter.halo.size()), filter.name);
  if (filter.joins_color && input->layout().has_color()) inner.push_back(input->layout().axis('S'));
  const bool mixes_frames = std::ranges::count(inner, input->layout().view_axis()) > 0;
  return with_references(std::move(input), mixes_frames, [&](StagePtr frames) {
    return in_native_type(std::move(frames), filter.name, [&](StagePtr native) {
      return with_axes_last(std::move(native), inner, [&](const StagePtr& ordered) {
        return std::make_shared<WindowStep>(ordered, filter, static_cast<int>(inner.size()));
      });
    });
  });
}

}  // namespace voxelmill
