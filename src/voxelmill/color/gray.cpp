#include "voxelmill/color/gray.hpp"

#include "voxelmill/color/gray_simd.hpp"
#include "voxelmill/color/pixelwise.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

void weigh(Queue& queue, const Array& in, const Array& out, const std::array<float, 3>& weights) {
  const int64_t pixels = in.shape(0), samples = in.shape(1);
  const int size = size_of(in.dtype());
  if (queue.on_cpu()) {
    return parallel_for(pixels, 1 << 17, [&](int64_t first, int64_t end) {
      gray_run(in.data() + first * samples * size, out.data() + first * size, in.dtype(), static_cast<int>(samples),
               weights.data(), end - first, out.bytes() >= 16 << 20);
    });
  }
  const Defines defines{{"T", in.dtype()}, {"SAMPLES", samples}, {"BYTES", size}};
  queue.launch(queue.kernel("color/gray", "gray", defines), Grid::cover({ceil_div(pixels, 16 / size)}, {256}),
               {in, out, weights[0], weights[1], weights[2], pixels, in.aligned_to(16) && out.aligned_to(16)});
}

}  // namespace

void GrayOptions::describe(OptionList& list) {
  list.add("weights", weights, "Weights of red, green and blue").at_least(-1e4).at_most(1e4);
  list.add("keep_rgb", keep_rgb, "Keep the colour axis, with the gray value in red, green and blue");
  list.add("dtype", dtype, kResultTypeHelp);
}

StagePtr gray(StagePtr input, const GrayOptions& options) {
  check_options(options);
  const auto& [red, green, blue] = options.weights;
  const std::array weights{static_cast<float>(red), static_cast<float>(green), static_cast<float>(blue)};
  ColorMap map{.name = "gray", .drops_color = !options.keep_rgb, .nanoseconds_per_pixel = 0.3};
  map.run = [weights](Queue& queue, const Array& in, const Array& out) {
    if (out.shape(1) == 1) return weigh(queue, in, out, weights);
    const Array sums = queue.empty(in.dtype(), {in.shape(0), 1});
    weigh(queue, in, sums, weights);
    for (int64_t s = 0; s < in.shape(1); ++s) queue.copy(s < 3 ? sums : in.slice(1, s, s + 1), out.slice(1, s, s + 1));
  };
  const DType dtype = options.dtype.value_or(input->layout().dtype);
  if (dtype != input->layout().dtype) input = cast(std::move(input), DType::kF32);
  return cast(apply_color_map(std::move(input), std::move(map)), dtype);
}

Image gray(const Image& image, const GrayOptions& options, const Execution& execution) {
  return evaluate(gray(stage_of(image), options), execution);
}

}  // namespace voxelmill
