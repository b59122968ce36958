#include "voxelmill/pixel/wide_arithmetic.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

using Whole = __int128;

/// The elements of an array as Numbers, from one of them on, and round and round. None gives zeros.
template <class Number>
class Cycle {
 public:
  Cycle(const Array& array, int64_t first)
      : data_(array.data()),
        period_(array ? array.count() : 0),
        at_(period_ > 0 ? first % period_ : 0),
        is_signed_(array.dtype() == DType::kI64) {}

  Number next() {
    if (period_ == 0) return 0;
    const int64_t index = std::exchange(at_, at_ + 1 == period_ ? 0 : at_ + 1);
    if constexpr (std::is_same_v<Number, double>) {
      return reinterpret_cast<const double*>(data_)[index];
    } else {
      const uint64_t bits = reinterpret_cast<const uint64_t*>(data_)[index];
      return is_signed_ ? Whole{static_cast<int64_t>(bits)} : Whole{bits};
    }
  }

 private:
  const std::byte* data_;
  int64_t period_, at_;
  bool is_signed_;
};

template <class Number>
Number wide_formula(const Combination& how, Number a, Number b, Number c) {
  if (how.formula == Formula::kThreshold) return a > b ? c : 0;
  if (how.formula == Formula::kLinear) {
    if constexpr (std::is_same_v<Number, double>) {
      return how.q == 0 ? how.p * a : how.p == 0 ? how.q * b : how.p * a + how.q * b;
    } else {
      return (how.p < 0 ? -a : a) + (how.q < 0 ? -b : b);
    }
  }
  if constexpr (std::is_same_v<Number, double>) {
    if (std::isnan(a)) return a;
  }
  return (how.formula == Formula::kMinimum ? a < b : a > b) ? a : b;
}

/// Returns whether a result was saturated.
template <class Number>
bool combine_wide_on_cpu(const Combination& how, const Array& a, const Array& b, const Array& c, const Array& out) {
  std::atomic<bool> saturated = false;
  const bool is_signed = out.dtype() == DType::kI64;
  const Whole low = is_signed ? INT64_MIN : 0, high = is_signed ? Whole{INT64_MAX} : Whole{UINT64_MAX};
  parallel_for(a.count(), 1 << 16, [&](int64_t first, int64_t end) {
    Cycle<Number> values(a, first), seconds(b, first), thirds(c, first);
    for (int64_t i = first; i < end; ++i) {
      const Number value = values.next(), combined = wide_formula(how, value, seconds.next(), thirds.next());
      const Number result = how.keeps_alpha && i % 4 == 3 ? value : combined;
      if constexpr (std::is_same_v<Number, double>) {
        out.data<double>()[i] = result;
      } else {
        if (result < low || result > high) saturated = true;
        out.data<uint64_t>()[i] = static_cast<uint64_t>(std::clamp(result, low, high));
      }
    }
  });
  return saturated;
}

bool combine_wide_on_gpu(Queue& queue, const Combination& how, const Array& a, const Array& b, const Array& c,
                         const Array& out) {
  require_support(queue, out.dtype());
  const bool whole = is_integer(out.dtype());
  const Array saturated = how.must_fit ? queue.zeros(DType::kI32, {1}) : Array();
  const Defines defines{{"A", a.dtype()},     {"B", b.dtype()}, {"C", (c ? c : b).dtype()},
                        {"OUT", out.dtype()}, {"WHOLE", whole}, {"FACTOR", whole ? DType::kF32 : DType::kF64}};
  queue.launch(queue.kernel("pixel/wide_arithmetic", "combine_wide", defines), Grid::cover({a.count()}, {256}),
               {a, b, b.count(), c, c ? c.count() : 0, out, a.count(), static_cast<int>(how.formula), how.p, how.q,
                how.keeps_alpha, saturated});
  return saturated && queue.download<int>(saturated)[0] != 0;
}

}  // namespace

void combine_wide(Queue& queue, const Combination& how, const Array& a, const Array& b, const Array& c,
                  const Array& out) {
  const auto on_cpu = is_integer(out.dtype()) ? combine_wide_on_cpu<Whole> : combine_wide_on_cpu<double>;
  const bool saturated = queue.on_cpu() ? on_cpu(how, a, b, c, out) : combine_wide_on_gpu(queue, how, a, b, c, out);
  require(!saturated || !how.must_fit, "a result does not fit {}; pass dtype float64, or dtype {} to saturate it",
          name_of(out.dtype()), name_of(out.dtype()));
}

}  // namespace voxelmill
