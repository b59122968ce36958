#include "voxelmill/features/match.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/features/match_simd.hpp"

namespace voxelmill {
namespace {

/// The ratio test compares whole numbers: best · 2^24 < limit · second. A limit of 0 is no test.
int64_t ratio_limit(const MatchOptions& options) {
  const double ratio = options.metric == Metric::kL2 ? options.ratio * options.ratio : options.ratio;
  return std::max<int64_t>(1, static_cast<int64_t>(ratio * (1 << 24)));
}

/// For each of `first`, the index of its match, or -1.
Array partners_on_cpu(const Keypoints& first, const Keypoints& second, Metric metric, int64_t limit) {
  const Array columns = descriptors_by_column(second);
  Array partners = Array::empty(DType::kI32, {first.size()});
  parallel_for(first.size(), kNearestRows, [&](int64_t from, int64_t to) {
    std::array<Nearest, kNearestRows> nearest;
    find_nearest(&first[from], static_cast<int>(to - from), columns, second.size(), metric == Metric::kL1,
                 nearest.data());
    for (int64_t i = from; i < to; ++i) {
      const Nearest& n = nearest[i - from];
      partners.data<int>()[i] = limit == 0 || (n.best << 24) < limit * n.second ? n.index : -1;
    }
  });
  return partners;
}

Array partners_on_gpu(Queue& queue, const Keypoints& first, const Keypoints& second, Metric metric, int64_t limit) {
  const DeviceInfo& info = queue.device().info();
  const int64_t rows = first.size(), columns = second.size(), groups = ceil_div(rows, 256);
  // Columns are shared out, in runs of whole chunks of 256, until there are groups enough to fill the card.
  const int64_t run = round_up(ceil_div(columns, std::max<int64_t>(4 * int64_t{info.compute_units} / groups, 1)), 256);
  const int64_t runs = ceil_div(columns, run);
  const Array partial = queue.empty(DType::kI32, {runs, 3, rows});
  const Program& program = queue.device().program("features/match", {{"L1", metric == Metric::kL1}});
  const Grid grid = Grid::of_groups({groups, runs}, {256});
  const Array keys = queue.empty(DType::kI32, {round_up(columns, 256)});
  queue.launch(program.kernel("match_keys"), Grid::cover({keys.count()}, {256}), {second.records, columns, keys});
  const bool tensor_cores = info.cuda_arch >= 80 && metric == Metric::kL2;
  queue.launch(
      tensor_cores ? queue.kernel("features/match_cuda", "match_on_tensor_cores") : program.kernel("match_nearest"),
      grid, {first.records, rows, second.records, columns, keys, run, partial});
  Array partners = queue.empty(DType::kI32, {rows});
  queue.launch(program.kernel("match_judge"), Grid::cover({rows}, {64}),
               {first.records, partial, rows, runs, limit, partners});
  return partners;
}

Array partners_of(Queue& queue, const Keypoints& first, const Keypoints& second, Metric metric, int64_t limit) {
  return queue.on_cpu() ? partners_on_cpu(first, second, metric, limit)
                        : partners_on_gpu(queue, first, second, metric, limit);
}

Keypoints aligned_on(Queue& queue, const Keypoints& keypoints, std::string_view argument) {
  const Array& records = keypoints.records;
  require(records && records.dtype() == DType::kU8 && records.ndim() == 2 && records.shape(1) == sizeof(Keypoint) &&
              records.shape(0) < 1 << 30,
          "{} must be keypoints, as sift returns them", argument);
  if (queue.holds(records) && records.contiguous() && records.aligned_to(16)) return keypoints;
  const Array copied = queue.empty(DType::kU8, records.shape());
  queue.copy(records, copied);
  return {copied};
}

}  // namespace

void MatchOptions::describe(OptionList& list) {
  list.add("ratio", ratio, "Keep a match only if it is nearer than this times the next nearest").above(0).at_most(1);
  list.add("cross_check", cross_check, "Keep a match only if each keypoint is the other's nearest");
  list.add("metric", metric, {"l2", "l1"}, "The distance between descriptors");
}

Array match(Queue& queue, const Keypoints& first, const Keypoints& second, const MatchOptions& options) {
  check_options(options);
  const Keypoints from = aligned_on(queue, first, "first"), to = aligned_on(queue, second, "second");
  if (from.size() == 0 || to.size() < 2) return queue.empty(DType::kI32, {0, 2});
  const TimedStage timed(queue, "match");
  const Array forward = partners_of(queue, from, to, options.metric, ratio_limit(options));
  const Array backward = options.cross_check ? partners_of(queue, to, from, options.metric, 0) : Array();
  const Array pairs = queue.empty(DType::kI32, {from.size() + 1, 2});
  int count = 0;
  if (queue.on_cpu()) {
    for (int i = 0; i < from.size(); ++i) {
      const int partner = forward.data<int>()[i];
      if (partner < 0 || (backward && backward.data<int>()[partner] != i)) continue;
      pairs.data<std::array<int, 2>>()[count++] = {i, partner};
    }
  } else {
    queue.launch(queue.kernel("features/match", "match_list", {{"L1", options.metric == Metric::kL1}}),
                 Grid::of_groups({1}, {256}), {forward, backward, from.size(), pairs});
    count = queue.download<int>(pairs[from.size()].slice(0, 0, 1))[0];
  }
  return pairs.slice(0, 0, count);
}

Array match(const Keypoints& first, const Keypoints& second, const MatchOptions& options, const Execution& execution) {
  const Job job(execution);
  require(static_cast<bool>(first.records), "first must be keypoints, as sift returns them");
  const double seconds_per_byte = 2e-9 * static_cast<double>(second.size()) / sizeof(Keypoint);
  Queue& queue = queue_for_frames(*stage_of(first.records), seconds_per_byte, execution);
  return returned_to(first.records.device(), queue, match(queue, first, second, options), execution);
}

}  // namespace voxelmill
