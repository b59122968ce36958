// Each lane of a vector transforms a line of its own, so the passes need no shuffles.
#include "voxelmill/fft/fft_simd.hpp"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/fft/fft_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/transpose-inl.hpp"
#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

/// Floats for one element of a tile: the real parts of all lanes, then the imaginary parts.
constexpr int64_t kCell = 2 * int64_t{kLanes};

struct Complex {
  Floats re, im;
};

HWY_INLINE Complex operator+(Complex a, Complex b) { return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)}; }
HWY_INLINE Complex operator-(Complex a, Complex b) { return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)}; }
HWY_INLINE Complex operator*(float a, Complex b) { return {hn::Mul(splat(a), b.re), hn::Mul(splat(a), b.im)}; }
HWY_INLINE Complex operator*(Complex a, Complex b) {
  return {hn::NegMulAdd(a.im, b.im, hn::Mul(a.re, b.re)), hn::MulAdd(a.im, b.re, hn::Mul(a.re, b.im))};
}
HWY_INLINE Complex conjugate(Complex a) { return {a.re, hn::Neg(a.im)}; }
HWY_INLINE Complex times_minus_i(Complex a) { return {a.im, hn::Neg(a.re)}; }
HWY_INLINE Complex everywhere(const float* pair) { return {splat(pair[0]), splat(pair[1])}; }
HWY_INLINE Complex get(const float* cell) { return {load(cell), load(cell + kLanes)}; }
HWY_INLINE void put(Complex value, float* cell) {
  store(value.re, cell);
  store(value.im, cell + kLanes);
}

template <int kRadix>
HWY_INLINE void butterfly(Complex* v) {
  const Complex first = v[0];
  if constexpr (kRadix == 2) {
    v[0] = first + v[1], v[1] = first - v[1];
  } else if constexpr (kRadix == 3) {
    const Complex sum = v[1] + v[2], middle = first - 0.5F * sum, turn = times_minus_i(0.8660254038F * (v[1] - v[2]));
    v[0] = first + sum, v[1] = middle + turn, v[2] = middle - turn;
  } else if constexpr (kRadix == 4) {
    const Complex even = first + v[2], rest = first - v[2], odd = v[1] + v[3], turn = times_minus_i(v[1] - v[3]);
    v[0] = even + odd, v[1] = rest + turn, v[2] = even - odd, v[3] = rest - turn;
  } else {
    const Complex sum1 = v[1] + v[4], gap1 = v[1] - v[4], sum2 = v[2] + v[3], gap2 = v[2] - v[3];
    const Complex cos1 = first + 0.3090169944F * sum1 - 0.8090169944F * sum2;
    const Complex cos2 = first - 0.8090169944F * sum1 + 0.3090169944F * sum2;
    const Complex sin1 = times_minus_i(0.9510565163F * gap1 + 0.5877852523F * gap2);
    const Complex sin2 = times_minus_i(0.5877852523F * gap1 - 0.9510565163F * gap2);
    v[0] = first + sum1 + sum2, v[1] = cos1 + sin1, v[2] = cos2 + sin2, v[3] = cos2 - sin2, v[4] = cos1 - sin1;
  }
}

/// One pass over `count` cells. The inverse is the forward transform with real and imaginary parts swapped.
template <int kRadix, bool kInverse>
void pass(float* tile, int64_t count, int64_t span, const float* twiddles) {
  constexpr int64_t kReal = kInverse ? kLanes : 0, kImaginary = kLanes - kReal;
  for (int64_t block = 0; block < count; block += kRadix * span) {
    for (int64_t j = 0; j < span; ++j) {
      float* first = tile + (block + j) * kCell;
      Complex v[kRadix];
      HWY_UNROLL(5)
      for (int q = 0; q < kRadix; ++q) {
        v[q] = {load(first + q * span * kCell + kReal), load(first + q * span * kCell + kImaginary)};
        if (kInverse && q > 0 && j > 0) v[q] = v[q] * everywhere(twiddles + 2 * ((q - 1) * span + j));
      }
      butterfly<kRadix>(v);
      HWY_UNROLL(5)
      for (int q = 0; q < kRadix; ++q) {
        if (!kInverse && q > 0 && j > 0) v[q] = v[q] * everywhere(twiddles + 2 * ((q - 1) * span + j));
        store(v[q].re, first + q * span * kCell + kReal);
        store(v[q].im, first + q * span * kCell + kImaginary);
      }
    }
  }
}

