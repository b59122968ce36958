#include "voxelmill/align/stack/series.hpp"

#include <algorithm>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {

int aligned_axis(const Layout& layout, const std::string& letter, bool of_volumes) {
  const std::vector<int> spatial = spatial_axes(layout, of_volumes ? 3 : 2, "align");
  std::vector<int> candidates;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    const char own = layout.axes[axis];
    if (std::ranges::count(spatial, axis) == 0 && own != 'S' && (letter.empty() || letter == std::string(1, own)))
      candidates.push_back(axis);
  }
  require(letter.empty() || !candidates.empty(),
          "axis is '{}'; it must be a frame axis of the image, whose axes are '{}'", letter, layout.axes);
  const auto rank = [&](int axis) {
    return layout.shape[axis] == 1 ? 3 : layout.axes[axis] == 'T' ? 0 : layout.axes[axis] == 'C' ? 2 : 1;
  };
  const auto best =
      std::min_element(candidates.begin(), candidates.end(), [&](int a, int b) { return rank(a) < rank(b); });
  return best == candidates.end() ? -1 : *best;
}

Series::Series(const StagePtr& input, const AlignOptions& options)
    : axis_(aligned_axis(input->layout(), options.axis)), projection_(options.projection) {
  const int color = input->layout().axis('S');
  const StagePtr gray = to_native(without_color(input), "align");
  const int first = axis_ - (color >= 0 && color < axis_ ? 1 : 0);
  const std::vector<int> plane = spatial_axes(gray->layout(), 2, "align");
  std::vector<int> order;
  if (first >= 0) order.push_back(first);
  for (int axis = 0; axis < gray->layout().ndim(); ++axis) {
    if (axis != first && axis != plane[0] && axis != plane[1]) order.push_back(axis);
  }
  order.insert(order.end(), plane.begin(), plane.end());
  stage_ = transpose(gray, order);

  const Layout& layout = stage_->layout();
  require(layout.bytes() > 0, "align needs at least one frame with pixels, but the image has shape {}",
          to_text(input->layout().shape));
  frame_shape_ = {layout.shape.end() - 2, layout.shape.end()};
  length_ = first >= 0 ? layout.shape[0] : 1;
  plain_ = color < 0 && element_count(layout.shape) == length_ * element_count(frame_shape_);
  if (!options.channel) return;
  channel_axis_ = layout.axis('C');
  channel_ = *options.channel;
  require(channel_axis_ > 0, "channel is set, but the image has no axis C besides the one to align; its axes are '{}'",
          input->layout().axes);
  require(channel_ < layout.shape[channel_axis_], "channel is {}; it must be below {}", channel_,
          layout.shape[channel_axis_]);
}

Box Series::planes_of(int64_t index) const {
  Box box = Box::whole(stage_->layout().shape);
  if (axis_ >= 0) box.set_range(0, index, index + 1, length_);
  if (channel_axis_ > 0) box.set_range(channel_axis_, channel_, channel_ + 1, channel_ + 1);
  return box;
}

Cost Series::cost() const {
  const Box all = planes_of(0);
  const int64_t pixels = element_count(frame_shape_), planes = all.count() / pixels;
  const Cost one = stage_->cost({all.start, contiguous_tile(all.size, pixels)});
  return {one.bytes + (planes > 1 ? 12 * pixels : 0), one.core_seconds * static_cast<double>(planes)};
}

Array Series::frame(Queue& queue, int64_t index) const {
  const Box all = planes_of(index);
  const TileGrid planes(all.size, contiguous_tile(all.size, element_count(frame_shape_)));
  if (planes.count() == 1) return stage_->fetch(queue, all).reshape(frame_shape_);
  Accumulator projected(queue, frame_shape_,
                        projection_ == Projection::kMean ? Accumulator::Kind::kMean : Accumulator::Kind::kMaximum);
  for (int64_t i = 0; i < planes.count(); ++i) {
    Box plane = planes[i];
    for (int axis = 0; axis < plane.ndim(); ++axis) plane.start[axis] += all.start[axis];
    projected.add(resident_as(queue, stage_->fetch(queue, plane), DType::kF32));
  }
  return projected.result();
}

}  // namespace voxelmill
