#include "voxelmill/stream/window.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/repeats.hpp"
#include "voxelmill/stream/rounding.hpp"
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
    const int floats = filter_.average && rounds_afterwards(box, layout()) ? 8 : 0;
    const int widening = std::max(size_of(layout().dtype) / 4, 1);
    return {box.count() * (filter_.scratch_bytes_per_element * widening + floats),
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
    if (!filter_.average) return run_batches(queue, in.data.reshape(shape), out.data.reshape(shape), 0);
    const int64_t repeats = repeats_before(*this, [&](const WindowStep& earlier) {
      return earlier.filter_.name == filter_.name && is_integer(earlier.layout().dtype);
    });
    const Tile counted_on{after_repeats(out.box, layout().shape, repeats), out.data};
    compute_averages(queue, counted_on, layout().shape, [&](const Array& target, int64_t place) {
      run_batches(queue, resident_as(queue, in.data, target.dtype()).reshape(shape), target.reshape(shape), place);
    });
  }

  void run_batches(Queue& queue, const Array& in, const Array& out, int64_t place) const {
    for (int64_t first = 0; first < in.shape(0); first += Grid::kMostGroups) {
      const int64_t end = std::min(first + Grid::kMostGroups, in.shape(0));
      const Array from = in.slice(0, first, end), to = out.slice(0, first, end);
      if (filter_.average) {
        filter_.average(queue, from, to, place);
      } else {
        (is_native(in.dtype()) ? filter_.run : filter_.run_wide)(queue, from, to);
      }
      place += to.count();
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
  const auto build = [&](StagePtr frames) {
    return with_axes_last(std::move(frames), inner, [&](const StagePtr& ordered) {
      return std::make_shared<WindowStep>(ordered, filter, static_cast<int>(inner.size()));
    });
  };
  return with_references(std::move(input), mixes_frames, [&](StagePtr frames) {
    if (has_marked_gaps(frames->layout()))
      return around_gaps(frames, filter.dtype.value_or(frames->layout().dtype), build);
    if (filter.average) return averaged(std::move(frames), filter.dtype, filter.name, build);
    if (filter.run_wide && is_wide(frames->layout().dtype)) return build(std::move(frames));
    return in_native_type(std::move(frames), filter.name, build);
  });
}

}  // namespace voxelmill
