#include "voxelmill/resample/rearrange.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/axes.hpp"

namespace voxelmill {

Shape padded_indices(int64_t length, int64_t before, int64_t after, PadMode mode) {
  require(length > 0 || mode == PadMode::kConstant, "an empty axis can be padded only with mode constant");
  Shape indices = index_range(-before, before + length + after);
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
    Shape indices = index_range(0, input->layout().shape[axis]);
    std::reverse(indices.begin(), indices.end());
    input = select_along(std::move(input), axis, {std::move(indices)});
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
    input = select_along(std::move(input), axes[i], {index_range(options.start[i], count)});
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
    const AxisMap map{.first = -static_cast<double>(before[i % before.size()])};
    input = select_along(std::move(input), axes[i], {std::move(indices), options.fill, map});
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
  return select_along(std::move(input), axis, {std::move(indices)});
}

}  // namespace voxelmill
