#include "voxelmill/color/gray_simd.hpp"

#include <hwy/cache_control.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/color/gray_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// One full vector of T at a time: parted into planes by shuffles, then widened a vector of floats at a time.
template <int kSamples, class T>
HWY_INLINE void weigh_block(const T* in, T* out, Floats red, Floats green, Floats blue) {
  const hn::ScalableTag<T> tag;
  constexpr int kPixels = static_cast<int>(hn::MaxLanes(tag));
  hn::Vec<decltype(tag)> planes[4];
  if constexpr (kSamples == 3) {
    hn::LoadInterleaved3(tag, in, planes[0], planes[1], planes[2]);
  } else {
    hn::LoadInterleaved4(tag, in, planes[0], planes[1], planes[2], planes[3]);
  }
  HWY_ALIGN T parted[3][kPixels];
  for (int s = 0; s < 3; ++s) hn::Store(planes[s], tag, parted[s]);
  HWY_UNROLL(4)
  for (int i = 0; i < kPixels; i += kLanes) {
    const Floats partial = hn::MulAdd(load(parted[1] + i), green, hn::Mul(load(parted[0] + i), red));
    store(hn::MulAdd(load(parted[2] + i), blue, partial), out + i);
  }
}

/// Bytes need no parting: one shuffle a sample puts it straight into 32-bit lanes. Returns how many pixels were done.
template <int kSamples, bool kSaturates>
int64_t weigh_bytes(const uint8_t* in, uint8_t* out, Floats red, Floats green, Floats blue, int64_t count,
                    bool past_cache) {
  const bool streams = past_cache && reinterpret_cast<uintptr_t>(out) % sizeof(Floats) == 0;
  const hn::Repartition<uint8_t, FloatTag> bytes;
  constexpr int kBlocks = kLanes / 4;
  HWY_ALIGN int32_t words[kLanes], picks[kLanes], order[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    // Shuffles of bytes stay within 16, so each four pixels first move into a block of their own.
    words[lane] = lane / 4 * kSamples + lane % 4;
    picks[lane] = static_cast<int32_t>(0x80808000U + lane % 4 * kSamples);
    order[lane] = lane % kBlocks * 4 + lane / kBlocks;
  }
  const auto spread = hn::SetTableIndices(kInts, words), in_order = hn::SetTableIndices(kInts, order);
  const Ints first = hn::Load(kInts, picks), second = hn::Add(first, hn::Set(kInts, 1)),
             third = hn::Add(first, hn::Set(kInts, 2));
  // Four vectors of results become one of bytes: vector k fills byte k of each word, then each block is transposed.
  alignas(16) static constexpr uint8_t kTransposed[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  const auto weigh = [&](const uint8_t* from) HWY_ATTR {
    const Ints block = hn::TableLookupLanes(hn::BitCast(kInts, hn::LoadU(bytes, from)), spread);
    Floats sum = hn::Mul(hn::ConvertTo(kFloats, hn::TableLookupBytesOr0(block, first)), red);
    sum = hn::MulAdd(hn::ConvertTo(kFloats, hn::TableLookupBytesOr0(block, second)), green, sum);
    sum = hn::MulAdd(hn::ConvertTo(kFloats, hn::TableLookupBytesOr0(block, third)), blue, sum);
    if constexpr (kSaturates) sum = hn::Clamp(sum, splat(0), splat(255));
    // Adding 2^23 rounds, and leaves the second and third bytes zero.
    return hn::BitCast(kInts, hn::Add(sum, splat(0x1p23F)));
  };
  int64_t i = 0;
  for (; i + 5 * kLanes <= count; i += 4 * kLanes) {
    const uint8_t* from = in + i * kSamples;
    constexpr ptrdiff_t kStep = kLanes * kSamples;
    const Ints low = hn::Or(hn::And(weigh(from), hn::Set(kInts, 255)), hn::ShiftLeft<8>(weigh(from + kStep)));
    const Ints high = hn::Or(hn::ShiftLeft<16>(weigh(from + 2 * kStep)), hn::ShiftLeft<24>(weigh(from + 3 * kStep)));
    const auto blocks = hn::TableLookupBytes(hn::BitCast(bytes, hn::Or(low, high)), hn::LoadDup128(bytes, kTransposed));
    const auto result = hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(kInts, blocks), in_order));
    for (int line = 0; line < 4 * kStep; line += 64) __builtin_prefetch(from + line + 4096);
    if (streams) {
      hn::Stream(result, bytes, out + i);
    } else {
      hn::StoreU(result, bytes, out + i);
      __builtin_prefetch(out + i + 2048);
    }
  }
  if (streams) hwy::FlushStream();
  return i;
}

template <int kSamples, class T>
void weigh_run(const T* in, T* out, const float* weights, int64_t count, bool past_cache) {
  constexpr int kPixels = static_cast<int>(hn::MaxLanes(hn::ScalableTag<T>()));
  const Floats red = splat(weights[0]), green = splat(weights[1]), blue = splat(weights[2]);
  int64_t i = 0;
  if constexpr (sizeof(T) == 1) {
    const bool saturates =
        std::min({weights[0], weights[1], weights[2]}) < 0 || weights[0] + weights[1] + weights[2] > 1.001F;
    i = saturates ? weigh_bytes<kSamples, true>(in, out, red, green, blue, count, past_cache)
                  : weigh_bytes<kSamples, false>(in, out, red, green, blue, count, past_cache);
  }
  for (; i + kPixels <= count; i += kPixels) weigh_block<kSamples>(in + i * kSamples, out + i, red, green, blue);
  T last_in[kPixels * kSamples] = {}, last_out[kPixels];
  std::memcpy(last_in, in + i * kSamples, (count - i) * kSamples * sizeof(T));
  weigh_block<kSamples>(last_in, last_out, red, green, blue);
  std::memcpy(out + i, last_out, (count - i) * sizeof(T));
}

void gray_loop(const void* in, void* out, DType type, int samples, const float* weights, int64_t count,
               bool past_cache) {
  with_native_type(type, [&]<class T>(T) {
    (samples == 3 ? weigh_run<3, T> : weigh_run<4, T>)(static_cast<const T*>(in), static_cast<T*>(out), weights, count,
                                                       past_cache);
  });
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(gray_loop);

void gray_run(const void* in, void* out, DType type, int samples, const float* weights, int64_t count,
              bool past_cache) {
  HWY_DYNAMIC_DISPATCH(gray_loop)(in, out, type, samples, weights, count, past_cache);
}

}  // namespace voxelmill
#endif
