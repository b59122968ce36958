#include "voxelmill/transform/warp_step.hpp"

#include <algorithm>
#include <cstring>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/repeats.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

Layout resized(Layout layout, const Shape& shape) {
  std::copy(shape.begin(), shape.end(), layout.shape.end() - std::ssize(shape));
  return layout;
}

/// One of the 16-bit words of each element of a contiguous array.
Array word_of(const Array& elements, int64_t word) {
  return elements.reinterpret(DType::kU16, {elements.count(), size_of(elements.dtype()) / 2}).transpose({1, 0})[word];
}

}  // namespace

WarpStep::WarpStep(Setting setting)
    : Step("warp", setting.input, resized(setting.input->layout(), setting.shape)), setting_(std::move(setting)) {}

int64_t WarpStep::frames_in(const Box& box) const {
  return element_count({box.size.begin(), box.size.begin() + first_spatial()});
}

Box WarpStep::with_whole_frames(Box box, const Shape& shape) const {
  for (int axis = first_spatial(); axis < box.ndim(); ++axis) box.set_range(axis, 0, shape[axis], shape[axis]);
  return box;
}

Shape WarpStep::index_of(const Box& box, int64_t frame) const {
  Shape index(box.ndim(), 0);
  for (int axis = first_spatial() - 1; axis >= 0; frame /= box.size[axis--])
    index[setting_.positions[axis]] = box.start[axis] + frame % box.size[axis];
  return index;
}

Cost WarpStep::warping_cost(const Box& box, const Box& in, bool in_planes) const {
  const bool is_spline = sampling().interpolation == Interpolation::kSpline, rounds = rounds_afterwards(box, layout());
  const int64_t words = is_native(layout().dtype) ? 0 : 6 * in.count() + 2 * box.count();
  const bool has_floats = rounds || (!in_planes && layout().dtype != DType::kF32);
  const int64_t copies = (has_floats ? 4 : 0) + (is_spline ? 5 * dimensions() : 0);
  return {words + copies * in.count() + (rounds ? 4 * box.count() : 0),
          (is_spline ? 5e-9 : 1.5e-9) * static_cast<double>(box.count() * (in_planes ? 1 : 2 * dimensions() - 2))};
}

void WarpStep::fill_tile(Queue& queue, const Tile& in, const Tile& out, const WarpNative& warp) const {
  if (is_native(layout().dtype)) {
    if (sampling().interpolation == Interpolation::kNearest) return warp(in.data, out.data, sampling(), 0);
    const int64_t repeats =
        repeats_before(*this, [](const WarpStep& earlier) { return is_integer(earlier.layout().dtype); });
    const Tile counted_on{after_repeats(out.box, layout().shape, repeats), out.data};
    return compute_averages(queue, counted_on, layout().shape, [&](const Array& target, int64_t place) {
      warp(resident_as(queue, in.data, target.dtype()), target, sampling(), place);
    });
  }
  // The nearest pixels of a wide type are moved as they are, 16 bits at a time.
  const Array fill = resident_as(open_device("cpu").queue(), Array::borrow(&sampling().fill, {1}), layout().dtype);
  std::array<uint16_t, 4> fill_words{};
  std::memcpy(fill_words.data(), fill.data(), fill.bytes());
  const Array moved = queue.empty(DType::kU16, out.data.shape());
  for (int64_t word = 0; word < size_of(layout().dtype) / 2; ++word) {
    warp(queue.resident(word_of(in.data, word)).reshape(in.data.shape()), moved,
         {Interpolation::kNearest, static_cast<double>(fill_words[word]), sampling().clamp}, 0);
    queue.copy(moved.reshape({-1}), word_of(out.data, word));
  }
}

StagePtr build_warp(StagePtr input, int dimensions, const Sampling& sampling, const Shape& shape,
                    const std::function<StagePtr(WarpStep::Setting)>& make_step) {
  const Layout layout = input->layout();
  const std::vector<int> spatial = spatial_axes(layout, dimensions, "warp");
  Shape own;
  for (const int axis : spatial) own.push_back(layout.shape[axis]);
  require(std::ranges::max(own) < 1 << 30 && (shape.empty() || element_count(own) > 0),
          "warp cannot take frames of {} pixels", to_text(own));
  require(shape.empty() || shape.size() == own.size(), "shape is {}; it must have {} lengths, as the matrix has axes",
          to_text(shape), dimensions);
  WarpStep::Setting setting{.sampling = sampling, .shape = shape.empty() ? own : shape};
  setting.sampling.dtype = sampling.dtype.value_or(layout.dtype);
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    if (std::ranges::count(spatial, axis) == 0) setting.positions.push_back(axis);
  }
  const auto build = [&](StagePtr frames) {
    return with_axes_last(std::move(frames), spatial, [&](const StagePtr& ordered) {
      setting.input = ordered;
      return make_step(setting);
    });
  };
  const DType dtype = *setting.sampling.dtype;
  if (sampling.interpolation == Interpolation::kNearest && is_wide(layout.dtype))
    return cast(build(std::move(input)), dtype);
  return averaged(std::move(input), dtype, "warp", build);
}

}  // namespace voxelmill
