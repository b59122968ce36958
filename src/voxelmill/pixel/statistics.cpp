// Values become 32-bit keys in the same order. One histogram of the keys' upper halves locates each rank, and for
// floats a second, of the lower halves under the few upper ones that matter, finds it exactly.
#include "voxelmill/pixel/statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/pixel/wide_statistics.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/gaps.hpp"

namespace voxelmill {
namespace {

constexpr int kBins = 1 << 16;
constexpr int64_t kMostAtOnce = 1 << 30;
constexpr int64_t kSummed = 16384;  // Values to one partial sum, as in statistics.kernel.

template <class T>
uint32_t key_of(T value) {
  if constexpr (std::is_same_v<T, float>) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
  } else {
    return static_cast<uint32_t>(value + (std::is_signed_v<T> ? 32768 : 0)) << 16;
  }
}

double value_of(uint32_t key, DType type) {
  if (type == DType::kF32) return std::bit_cast<float>(key >> 31 != 0 ? key & 0x7fffffffU : ~key);
  return static_cast<int>(key >> 16) - (type == DType::kI16 ? 32768 : 0);
}

struct Tally {
  std::vector<int64_t> counts;
  std::map<std::pair<Shape, int64_t>, double> sums;  ///< By tile and piece, so that they can be added in a fixed order.
};

// Both add to `counts` and return the sum, which only floats need. With no `slots` they count upper halves; else lower
// ones, in the slot of the upper.

template <class T>
double count_on_cpu(std::span<const T> values, const std::vector<int>& slots, int* counts) {
  const auto each_key = [&](const auto& visit) {
    for (const T value : values) {
      if (std::is_integral_v<T> || std::isfinite(value)) visit(key_of(value), value);
    }
  };
  double sum = 0;
  if (slots.empty()) {
    each_key([&](uint32_t key, T value) {
      ++counts[key >> 16];
      if constexpr (!std::is_integral_v<T>) sum += value;
    });
  } else {
    each_key([counts, slot_of = slots.data()](uint32_t key, T) {
      if (const int slot = slot_of[key >> 16]; slot >= 0) ++counts[int64_t{slot} * kBins + (key & 0xffff)];
    });
  }
  return sum;
}

double count_on_gpu(Queue& queue, const Array& values, const std::vector<int>& slots, std::vector<int>& counts) {
  const Array histogram = queue.zeros(DType::kI32, {std::ssize(counts)}),
              sums = queue.empty(DType::kF32, {ceil_div(values.count(), kSummed)});
  queue.launch(queue.kernel("pixel/statistics", "count_values",
                            {{"T", values.dtype()}, {"OFFSET", values.dtype() == DType::kI16 ? 32768 : 0}}),
               Grid::of_groups({sums.count()}, {256}),
               {values, values.count(), slots.empty() ? Array() : queue.upload(slots), histogram, sums});
  queue.copy(histogram, Array::borrow(counts.data(), histogram.shape()));
  const std::vector<float> parts = queue.download<float>(sums);
  return kSummed * std::accumulate(parts.begin(), parts.end(), 0.0);
}

Tally tally(const StagePtr& input, const std::vector<int>& slots, int64_t histograms, const Execution& execution) {
  Tally all{std::vector<int64_t>(histograms * kBins), {}};
  std::mutex mutex;
  for_each_tile(input, {}, execution, [&](Queue& queue, const Box& box) {
    const Array values = input->fetch(queue, box).reshape({-1});
    // A piece is long enough to be worth histograms of its own.
    const int64_t piece = queue.on_cpu() ? std::min(8 * histograms * kBins, kMostAtOnce) : kMostAtOnce;
    parallel_for(values.count(), piece, [&](int64_t first, int64_t end) {
      std::vector<int> counts(all.counts.size());
      const auto count_here = [&]<class T>(T) {
        return count_on_cpu(std::span<const T>(values.data<T>() + first, end - first), slots, counts.data());
      };
      const double sum = queue.on_cpu() ? with_native_type(values.dtype(), count_here)
                                        : count_on_gpu(queue, values.slice(0, first, end), slots, counts);
      const std::lock_guard lock(mutex);
      std::transform(counts.begin(), counts.end(), all.counts.begin(), all.counts.begin(), std::plus<>());
      all.sums[{box.start, first}] = sum;
    });
  });
  return all;
}

/// The bin that holds a rank, which becomes the rank within that bin.
uint32_t locate(const int64_t* counts, int64_t& rank) {
  uint32_t bin = 0;
  for (; bin + 1 < kBins && rank >= counts[bin]; ++bin) rank -= counts[bin];
  return bin;
}

}  // namespace