/// The passes from number `index` on, over `count` cells in blocks of `block`. Large blocks go depth first, so that
/// most passes find their cells in the nearest cache.
template <bool kInverse>
void transform(const FftPlan& plan, float* tile, size_t index, int64_t block, int64_t count) {
  if (index == plan.radices.size()) return;
  const int radix = plan.radices[index];
  const int64_t span = block / radix, piece = count * kCell > 4096 ? span : count;
  const float* twiddles = plan.twiddles.data<float>() + 2 * (plan.length / 2 + 1 + plan.length - block);
  const auto run = std::array{pass<2, kInverse>, pass<3, kInverse>, pass<4, kInverse>, pass<5, kInverse>}[radix - 2];
  if (!kInverse) run(tile, count, span, twiddles);
  for (int64_t at = 0; at < count; at += piece) transform<kInverse>(plan, tile + at * kCell, index + 1, span, piece);
  if (kInverse) run(tile, count, span, twiddles);
}

void forward(const FftPlan& plan, float* tile) { transform<false>(plan, tile, 0, plan.length, plan.length); }
void inverse(const FftPlan& plan, float* tile) { transform<true>(plan, tile, 0, plan.length, plan.length); }

/// Rows of `width` floats into the lanes of `cells` cells. What they do not fill is zero.
void load_rows(const float* rows, int64_t pitch, int64_t width, int64_t count, float* tile, int64_t cells) {
  std::fill(tile + (count == kLanes ? width * kLanes : 0), tile + cells * kCell, 0.0F);
  transpose(rows, pitch, tile, kLanes, count, width);
}

void store_rows(const float* tile, float* rows, int64_t pitch, int64_t width, int64_t count) {
  // Four rows at a time: sixteen rows a power of two apart would evict each other from the cache.
  for (int64_t row = 0; row < count; row += 4) {
    transpose(tile + row, kLanes, rows + row * pitch, pitch, width, std::min<int64_t>(4, count - row));
  }
}

HWY_INLINE Complex load_pairs(const float* from, int64_t count) {
  const Floats low = load_some(from, 2 * count);
  const Floats high = 2 * count > kLanes ? load_some(from + kLanes, 2 * count - kLanes) : splat(0);
  return {hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low)};
}

HWY_INLINE void store_pairs(Complex value, float* to, int64_t count) {
  float padded[kCell];
  hn::StoreInterleaved2(value.re, value.im, kFloats, count == kLanes ? to : padded);
  if (count < kLanes) std::copy_n(padded, 2 * count, to);
}

/// Lines that lie side by side, `pitch` complex values from one element to the next.
void transform_columns(const FftPlan& plan, LineAction action, float* data, int64_t pitch, int64_t count, float* tile,
                       Gains gains) {
  constexpr int64_t kAhead = 12;
  const int* places = plan.places.data<int>();
  const float scale = 1.0F / static_cast<float>(plan.length);
  for (int64_t i = 0; i < plan.length; ++i) {
    // The processor does not follow strides of more than a page by itself.
    const float* later = data + 2 * std::min<int64_t>(i + kAhead, plan.length - 1) * pitch;
    for (int64_t at = 0; at <= 2 * count; at += 16) __builtin_prefetch(later + at);
    put(load_pairs(data + 2 * i * pitch, count), tile + (action == LineAction::kInverse ? places[i] : i) * kCell);
  }
  if (action != LineAction::kInverse) forward(plan, tile);
  for (int64_t k = 0; gains.values != nullptr && k < plan.length; ++k) {
    const float* later = gains.values + gains.parts * std::min<int64_t>(k + kAhead, plan.length - 1) * pitch;
    for (int64_t at = 0; at <= gains.parts * count; at += 16) __builtin_prefetch(later + at);
    const float* row = gains.values + gains.parts * k * pitch;
    const Complex gain = gains.parts == 2 ? load_pairs(row, count) : Complex{load_some(row, count), splat(0)};
    float* cell = tile + places[k] * kCell;
    put(get(cell) * (action == LineAction::kConjugateFilter ? conjugate(gain) : gain), cell);
  }
  if (action != LineAction::kForward) inverse(plan, tile);
  for (int64_t i = 0; i < plan.length; ++i) {
    const Complex value =
        action == LineAction::kForward ? get(tile + places[i] * kCell) : scale * get(tile + i * kCell);
    store_pairs(value, data + 2 * i * pitch, count);
  }
}

void transform_rows(const FftPlan& plan, LineAction action, float* data, int64_t count, float* tile) {
  const int64_t n = plan.length;
  const int* places = plan.places.data<int>();
  float* other = tile + n * kCell;
  load_rows(data, 2 * n, 2 * n, count, tile, n);
  if (action == LineAction::kForward) {
    forward(plan, tile);
    for (int64_t k = 0; k < n; ++k) put(get(tile + places[k] * kCell), other + k * kCell);
  } else {
    for (int64_t k = 0; k < n; ++k)
      put(1.0F / static_cast<float>(n) * get(tile + k * kCell), other + places[k] * kCell);
    inverse(plan, other);
  }
  store_rows(other, data, 2 * n, 2 * n, count);
}

