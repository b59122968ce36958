#include "voxelmill/color/spaces.hpp"

#include <algorithm>
#include <functional>

#include "voxelmill/color/pixelwise.hpp"
#include "voxelmill/color/spaces_simd.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/pixel/arithmetic.hpp"

namespace voxelmill {
namespace {

/// Calls `run` on pieces of two arrays that have the same number of pixels.
void in_pieces(const Array& in, const Array& out, const std::function<void(const Array& in, const Array& out)>& run) {
  parallel_for(in.shape(0), 1 << 15,
               [&](int64_t first, int64_t end) { run(in.slice(0, first, end), out.slice(0, first, end)); });
}

StagePtr converted(StagePtr input, const char* name, Conversion conversion) {
  const auto top = static_cast<float>(white_of(input->layout().dtype));
  ColorMap map{
      .name = name, .dtype = DType::kF32, .nanoseconds_per_pixel = conversion < Conversion::kRgbToLab ? 2.0 : 4.0};
  map.run = [=](Queue& queue, const Array& in, const Array& out) {
    if (queue.on_cpu()) return in_pieces(in, out, std::bind_front(convert_colors, conversion, top));
    queue.launch(queue.kernel("color/spaces", "convert_colors", {{"T", in.dtype()}}), Grid::cover({in.shape(0)}, {256}),
                 {in, out, in.shape(0), in.shape(1), static_cast<int>(conversion), top});
  };
  return apply_color_map(std::move(input), std::move(map));
}

}  // namespace

StagePtr rgb_to_hsv(StagePtr input, const ColorSpaceOptions&) {
  return converted(std::move(input), "rgb_to_hsv", Conversion::kRgbToHsv);
}
StagePtr hsv_to_rgb(StagePtr input, const ColorSpaceOptions&) {
  return converted(std::move(input), "hsv_to_rgb", Conversion::kHsvToRgb);
}
StagePtr rgb_to_lab(StagePtr input, const ColorSpaceOptions&) {
  return converted(std::move(input), "rgb_to_lab", Conversion::kRgbToLab);
}
StagePtr lab_to_rgb(StagePtr input, const ColorSpaceOptions&) {
  return converted(std::move(input), "lab_to_rgb", Conversion::kLabToRgb);
}

void InRangeOptions::describe(OptionList& list) {
  list.add("low", low, "The lowest value of each of three samples").length({3}).allow_non_finite().required();
  list.add("high", high, "The highest; below the lowest, the range wraps round, as hue does")
      .length({3})
      .allow_non_finite()
      .required();
}

StagePtr in_range(StagePtr input, const InRangeOptions& options) {
  check_options(options);
  std::array<float, 4> low{}, high{};
  std::copy_n(options.low.begin(), 3, low.begin());
  std::copy_n(options.high.begin(), 3, high.begin());
  ColorMap map{.name = "in_range", .dtype = DType::kU8, .drops_color = true, .nanoseconds_per_pixel = 1};
  map.run = [=](Queue& queue, const Array& in, const Array& out) {
    if (queue.on_cpu()) return in_pieces(in, out, std::bind_front(mask_colors, low, high));
    queue.launch(queue.kernel("color/spaces", "mask_colors", {{"T", in.dtype()}}), Grid::cover({in.shape(0)}, {256}),
                 {in, out, in.shape(0), in.shape(1), Bytes(low), Bytes(high)});
  };
  return apply_color_map(std::move(input), std::move(map));
}

}  // namespace voxelmill
