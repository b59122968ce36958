#include "voxelmill/resample/select.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

Layout with_length(Layout layout, int axis, int64_t length) {
  layout.shape[axis] = length;
  return layout;
}

Shape counting(int64_t first, int64_t count) {
  Shape indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

Array fill_value(Queue& queue, double fill, DType dtype) {
  const std::vector<double> parts{fill, 0};
  const DType real = dtype == DType::kC64 ? DType::kF32 : dtype == DType::kC128 ? DType::kF64 : dtype;
  return queue.resident(resident_as(open_device("cpu").queue(), Array::borrow(parts), real).reinterpret(dtype, {1}));
}

class Take : public Step {
 public:
  Take(const StagePtr& input, int axis, Shape indices, double fill)
      : Step("take", input, with_length(input->layout(), axis, std::ssize(indices))),
        axis_(axis),
        indices_(std::move(indices)),
        fill_(fill) {}

 private:
  Box input_box(const Box& box) const override {
    int64_t low = INT64_MAX, high = -1;
    for (int64_t i = box.start[axis_]; i < box.end(axis_); ++i) {
      if (indices_[i] >= 0) low = std::min(low, indices_[i]);
      high = std::max(high, indices_[i]);
    }
    Box source = box;
    source.set_range(axis_, low, high + 1, input()->layout().shape[axis_]);
    return source;
  }

  Cost own_cost(const Box& box) const override { return {0, 3e-10 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    Shape own(indices_.begin() + out.box.start[axis_], indices_.begin() + out.box.end(axis_));
    for (int64_t& index : own) index -= index < 0 ? 0 : in.box.start[axis_];
    select_along(queue, in.data, out.data, axis_, own, fill_);
  }

  int axis_;
  Shape indices_;
  double fill_;
};

}  // namespace

void select_along(Queue& queue, const Array& in, const Array& out, int axis, const Shape& indices, double fill) {
  // Each run that counts up, counts down or stands still is one strided copy.
  for (int64_t first = 0, end = 1; first < std::ssize(indices); first = end++) {
    const int64_t index = indices[first];
    const auto follows = [&](int64_t step) {
      return end < std::ssize(indices) && indices[end] == indices[end - 1] + step && (indices[end] < 0) == (index < 0);
    };
    const int64_t step = follows(0) ? 0 : follows(-1) ? -1 : 1;
    while (follows(step)) ++end;
    const Array target = out.slice(axis, first, end);
    if (index < 0) {
      const Array value = fill_value(queue, fill, out.dtype());
      queue.copy({value.memory(), out.dtype(), target.shape(), Shape(out.ndim(), 0)}, target);
    } else if (step == 0) {
      const Array slice = in.slice(axis, index, index + 1), own = queue.empty(in.dtype(), slice.shape());
      queue.copy(slice, own);
      Shape strides = own.strides();
      strides[axis] = 0;
      queue.copy({own.memory(), own.dtype(), target.shape(), strides}, target);
    } else {
      queue.copy(step > 0 ? in.slice(axis, index, index + end - first)
                          : in.slice(axis, indices[end - 1], index + 1).flip(axis),
                 target);
    }
  }
}

StagePtr select_along(StagePtr input, int axis, Shape indices, double fill) {
  if (std::ssize(indices) == input->layout().shape[axis] && indices == counting(0, std::ssize(indices))) return input;
  return std::make_shared<Take>(input, axis, std::move(indices), fill);
}

Shape padded_indices(int64_t length, int64_t before, int64_t after, PadMode mode) {
  require(length > 0 || mode == PadMode::kConstant, "an empty axis can be padded only with mode constant");
  Shape indices = counting(-before, before + length + after);
  const int64_t period = mode == PadMode::kWrap        ? length
                         : mode == PadMode::kSymmetric ? 2 * length
                                                       : std::max<int64_t>(2 * length - 2, 1);
  for (int64_t& index : indices) {
    if (index >= 0 && index < length) continue;
    const int64_t phase = mode == PadMode::kConstant ? 0 : (index % period + period) % period;
    const int64_t folded = phase < length ? phase : period - phase - (mode == PadMode::kSymmetric ? 1 : 0);
    index = mode == PadMode::kConstant ? -1
            : mode == PadMode::kEdge   ? std::clamp<int64_t>(index, 0, length - 1)
                                       : folded;
  }
  return indices;
}

int axis_named(const Layout& layout, char letter, std::string_view option) {
  const char capital = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  require(layout.axis(capital) >= 0, "{} names axis {}, but the image has axes '{}'", option, letter, layout.axes);
  return layout.axis(capital);
}

std::vector<int> listed_axes(const Layout& layout, size_t count, std::string_view operation) {
  return spatial_axes(layout, count == 3 ? 3 : 2, operation);
}

void FlipOptions::describe(OptionList& list) {
  list.add("along", along, "The letters of the axes to reverse, such as X or ZY");
}

void CropOptions::describe(OptionList& list) {
  list.add("start", start, "The first (plane,) row and column kept").length({2, 3}).at_least(0).required();
  list.add("shape", shape, "How many (planes,) rows and columns are kept; up to the end if not given")
      .length({2, 3})
      .at_least(1);
}

void PadOptions::describe(OptionList& list) {
  list.add("before", before, "Pixels added at the start: one for rows and columns, or one each for (z,) y and x")
      .length({1, 2, 3})
      .at_least(0)
      .at_most(1e7)
      .required();
  list.add("after", after, "Pixels added at the end; as many as before if not given")
      .length({1, 2, 3})
      .at_least(0)
      .at_most(1e7);
  list.add("mode", mode, {"constant", "edge", "reflect", "symmetric", "wrap"}, "What is added, as in numpy.pad");
  list.add("fill", fill, "The value added in mode constant").allow_non_finite();
}

void SwapChannelsOptions::describe(OptionList& list) {
  list.add("order", order, "Which of the input's samples each leading sample takes; the default swaps red and blue")
      .at_least(0);
}

StagePtr flip(StagePtr input, const FlipOptions& options) {
  for (const char letter : options.along) {
    const int axis = axis_named(input->layout(), letter, "along");
    Shape indices = counting(0, input->layout().shape[axis]);
    std::reverse(indices.begin(), indices.end());
    input = select_along(std::move(input), axis, std::move(indices));
  }
  return input;
}

StagePtr crop(StagePtr input, const CropOptions& options) {
  check_options(options);
  require(options.shape.empty() || options.shape.size() == options.start.size(),
          "shape must have as many values as start");
  const std::vector<int> axes = listed_axes(input->layout(), options.start.size(), "crop");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t room = input->layout().shape[axes[i]] - options.start[i],
                  count = options.shape.empty() ? room : options.shape[i];
    require(count > 0 && count <= room, "start {} and shape {} do not fit the {} along axis {}", options.start[i],
            count, input->layout().shape[axes[i]], input->layout().axes[axes[i]]);
    input = select_along(std::move(input), axes[i], counting(options.start[i], count));
  }
  return input;
}

StagePtr pad(StagePtr input, const PadOptions& options) {
  check_options(options);
  const Shape &before = options.before, &after = options.after.empty() ? before : options.after;
  require(after.size() == before.size(), "after must have as many values as before");
  const std::vector<int> axes = listed_axes(input->layout(), before.size(), "pad");
  for (size_t i = 0; i < axes.size(); ++i) {
    Shape indices = padded_indices(input->layout().shape[axes[i]], before[i % before.size()], after[i % after.size()],
                                   options.mode);
    input = select_along(std::move(input), axes[i], std::move(indices), options.fill);
  }
  return input;
}

StagePtr swap_channels(StagePtr input, const SwapChannelsOptions& options) {
  check_options(options);
  input = as_color(std::move(input), "swap_channels");
  const int axis = input->layout().axis('S');
  const int64_t samples = input->layout().shape[axis];
  Shape indices = options.order;
  for (const int64_t index : indices)
    require(index < samples, "order names sample {}, but the image has {}", index, samples);
  for (int64_t sample = std::ssize(indices); sample < samples; ++sample) indices.push_back(sample);
  return select_along(std::move(input), axis, std::move(indices));
}

}  // namespace voxelmill
