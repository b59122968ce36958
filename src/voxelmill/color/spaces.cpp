#include "voxelmill/color/spaces.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/color/pixelwise.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/pixel/arithmetic.hpp"

namespace voxelmill {
namespace {

using std::cbrt, std::fabs, std::floor, std::pow;
// The library's fmin and fmax are calls, for the sake of NaN.
inline float fmin(float a, float b) { return b < a ? b : a; }
inline float fmax(float a, float b) { return b > a ? b : a; }
#define VM_FUNCTION inline
#include "voxelmill/color/spaces_formula.kernel"
#undef VM_FUNCTION

/// Calls `visit(index, samples)` for each pixel, with room for four floats.
template <class Visit>
void for_each_pixel(const Array& in, const Visit& visit) {
  const int64_t samples = in.shape(1);
  parallel_for(in.shape(0), 4096, [&](int64_t first, int64_t end) {
    std::vector<float> values((end - first) * samples + 1);
    load_row(in.data() + first * samples * size_of(in.dtype()), in.dtype(), values.data(), (end - first) * samples);
    for (int64_t i = first; i < end; ++i) {
      std::array<float, 4> pixel{};
      std::copy_n(&values[(i - first) * samples], 4, pixel.begin());
      visit(i, pixel.data());
    }
  });
}

StagePtr converted(StagePtr input, const char* name, int conversion) {
  const auto top = static_cast<float>(white_of(input->layout().dtype));
  ColorMap map{.name = name, .dtype = DType::kF32, .nanoseconds_per_pixel = conversion < 2 ? 8.0 : 60.0};
  map.run = [=](Queue& queue, const Array& in, const Array& out) {
    const int64_t samples = in.shape(1);
    if (!queue.on_cpu()) {
      return queue.launch(queue.kernel("color/spaces", "convert_colors", {{"T", in.dtype()}}),
                          Grid::cover({in.shape(0)}, {256}), {in, out, in.shape(0), samples, conversion, top});
    }
    for_each_pixel(in, [&](int64_t i, float* pixel) {
      convert_color(conversion, top, pixel);
      std::copy_n(pixel, samples, out.data<float>() + i * samples);
    });
  };
  return apply_color_map(std::move(input), std::move(map));
}

}  // namespace

StagePtr rgb_to_hsv(StagePtr input, const ColorSpaceOptions&) { return converted(std::move(input), "rgb_to_hsv", 0); }
StagePtr hsv_to_rgb(StagePtr input, const ColorSpaceOptions&) { return converted(std::move(input), "hsv_to_rgb", 1); }
StagePtr rgb_to_lab(StagePtr input, const ColorSpaceOptions&) { return converted(std::move(input), "rgb_to_lab", 2); }
StagePtr lab_to_rgb(StagePtr input, const ColorSpaceOptions&) { return converted(std::move(input), "lab_to_rgb", 3); }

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
  ColorMap map{.name = "in_range", .dtype = DType::kU8, .drops_color = true, .nanoseconds_per_pixel = 3};
  map.run = [=](Queue& queue, const Array& in, const Array& out) {
    if (!queue.on_cpu()) {
      return queue.launch(queue.kernel("color/spaces", "mask_colors", {{"T", in.dtype()}}),
                          Grid::cover({in.shape(0)}, {256}),
                          {in, out, in.shape(0), in.shape(1), Bytes(low), Bytes(high)});
    }
    for_each_pixel(in, [&](int64_t i, const float* v) {
      out.data<uint8_t>()[i] =
          is_within(v[0], low[0], high[0]) && is_within(v[1], low[1], high[1]) && is_within(v[2], low[2], high[2]) ? 255
                                                                                                                   : 0;
    });
  };
  return apply_color_map(std::move(input), std::move(map));
}

}  // namespace voxelmill