/// As fft_split and fft_merge of butterfly.kernel.
HWY_INLINE void split(Complex& low, Complex& high, Complex root) {
  const Complex even = 0.5F * (low + conjugate(high)), odd = times_minus_i(0.5F * (low - conjugate(high))) * root;
  low = even + odd, high = conjugate(even - odd);
}

HWY_INLINE void merge(Complex& low, Complex& high, Complex root, bool ends, float scale) {
  if (ends) low.im = high.im = splat(0);
  const Complex even = 0.5F * scale * (low + conjugate(high));
  const Complex odd = times_minus_i(0.5F * scale * (conjugate(high) - low)) * conjugate(root);
  low = even + odd, high = conjugate(even - odd);
}

HWY_INLINE Complex filtered(Complex value, Gains gains, int64_t k) {
  return gains.parts == 1 ? gains.values[k] * value : value * everywhere(gains.values + 2 * k);
}

}  // namespace

void complex_lines_loop(const FftPlan& plan, LineAction action, float* data, int64_t inner, int64_t from, int64_t to,
                        Gains gains) {
  const Array tile = Array::empty(DType::kF32, {2, plan.length, kCell});
  const bool rows = inner == 1 && gains.values == nullptr;
  for (int64_t line = from, count = 0; line < to; line += count) {
    const int64_t column = line % inner;
    float* first = data + 2 * ((line - column) * plan.length + column);
    count = std::min({int64_t{kLanes}, to - line, rows ? int64_t{kLanes} : inner - column});
    if (rows) {
      transform_rows(plan, action, first, count, tile.data<float>());
    } else {
      transform_columns(plan, action, first, inner, count, tile.data<float>(),
                        {gains.values + gains.parts * column, gains.parts});
    }
  }
}

void real_rows_loop(const FftPlan& plan, LineAction action, const float* in, int64_t in_width, float* out,
                    int64_t out_width, int64_t count, Gains gains) {
  const int64_t n = plan.length;
  const int* places = plan.places.data<int>();
  const Array scratch = Array::empty(DType::kF32, {2 * n + 1, kCell});
  float *tile = scratch.data<float>(), *spectrum = tile + n * kCell;
  const bool from_real = action != LineAction::kInverse, to_real = action != LineAction::kForward;
  for (int64_t row = 0; row < count; row += kLanes) {
    const int64_t rows = std::min<int64_t>(kLanes, count - row);
    load_rows(in + row * in_width, in_width, std::min(in_width, 2 * n + 2), rows, from_real ? tile : spectrum,
              from_real ? n : n + 1);
    if (from_real) forward(plan, tile);
    for (int64_t k = 0; k <= n / 2; ++k) {
      float *low_cell = tile + places[k] * kCell, *high_cell = tile + places[k == 0 ? 0 : n - k] * kCell;
      Complex low = get(from_real ? low_cell : spectrum + k * kCell);
      Complex high = get(from_real ? high_cell : spectrum + (n - k) * kCell);
      const Complex root = everywhere(plan.twiddles.data<float>() + 2 * k);
      if (from_real) split(low, high, root);
      if (from_real && to_real) low = filtered(low, gains, k), high = filtered(high, gains, n - k);
      if (to_real) merge(low, high, root, k == 0, 1.0F / static_cast<float>(n));
      put(high, to_real ? high_cell : spectrum + (n - k) * kCell);
      put(low, to_real ? low_cell : spectrum + k * kCell);
    }
    if (to_real) inverse(plan, tile);
    store_rows(to_real ? tile : spectrum, out + row * out_width, out_width, std::min(out_width, 2 * n + 2), rows);
  }
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(complex_lines_loop);
HWY_EXPORT(real_rows_loop);

void transform_complex_lines(const FftPlan& plan, LineAction action, float* data, int64_t inner, int64_t from,
                             int64_t to, Gains gains) {
  HWY_DYNAMIC_DISPATCH(complex_lines_loop)(plan, action, data, inner, from, to, gains);
}

void transform_real_rows(const FftPlan& plan, LineAction action, const float* in, int64_t in_width, float* out,
                         int64_t out_width, int64_t count, Gains gains) {
  HWY_DYNAMIC_DISPATCH(real_rows_loop)(plan, action, in, in_width, out, out_width, count, gains);
}

}  // namespace voxelmill
#endif
