#include "voxelmill/filter/bilateral/bilateral_simd.hpp"

#include <algorithm>

#include "voxelmill/core/job.hpp"
#include "voxelmill/core/samples.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/stream/rounding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/filter/bilateral/bilateral_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"
#include "voxelmill/filter/bilateral/falloff-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Each argument holds kSamples planes `pitch` apart; `sums` has one more, for the weights.
template <int kSamples>
void weigh_row(const float* centres, const float* others, float* sums, const BilateralWindow& window, int row_distance,
               int64_t pitch, int64_t width) {
  [[maybe_unused]] const FlushToZero flush;
  // Differences are halved, so that each is finite.
  const Floats half = splat(0.5F), scale = splat(-4 * window.range_scale * window.range_scale);
  for (int64_t x = 0; x < width; x += kLanes) {
    Floats totals[kSamples + 1];
    for (int s = 0; s <= kSamples; ++s) totals[s] = load(sums + s * pitch + x);
    for (int dx = -window.radius; dx <= window.radius; ++dx) {
      Floats differences[kSamples], squared = splat(0);
      HWY_UNROLL(4)
      for (int s = 0; s < kSamples; ++s) {
        differences[s] =
            hn::MulSub(load(others + s * pitch + x + dx), half, hn::Mul(load(centres + s * pitch + x), half));
        squared = hn::MulAdd(differences[s], differences[s], squared);
      }
      Floats weight[] = {hn::MulAdd(squared, scale, splat(window.space_exponent(row_distance + dx * dx)))};
      fall_off(weight);
      HWY_UNROLL(4)
      for (int s = 0; s < kSamples; ++s) totals[s] = hn::MulAdd(weight[0], differences[s], totals[s]);
      totals[kSamples] = hn::Add(totals[kSamples], weight[0]);
    }
    for (int s = 0; s <= kSamples; ++s) store(totals[s], sums + s * pitch + x);
  }
}

void bilateral_row_loop(const Array& in, const Array& out, const BilateralWindow& window, int64_t row) {
  const int64_t depth = in.shape(1), height = in.shape(2), width = in.shape(3), samples = in.shape(4);
  const int64_t y = row % height, z = row / height % depth, row_bytes = width * samples * size_of(in.dtype());
  const int radius = window.radius;
  const int64_t pitch = round_up(width, kLanes) + 2 * radius;
  const Array scratch = Array::zeros(DType::kF32, {4 * samples + 1, pitch});
  float *line = scratch.data<float>(), *centres = line + samples * pitch, *others = centres + samples * pitch;
  float* sums = others + samples * pitch;
  const SampleRun run{sizeof(float), static_cast<int>(samples), width, pitch * int64_t{sizeof(float)}};
  const auto load_planes = [&](int64_t index, float* planes) {
    load_row(in.data() + index * row_bytes, in.dtype(), samples == 1 ? planes + radius : line, width * samples);
    if (samples > 1) split_samples(line, planes + radius, run);
    for (float* plane = planes; plane < planes + samples * pitch; plane += pitch) {
      std::fill_n(plane, radius, plane[radius]);
      std::fill(plane + radius + width, plane + pitch, plane[radius + width - 1]);
    }
  };
  const auto weigh = samples == 1   ? weigh_row<1>
                     : samples == 2 ? weigh_row<2>
                     : samples == 3 ? weigh_row<3>
                                    : weigh_row<4>;
  load_planes(row, centres);
  for (int dz = -window.radius_z; dz <= window.radius_z; ++dz) {
    check_cancelled();
    for (int dy = -radius; dy <= radius; ++dy) {
      load_planes(row + (std::clamp<int64_t>(z + dz, 0, depth - 1) - z) * height +
                      std::clamp<int64_t>(y + dy, 0, height - 1) - y,
                  others);
      weigh(centres + radius, others + radius, sums, window, dz * dz + dy * dy, pitch, width);
    }
  }
  for (int64_t s = 0; s < samples; ++s) {
    for (int64_t x = 0; x < width; x += kLanes) {
      const Floats change = hn::Div(load(sums + s * pitch + x), load(sums + samples * pitch + x));
      store(hn::MulAdd(change, splat(2), load(centres + s * pitch + radius + x)), sums + s * pitch + x);
    }
  }
  if (samples > 1) join_samples(sums, line, run);
  store_averages(samples == 1 ? sums : line, out.data() + row * row_bytes, out.dtype(), width * samples,
                 window.place + row * width * samples);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(bilateral_row_loop);

void bilateral_row(const Array& in, const Array& out, const BilateralWindow& window, int64_t row) {
  HWY_DYNAMIC_DISPATCH(bilateral_row_loop)(in, out, window, row);
}

}  // namespace voxelmill
#endif
