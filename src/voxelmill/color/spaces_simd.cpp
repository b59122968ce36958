#include "voxelmill/color/spaces_simd.hpp"

#include <bit>
#include <cfloat>

#include "voxelmill/device/cpu/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/color/spaces_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// The samples of kLanes pixels.
using Pixels = Floats[4];

// Highway's Min and Max treat NaN differently on each architecture. These keep a NaN in `a`.
HWY_INLINE Floats smaller(Floats a, Floats b) { return hn::IfThenElse(hn::Lt(b, a), b, a); }
HWY_INLINE Floats larger(Floats a, Floats b) { return hn::IfThenElse(hn::Gt(b, a), b, a); }
HWY_INLINE Floats within_unit(Floats x) { return smaller(larger(x, splat(0)), splat(1)); }
HWY_INLINE Floats cubed(Floats x) { return x * x * x; }

HWY_INLINE Floats mixed(const Floats (&v)[3], float first, float second, float third) {
  return hn::MulAdd(v[2], splat(third), hn::MulAdd(v[1], splat(second), v[0] * splat(first)));
}

/// x^(-1 / kDegree), to within a few roundings, for x from 1e-3 up. It is not 0 at infinity, so that a power of x
/// formed from it is infinite. Dividing the float's bits gives a guess within 4%, and each Newton step doubles its
/// digits.
template <int kDegree>
HWY_INLINE Floats inverse_root(Floats x) {
  constexpr float kShare = 1.0F / kDegree, kBitsOfOne = std::bit_cast<int32_t>(1.0F), kCentring = -0.05F * 0x1p23F;
  x = hn::Clamp(x, splat(1e-3F), splat(FLT_MAX));
  const Floats bits = hn::ConvertTo(kFloats, hn::BitCast(kInts, x));
  const Floats guess = hn::NegMulAdd(bits, splat(kShare), splat((kBitsOfOne + kCentring) * (1 + kShare)));
  Floats root = hn::BitCast(kFloats, hn::NearestInt(guess));
  HWY_UNROLL(3)
  for (int step = 0; step < 3; ++step) {
    const Floats square = root * root, rest = kDegree == 3 ? square : square * square;
    root = hn::MulAdd(root * splat(kShare), hn::NegMulAdd(x * root, rest, splat(1)), root);
  }
  return root;
}

HWY_INLINE Floats cube_root(Floats x) {
  const Floats root = inverse_root<3>(x);
  return x * root * root;
}

HWY_INLINE void rgb_into_hsv(Pixels& v) {
  const Floats r = v[0], g = v[1], b = v[2];
  const Floats top = hn::IfThenElse(hn::Or(hn::IsNaN(g), hn::IsNaN(b)), g + b, larger(r, larger(g, b)));
  const Floats spread = top - smaller(r, smaller(g, b));
  const auto is_gray = hn::Eq(spread, splat(0)), is_red = hn::Eq(top, r), is_green = hn::Eq(top, g);
  const Floats turn = hn::IfThenElse(is_red, g - b, hn::IfThenElse(is_green, b - r, r - g)) / spread;
  const Floats sixths = hn::IfThenZeroElse(is_red, hn::IfThenElse(is_green, splat(2), splat(4))) + turn;
  v[0] = hn::IfThenZeroElse(is_gray, hn::IfThenElse(hn::Lt(sixths, splat(0)), sixths + splat(6), sixths) / splat(6));
  v[1] = hn::IfThenZeroElse(is_gray, spread / top);
  v[2] = top;
}

HWY_INLINE void hsv_into_rgb(Pixels& v) {
  const Floats sixths = splat(6) * (v[0] - hn::Floor(v[0])), value = v[2], chroma = value * v[1];
  HWY_UNROLL(3)
  for (int i = 0; i < 3; ++i) {
    const Floats apart = hn::Abs(sixths - splat(2.0F * static_cast<float>(i)));
    v[i] = value - chroma * within_unit(smaller(apart, splat(6) - apart) - splat(1));
  }
}

HWY_INLINE void rgb_into_lab(Pixels& v) {
  Floats light[3];
  HWY_UNROLL(3)
  for (int i = 0; i < 3; ++i) {
    // x^2.4 is the cube of x · x^-0.2.
    const Floats x = hn::MulAdd(v[i], splat(1 / 1.055F), splat(0.055F / 1.055F));
    light[i] = hn::IfThenElse(hn::Gt(v[i], splat(0.04045F)), cubed(x * inverse_root<5>(x)), v[i] * splat(1 / 12.92F));
  }
  Floats f[3] = {mixed(light, 0.412453 / 0.95047, 0.357580 / 0.95047, 0.180423 / 0.95047),
                 mixed(light, 0.212671, 0.715160, 0.072169),
                 mixed(light, 0.019334 / 1.08883, 0.119193 / 1.08883, 0.950227 / 1.08883)};
  HWY_UNROLL(3)
  for (Floats& x : f) {
    // Less 4/29 throughout, so that black is exactly 0.
    x = hn::IfThenElse(hn::Gt(x, splat(216.0F / 24389)), cube_root(x) - splat(4.0F / 29), x * splat(841.0F / 108));
  }
  v[0] = splat(116) * f[1];
  v[1] = splat(500) * (f[0] - f[1]);
  v[2] = splat(200) * (f[1] - f[2]);
}

