// Values become 64-bit keys in the same order. One pass finds their span, and each further one 16 bits of every rank.
#include "voxelmill/pixel/wide_statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

constexpr uint64_t kTopBit = uint64_t{1} << 63;
constexpr int kDigitBits = 16;
constexpr size_t kDigits = size_t{1} << kDigitBits;

template <class T>
uint64_t wide_key(T value) {
  if constexpr (std::is_same_v<T, double>) {
    const auto bits = std::bit_cast<uint64_t>(value);
    return (bits & kTopBit) != 0 ? ~bits : bits | kTopBit;
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kTopBit : 0);
  }
}

template <class T>
T wide_value(uint64_t key) {
  if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>((key & kTopBit) != 0 ? key ^ kTopBit : ~key);
  } else {
    return static_cast<T>(key ^ (std::is_signed_v<T> ? kTopBit : 0));
  }
}

template <class T>
class WideCounter {
 public:
  WideCounter(StagePtr input, const Execution& execution)
      : input_(std::move(input)), execution_(execution), invalid_(input_->layout().invalid_value.value_or(NAN)) {}

  Statistics measure(const std::vector<double>& percentiles) {
    find_span();
    if (count_ == 0) return {0, NAN, NAN, NAN, std::vector<double>(percentiles.size(), NAN)};
    Statistics result{count_, number_of(lowest_), number_of(highest_), static_cast<double>(sum_ / count_), {}};
    if constexpr (std::is_integral_v<T>) {
      if (std::in_range<int64_t>(wide_value<T>(highest_)))
        result.whole_range = {wide_value<T>(lowest_), wide_value<T>(highest_)};
    }
    std::vector<double> positions;
    std::vector<int64_t> ranks;
    for (const double percentile : percentiles) {
      const double position = positions.emplace_back(percentile / 100 * static_cast<double>(count_ - 1));
      ranks.insert(ranks.end(),
                   {static_cast<int64_t>(std::floor(position)), static_cast<int64_t>(std::ceil(position))});
    }
    const std::vector<uint64_t> offsets = offsets_at(ranks);
    for (size_t i = 0; i < positions.size(); ++i) {
      result.percentiles.push_back(std::lerp(number_of(lowest_ + offsets[2 * i]),
                                             number_of(lowest_ + offsets[2 * i + 1]),
                                             positions[i] - std::floor(positions[i])));
    }
    return result;
  }

 private:
  using Where = std::pair<Shape, int64_t>;

  static double number_of(uint64_t key) { return static_cast<double>(wide_value<T>(key)); }

  bool is_valid(T value) const { return std::isfinite(value) && static_cast<double>(value) != invalid_; }

  void for_each_piece(const std::function<void(std::span<const T> values, const Where& where)>& visit) const {
    for_each_tile(input_, {}, execution_, [&](Queue& queue, const Box& box) {
      const Array values = queue.to_host(input_->fetch(queue, box));
      parallel_for(values.count(), 1 << 20, [&](int64_t first, int64_t end) {
        visit({values.data<T>() + first, values.data<T>() + end}, {box.start, first});
      });
    });
  }

  void find_span() {
    std::map<Where, long double> sums;  // So that they are added in a fixed order.
    for_each_piece([&](std::span<const T> values, const Where& where) {
      uint64_t lowest = UINT64_MAX, highest = 0;
      int64_t count = 0;
      long double sum = 0;
      for (const T value : values) {
        if (!is_valid(value)) continue;
        lowest = std::min(lowest, wide_key(value));
        highest = std::max(highest, wide_key(value));
        sum += value;
        ++count;
      }
      const std::lock_guard lock(mutex_);
      lowest_ = std::min(lowest_, lowest);
      highest_ = std::max(highest_, highest);
      count_ += count;
      sums[where] = sum;
    });
    for (const auto& [where, sum] : sums) sum_ += sum;
  }

  /// For each of the sorted `prefixes`, how many offsets go on with each digit at bit `shift`.
  std::vector<int64_t> count_digits(const std::vector<uint64_t>& prefixes, int shift) {
    std::vector<int64_t> all(prefixes.size() * kDigits);
    for_each_piece([&](std::span<const T> values, const Where&) {
      std::vector<int> counts(all.size());
      for (const T value : values) {
        const uint64_t leading = (wide_key(value) - lowest_) >> shift;
        const auto found = std::ranges::lower_bound(prefixes, leading / kDigits);
        if (is_valid(value) && found != prefixes.end() && *found == leading / kDigits)
          ++counts[(found - prefixes.begin()) * kDigits + leading % kDigits];
      }
      const std::lock_guard lock(mutex_);
      std::transform(counts.begin(), counts.end(), all.begin(), all.begin(), std::plus<>());
    });
    return all;
  }

  /// How far the key of each rank lies above the lowest.
  std::vector<uint64_t> offsets_at(std::vector<int64_t> ranks) {
    std::vector<uint64_t> offsets(ranks.size());
    const int64_t digits =
        ranks.empty() ? 0 : ceil_div(static_cast<int64_t>(std::bit_width(highest_ - lowest_)), kDigitBits);
    for (int place = static_cast<int>(digits) - 1; place >= 0; --place) {
      std::vector<uint64_t> prefixes = offsets;
      std::ranges::sort(prefixes);
      prefixes.erase(std::unique(prefixes.begin(), prefixes.end()), prefixes.end());
      const std::vector<int64_t> all = count_digits(prefixes, place * kDigitBits);
      for (size_t i = 0; i < ranks.size(); ++i) {
        const int64_t* counts = &all[(std::ranges::lower_bound(prefixes, offsets[i]) - prefixes.begin()) * kDigits];
        uint64_t digit = 0;
        for (; digit + 1 < kDigits && ranks[i] >= counts[digit]; ++digit) ranks[i] -= counts[digit];
        offsets[i] = offsets[i] * kDigits + digit;
      }
    }
    return offsets;
  }

  StagePtr input_;
  const Execution& execution_;
  double invalid_;
  std::mutex mutex_;
  uint64_t lowest_ = UINT64_MAX, highest_ = 0;
  int64_t count_ = 0;
  long double sum_ = 0;
};

}  // namespace

Statistics wide_statistics(const StagePtr& input, const std::vector<double>& percentiles, const Execution& execution) {
  Statistics result;
  with_wide_type(input->layout().dtype,
                 [&]<class T>(T) { result = WideCounter<T>(input, execution).measure(percentiles); });
  return result;
}

}  // namespace voxelmill
