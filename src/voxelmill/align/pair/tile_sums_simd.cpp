#include <algorithm>

#include "voxelmill/align/pair/tile_sums.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/align/pair/tile_sums_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// `box` lies a pixel inside the images.
void sum_tile(const float* reference, const float* moving, int64_t width, const Box& box, const Brightness& brightness,
              float* out) {
  const auto gain = static_cast<float>(brightness.gain), offset = static_cast<float>(brightness.offset);
  const Floats at_zero = splat(static_cast<float>(brightness.noise_at_zero)),
               slope = splat(static_cast<float>(brightness.noise_slope));
  Floats sums[16];
  for (Floats& sum : sums) sum = splat(0);
  const Floats half = splat(0.5F), half_gain = splat(gain / 2);
  for (int64_t y = box.start[0]; y < box.end(0); ++y) {
    for (int64_t x = box.start[1]; x < box.end(1); x += kLanes) {
      const float *r = reference + y * width + x, *m = moving + y * width + x;
      const int64_t room = width - 1 - x;
      Floats rx = hn::Mul(hn::Sub(load_some(r + 1, room), load_some(r - 1, room)), half);
      Floats ry = hn::Mul(hn::Sub(load_some(r + width, room), load_some(r - width, room)), half);
      Floats mx = hn::Mul(hn::Sub(load_some(m + 1, room), load_some(m - 1, room)), half_gain);
      Floats my = hn::Mul(hn::Sub(load_some(m + width, room), load_some(m - width, room)), half_gain);
      Floats e = hn::Sub(hn::MulAdd(load_some(m, room), splat(gain), splat(offset)), load_some(r, room));
      const auto known = hn::And(hn::FirstN(kFloats, box.end(1) - x),
                                 hn::IsFinite(hn::Add(hn::Add(hn::Add(rx, ry), hn::Add(mx, my)), e)));
      const Floats s = hn::IfThenElseZero(known, hn::MulAdd(e, half, load_some(r, room)));
      rx = hn::IfThenElseZero(known, rx);
      ry = hn::IfThenElseZero(known, ry);
      mx = hn::IfThenElseZero(known, mx);
      my = hn::IfThenElseZero(known, my);
      e = hn::IfThenElseZero(known, e);
      const Floats gx = hn::Mul(hn::Add(rx, mx), half), gy = hn::Mul(hn::Add(ry, my), half), dx = hn::Sub(mx, rx),
                   dy = hn::Sub(my, ry);
      const Floats terms[16] = {hn::IfThenElseZero(known, splat(1)),
                                gx,
                                gy,
                                e,
                                s,
                                hn::Mul(gx, e),
                                hn::Mul(gy, e),
                                hn::Mul(gx, s),
                                hn::Mul(gy, s),
                                hn::Mul(s, s),
                                hn::Mul(s, e),
                                hn::Mul(e, e),
                                hn::Mul(rx, mx),
                                hn::Mul(hn::MulAdd(rx, my, hn::Mul(ry, mx)), half),
                                hn::Mul(ry, my),
                                hn::MulAdd(dx, dx, hn::Mul(dy, dy))};
      const Floats weight = hn::Div(splat(1), hn::Clamp(hn::MulAdd(slope, s, at_zero), splat(0.15F), splat(4)));
      HWY_UNROLL(16)
      for (int k = 0; k < 16; ++k) sums[k] = hn::MulAdd(terms[k], weight, sums[k]);
    }
  }
  for (int k = 0; k < 16; ++k) out[k] = sum_lanes(sums[k]);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(sum_tile);

std::vector<TileSums> sum_tiles(Queue& queue, const Array& reference, const Array& moving, const Brightness& brightness,
                                int side) {
  const int64_t height = reference.shape(0), width = reference.shape(1);
  const int64_t across = ceil_div(width - 2, side), down = ceil_div(height - 2, side);
  std::vector<TileSums> tiles(across * down);
  auto* numbers = reinterpret_cast<float*>(tiles.data());
  if (!queue.on_cpu()) {
    const Array sums = queue.empty(DType::kF32, {down, across, 16});
    queue.launch(queue.kernel("align/pair/tile_sums", "sum_tiles"), Grid::of_groups({across, down}, {128}),
                 {reference, moving, height, width, brightness.gain, brightness.offset, brightness.noise_at_zero,
                  brightness.noise_slope, side, sums});
    queue.copy(sums, Array::borrow(numbers, sums.shape()));
    return tiles;
  }
  parallel_for(across * down, ceil_div(1 << 15, side * side), [&](int64_t first, int64_t end) {
    Box box = Box::whole({0, 0});
    for (int64_t tile = first; tile < end; ++tile) {
      box.set_range(0, 1 + tile / across * side, 1 + (tile / across + 1) * side, height - 1);
      box.set_range(1, 1 + tile % across * side, 1 + (tile % across + 1) * side, width - 1);
      HWY_DYNAMIC_DISPATCH(sum_tile)
      (reference.data<float>(), moving.data<float>(), width, box, brightness, numbers + 16 * tile);
    }
  });
  return tiles;
}

}  // namespace voxelmill
#endif