void StatisticsOptions::describe(OptionList& list) {
  list.add("percentiles", percentiles, "Which percentiles to find; they are linear between ranks, as in NumPy")
      .at_least(0)
      .at_most(100);
}

Statistics statistics(const StagePtr& input, const StatisticsOptions& options, const Execution& execution) {
  const Job job(execution);
  check_options(options);
  if (is_wide(input->layout().dtype)) return wide_statistics(input, options.percentiles, execution);
  const StagePtr native = to_native(gaps_as_nan(input), "statistics");
  const DType type = native->layout().dtype;
  const Tally coarse = tally(native, {}, 1, execution);
  const int64_t count = std::accumulate(coarse.counts.begin(), coarse.counts.end(), int64_t{0});
  if (count == 0) return {0, NAN, NAN, NAN, std::vector<double>(options.percentiles.size(), NAN)};

  std::vector<int64_t> ranks{0, count - 1};
  for (const double percentile : options.percentiles) {
    const double position = percentile / 100 * static_cast<double>(count - 1);
    ranks.insert(ranks.end(), {static_cast<int64_t>(std::floor(position)), static_cast<int64_t>(std::ceil(position))});
  }
  std::vector<uint32_t> keys;
  std::vector<int> slots(kBins, -1);
  int used = 0;
  for (int64_t& rank : ranks) {
    const uint32_t bin = locate(coarse.counts.data(), rank);
    if (slots[bin] < 0) slots[bin] = used++;
    keys.push_back(bin << 16);
  }
  double sum = 0;
  if (type == DType::kF32) {
    const Tally fine = tally(native, slots, used, execution);
    for (size_t i = 0; i < keys.size(); ++i)
      keys[i] |= locate(&fine.counts[int64_t{slots[keys[i] >> 16]} * kBins], ranks[i]);
    for (const auto& [start, part] : coarse.sums) sum += part;
  } else {
    for (uint32_t bin = 0; bin < kBins; ++bin)
      sum += static_cast<double>(coarse.counts[bin]) * value_of(bin << 16, type);
  }

  Statistics result{count, value_of(keys[0], type), value_of(keys[1], type), sum / static_cast<double>(count), {}};
  for (size_t i = 0; i < options.percentiles.size(); ++i) {
    const double position = options.percentiles[i] / 100 * static_cast<double>(count - 1);
    result.percentiles.push_back(
        std::lerp(value_of(keys[2 * i + 2], type), value_of(keys[2 * i + 3], type), position - std::floor(position)));
  }
  return result;
}

Outcome report_statistics(StagePtr input, const StatisticsOptions& options, const Execution& execution) {
  const auto measure = [input, options, &execution] {
    const Statistics found = statistics(input, options, execution);
    const auto exact = [&](double number, int64_t whole) { return found.whole_range ? Fact(whole) : Fact(number); };
    const auto text = [&](double number, int64_t whole) {
      return found.whole_range ? std::to_string(whole)
                               : fmt::format("{:.{}g}", number, is_wide(input->layout().dtype) ? 17 : 9);
    };
    const auto [lowest, highest] = found.whole_range.value_or(std::pair<int64_t, int64_t>());
    Report report{.values = {{"count", found.count},
                             {"minimum", exact(found.minimum, lowest)},
                             {"maximum", exact(found.maximum, highest)},
                             {"mean", found.mean},
                             {"percentiles", found.percentiles}},
                  .notes = {fmt::format("count    {}", found.count), "minimum  " + text(found.minimum, lowest),
                            "maximum  " + text(found.maximum, highest), fmt::format("mean     {:.9g}", found.mean)}};
    for (size_t i = 0; i < found.percentiles.size(); ++i) {
      report.notes.push_back(
          fmt::format("{:<8} {:.9g}", fmt::format("{}%", options.percentiles[i]), found.percentiles[i]));
    }
    return report;
  };
  return {input, measure};
}

}  // namespace voxelmill
