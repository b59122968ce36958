#include "voxelmill/features/sift.hpp"

#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/features/scale_space.hpp"
#include "voxelmill/features/value_range.hpp"
#include "voxelmill/filter/window/gaussian.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kUpsampledUpTo = int64_t{1} << 20;
constexpr int kSearchTile = 30;  // As in sift_detect.kernel.

}  // namespace

void SiftOptions::describe(OptionList& list) {
  list.add("upsample", upsample, "Double the frame first, for more and finer keypoints; by default up to a megapixel");
  list.add("max_keypoints", max_keypoints, "Keep only this many, the strongest").at_least(1);
  list.add("scales", scales, "Scales in an octave").at_least(2).at_most(5);
  list.add("sigma", sigma, "The blur of each octave's first scale, in its pixels").at_least(1).at_most(3);
  list.add("contrast", contrast, "The weakest response kept, times the scales, on a range of 0 to 1").at_least(0.001);
  list.add("edge_ratio", edge_ratio, "The largest ratio of curvatures kept").at_least(1).at_most(1e6);
  list.add("value_range", value_range, "The values that stand for 0 and 1").length({2});
  list.add("mask", mask, "Keypoints are kept only where this is not 0");
}

ScaleSpace::ScaleSpace(const Array& frame, const SiftOptions& options)
    : scales(options.scales),
      upsampled(options.upsample.value_or(frame.count() <= kUpsampledUpTo)),
      threshold(static_cast<float>(options.contrast / options.scales)),
      edge_limit(static_cast<float>(std::pow(options.edge_ratio + 1, 2) / options.edge_ratio)),
      most_keypoints(options.max_keypoints.value_or(INT32_MAX)) {
  const int zoom = upsampled ? 2 : 1;
  require(frame.count() * zoom * zoom < int64_t{1} << 30 && frame.shape(0) * zoom < 1 << 17,
          "sift takes frames of under 2^30 pixels and 2^17 rows, after upsampling, not {}; bin the frame first",
          to_text(frame.shape()));
  first_blur = gaussian_weights(std::sqrt(options.sigma * options.sigma - 0.25 * zoom * zoom));
  octaves.sigma = static_cast<float>(options.sigma);
  // Upsampled pixels lie a quarter of a pixel to either side of the frame's.
  octaves.spacing = upsampled ? 0.5F : 1.0F;
  octaves.origin = upsampled ? -0.25F : 0.0F;
  int64_t height = frame.shape(0) * zoom, width = frame.shape(1) * zoom;
  for (int& o = octaves.count; o < Octaves::kMost && std::min(height, width) > 2 * kSiftBorder + 2; ++o) {
    octaves.offset[o] = floats;
    octaves.height[o] = static_cast<int>(height);
    octaves.width[o] = static_cast<int>(width);
    octaves.first_tile[o] = tiles;
    floats += round_up((scales + 3) * height * width, 16);
    tiles += static_cast<int>(ceil_div(height - 2 * kSiftBorder, kSearchTile) *
                              ceil_div(width - 2 * kSiftBorder, kSearchTile));
    height = (height + 1) / 2;
    width = (width + 1) / 2;
  }
}

double ScaleSpace::level_sigma(int level) const {
  return octaves.sigma * std::exp2(static_cast<double>(level) / scales);
}

Array ScaleSpace::level(const Array& pyramid, int octave, int index) const {
  const int64_t height = octaves.height[octave], width = octaves.width[octave];
  const int64_t first = octaves.offset[octave] + index * height * width;
  return pyramid.slice(0, first, first + height * width).reshape({1, height, width});
}

Keypoints sift(Queue& queue, const Array& frame, const SiftOptions& options) {
  check_options(options);
  std::vector<float> given(options.value_range.begin(), options.value_range.end());
  require(given.empty() || given[0] < given[1], "value_range must rise from its first value to its second");
  const Array mask = frame_mask(queue, options.mask.data, frame.shape());
  const ScaleSpace space(frame, options);
  if (space.octaves.count == 0) return {queue.empty(DType::kU8, {0, sizeof(Keypoint)})};
  if (given.empty() && frame.dtype() == DType::kU8) given = {0, 255};
  const Array range = given.empty() ? robust_range(queue, frame) : queue.upload(given);
  const TimedStage timed(queue, "sift");
  return (queue.on_cpu() ? sift_on_cpu : sift_on_gpu)(queue, frame, range, mask, space);
}

Keypoints sift(const LazyImage& image, const SiftOptions& options, const Execution& execution) {
  const Job job(execution);
  const StagePtr stage = single_frame(image, "image");
  Queue& queue = queue_for_frames(*stage, 6e-8, execution);
  return {returned_to(stage->origin().holder(), queue,
                      sift(queue, fetch_frame(queue, *stage, execution), options).records, execution)};
}

}  // namespace voxelmill
