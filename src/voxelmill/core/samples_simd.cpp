#include <array>
#include <cstring>

#include "voxelmill/core/samples.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/core/samples_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T, int kSamples>
void move_run(bool splits, const std::byte* from, std::byte* to, int64_t count, int64_t plane_bytes) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t kSize = sizeof(T), kLanes = hn::MaxLanes(tag);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::Vec<decltype(tag)> v[kSamples];
    if (splits) {
      const auto* pixels = reinterpret_cast<const T*>(from) + i * kSamples;
      if constexpr (kSamples == 2) hn::LoadInterleaved2(tag, pixels, v[0], v[1]);
      if constexpr (kSamples == 3) hn::LoadInterleaved3(tag, pixels, v[0], v[1], v[2]);
      if constexpr (kSamples == 4) hn::LoadInterleaved4(tag, pixels, v[0], v[1], v[2], v[3]);
      HWY_UNROLL(4)
      for (int s = 0; s < kSamples; ++s) hn::StoreU(v[s], tag, reinterpret_cast<T*>(to + s * plane_bytes) + i);
    } else {
      HWY_UNROLL(4)
      for (int s = 0; s < kSamples; ++s) v[s] = hn::LoadU(tag, reinterpret_cast<const T*>(from + s * plane_bytes) + i);
      auto* pixels = reinterpret_cast<T*>(to) + i * kSamples;
      if constexpr (kSamples == 2) hn::StoreInterleaved2(v[0], v[1], tag, pixels);
      if constexpr (kSamples == 3) hn::StoreInterleaved3(v[0], v[1], v[2], tag, pixels);
      if constexpr (kSamples == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], tag, pixels);
    }
  }
  for (; i < count; ++i) {
    for (int s = 0; s < kSamples; ++s) {
      const int64_t in_pixels = (i * kSamples + s) * kSize, in_planes = s * plane_bytes + i * kSize;
      std::memcpy(to + (splits ? in_planes : in_pixels), from + (splits ? in_pixels : in_planes), kSize);
    }
  }
}

template <class T>
constexpr std::array kMovers{move_run<T, 2>, move_run<T, 3>, move_run<T, 4>};

void move_samples(bool splits, const void* from, void* to, const SampleRun& run) {
  const auto& movers = run.element_bytes == 1   ? kMovers<uint8_t>
                       : run.element_bytes == 2 ? kMovers<uint16_t>
                                                : kMovers<uint32_t>;
  movers[run.samples - 2](splits, static_cast<const std::byte*>(from), static_cast<std::byte*>(to), run.count,
                          run.plane_bytes);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(move_samples);

void split_samples(const void* pixels, void* planes, const SampleRun& run) {
  HWY_DYNAMIC_DISPATCH(move_samples)(true, pixels, planes, run);
}

void join_samples(const void* planes, void* pixels, const SampleRun& run) {
  HWY_DYNAMIC_DISPATCH(move_samples)(false, planes, pixels, run);
}

}  // namespace voxelmill
#endif