HWY_INLINE void lab_into_rgb(Pixels& v) {
  const Floats middle = v[0] * splat(1.0F / 116);
  Floats f[3] = {hn::MulAdd(v[1], splat(1.0F / 500), middle), middle, hn::NegMulAdd(v[2], splat(1.0F / 200), middle)};
  HWY_UNROLL(3)
  for (Floats& x : f)
    x = hn::IfThenElse(hn::Gt(x, splat(2.0F / 29)), cubed(x + splat(4.0F / 29)), x * splat(108.0F / 841));
  v[0] = mixed(f, 3.2404813 * 0.95047, -1.5371515, -0.4985363 * 1.08883);
  v[1] = mixed(f, -0.9692549 * 0.95047, 1.8759900, 0.0415559 * 1.08883);
  v[2] = mixed(f, 0.0556466 * 0.95047, -0.2040413, 1.0573111 * 1.08883);
  HWY_UNROLL(3)
  for (int i = 0; i < 3; ++i) {
    // x^(1 / 2.4) is x^(1/3) · x^(1/12).
    const Floats third = cube_root(v[i]), power = third * hn::Sqrt(hn::Sqrt(third));
    v[i] = within_unit(hn::IfThenElse(hn::Gt(v[i], splat(0.0031308F)), hn::MulSub(power, splat(1.055F), splat(0.055F)),
                                      v[i] * splat(12.92F)));
  }
}

/// Calls `visit(index, pixels)` for every kLanes pixels. Lanes past the array's end hold anything.
template <int kSamples, class Visit>
HWY_INLINE void for_each_vector(const Array& in, const Visit& visit) {
  constexpr int64_t kBlock = 128;
  HWY_ALIGN float values[kBlock * kSamples] = {};
  const int64_t total = in.shape(0), pixel_bytes = kSamples * size_of(in.dtype());
  for (int64_t first = 0; first < total; first += kBlock) {
    const int64_t count = std::min(kBlock, total - first);
    load_row(in.data() + first * pixel_bytes, in.dtype(), values, count * kSamples);
    for (int64_t i = 0; i < count; i += kLanes) {
      Pixels v;
      if constexpr (kSamples == 3) {
        hn::LoadInterleaved3(kFloats, values + i * kSamples, v[0], v[1], v[2]);
      } else {
        hn::LoadInterleaved4(kFloats, values + i * kSamples, v[0], v[1], v[2], v[3]);
      }
      visit(first + i, v);
    }
  }
}

template <int kSamples>
void convert_pixels(Conversion conversion, float top, const Array& in, const Array& out) {
  const int64_t total = in.shape(0);
  auto* const results = out.data<float>();
  for_each_vector<kSamples>(in, [&](int64_t index, Pixels& v) HWY_ATTR {
    HWY_UNROLL(4)
    for (int s = 0; s < kSamples; ++s) {
      if (top != 1 && (s == 3 || conversion != Conversion::kLabToRgb)) v[s] = v[s] / splat(top);
    }
    if (conversion == Conversion::kRgbToHsv) rgb_into_hsv(v);
    if (conversion == Conversion::kHsvToRgb) hsv_into_rgb(v);
    if (conversion == Conversion::kRgbToLab) rgb_into_lab(v);
    if (conversion == Conversion::kLabToRgb) lab_into_rgb(v);
    float last[kLanes * kSamples];
    float* const to = index + kLanes <= total ? results + index * kSamples : last;
    if constexpr (kSamples == 3) {
      hn::StoreInterleaved3(v[0], v[1], v[2], kFloats, to);
    } else {
      hn::StoreInterleaved4(v[0], v[1], v[2], v[3], kFloats, to);
    }
    if (to == last) std::memcpy(results + index * kSamples, last, (total - index) * kSamples * sizeof(float));
  });
}

template <int kSamples>
void mask_pixels(const float* low, const float* high, const Array& in, const Array& out) {
  const int64_t total = in.shape(0);
  auto* const results = out.data<uint8_t>();
  for_each_vector<kSamples>(in, [&](int64_t index, Pixels& v) HWY_ATTR {
    Floats result = splat(255);
    HWY_UNROLL(3)
    for (int s = 0; s < 3; ++s) {
      const auto above = hn::Ge(v[s], splat(low[s])), below = hn::Le(v[s], splat(high[s]));
      result = hn::IfThenElseZero(low[s] <= high[s] ? hn::And(above, below) : hn::Or(above, below), result);
    }
    store_some(result, results + index, total - index);
  });
}

void convert_colors_loop(Conversion conversion, float top, const Array& in, const Array& out) {
  (in.shape(1) == 3 ? convert_pixels<3> : convert_pixels<4>)(conversion, top, in, out);
}

void mask_colors_loop(const float* low, const float* high, const Array& in, const Array& out) {
  (in.shape(1) == 3 ? mask_pixels<3> : mask_pixels<4>)(low, high, in, out);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(convert_colors_loop);
HWY_EXPORT(mask_colors_loop);

void convert_colors(Conversion conversion, float top, const Array& in, const Array& out) {
  HWY_DYNAMIC_DISPATCH(convert_colors_loop)(conversion, top, in, out);
}

void mask_colors(const std::array<float, 4>& low, const std::array<float, 4>& high, const Array& in, const Array& out) {
  HWY_DYNAMIC_DISPATCH(mask_colors_loop)(low.data(), high.data(), in, out);
}

}  // namespace voxelmill
#endif
