#pragma once
// Runs one source for a light step on every backend. For source files only.
//
// A .kernel file whose threads do not cooperate is included in the body of a struct derived from Pointwise, which makes
// its kernels member functions for the CPU. Such a kernel checks x against its own bound; y and z are always in range.

#include <algorithm>
#include <cmath>
#include <limits>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

#define VM_KERNEL [[gnu::always_inline]]
#define VM_FUNCTION [[gnu::always_inline]] static inline
#define VM_GLOBAL
#define VM_RESTRICT __restrict
#define VM_UNROLL _Pragma("GCC unroll 16")
#define VM_PI 3.14159265358979F
#define VM_INFINITY std::numeric_limits<float>::infinity()

/// Launches kernel `name` of the struct `Steps`. Then come the extent, {x}, {x, y} or {x, y, z}, and the arguments.
#define FOR_EACH_POINT(queue, Steps, name, ...) for_each_point<Steps, &Steps::name>(queue, #name, __VA_ARGS__)

namespace voxelmill {

/// The part of the dialect that such kernels may use.
struct Pointwise {
  // NOLINTBEGIN(readability-identifier-naming): the dialect's spellings
  using u8 = uint8_t;
  using u16 = uint16_t;
  using i64 = int64_t;
  struct float2 {
    float x, y;
  };
  struct float4 {
    float x, y, z, w;
  };
  // NOLINTEND(readability-identifier-naming)

  /// About how many points make one piece of work for a CPU thread.
  static constexpr int64_t kGrain = 16384;

  i64 vm_global_index() const { return point_x; }
  int vm_global_x() const { return static_cast<int>(point_x); }
  int vm_global_y() const { return point_y; }
  int vm_global_z() const { return point_z; }

  static float2 vm_float2(float x, float y) { return {x, y}; }
  static float4 vm_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
  static int min(int a, int b) { return std::min(a, b); }
  static int max(int a, int b) { return std::max(a, b); }
  static int vm_clamp(int value, int low, int high) { return min(max(value, low), high); }
  /// Unlike C's, these two ignore NaN in their first argument only, which keeps them to one instruction.
  static float fmin(float a, float b) { return a < b ? a : b; }
  static float fmax(float a, float b) { return a > b ? a : b; }
  static float vm_clampf(float value, float low, float high) { return fmin(fmax(value, low), high); }
  static float vm_lerp(float from, float to, float t) { return from + t * (to - from); }
  static float fabs(float value) { return std::abs(value); }
  static float floor(float value) { return std::floor(value); }
  static float ceil(float value) { return std::ceil(value); }
  static float sqrt(float value) { return std::sqrt(value); }
  static float log(float value) { return std::log(value); }
  static float sin(float value) { return std::sin(value); }
  static float cos(float value) { return std::cos(value); }
  static float atan2(float y, float x) { return std::atan2(y, x); }
  static bool vm_is_finite(float value) { return std::isfinite(value); }

  i64 point_x = 0;
  int point_y = 0;
  int point_z = 0;
};

struct PointExtent {
  int64_t x = 1, y = 1, z = 1;
};

namespace pointwise_detail {

struct AnyPointer {
  void* address;
  template <class T>
  operator T*() const {  // NOLINT(google-explicit-constructor)
    return static_cast<T*>(address);
  }
};

template <class T>
auto for_cpu(const T& value) {
  if constexpr (std::is_same_v<T, Array>) {
    return AnyPointer{value.data()};
  } else {
    return value;
  }
}

template <class T>
Argument for_gpu(const T& value) {
  if constexpr (std::is_same_v<T, Array> || std::is_arithmetic_v<T>) {
    return value;
  } else {
    return Bytes(value);
  }
}

}  // namespace pointwise_detail

/// Arrays are contiguous, and none is a null pointer. Structs are passed by value.
template <class Steps, auto kKernel, class... Values>
void for_each_point(Queue& queue, std::string_view name, PointExtent extent, const Values&... values) {
  if (!queue.on_cpu()) {
    return queue.launch(queue.kernel(Steps::kFile, name), Grid::cover({extent.x, extent.y, extent.z}, {128}),
                        {pointwise_detail::for_gpu(values)...});
  }
  constexpr int64_t kRun = 8192;
  const int64_t runs = ceil_div(extent.x, kRun);
  const auto visit = [&](int64_t piece, auto... arguments) {
    Steps steps;
    steps.point_y = static_cast<int>(piece / runs % extent.y);
    steps.point_z = static_cast<int>(piece / runs / extent.y);
    const int64_t first = piece % runs * kRun, end = std::min(first + kRun, extent.x);
    for (steps.point_x = first; steps.point_x < end; ++steps.point_x) (steps.*kKernel)(arguments...);
  };
  parallel_for(runs * extent.y * extent.z, Steps::kGrain / std::max<int64_t>(extent.x, 1),
               [&](int64_t from, int64_t to) {
                 for (int64_t piece = from; piece < to; ++piece) visit(piece, pointwise_detail::for_cpu(values)...);
               });
}

}  // namespace voxelmill
