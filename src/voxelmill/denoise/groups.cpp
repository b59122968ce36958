#include "voxelmill/denoise/groups.hpp"

#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/denoise/group_plan.hpp"

namespace voxelmill {
namespace {

double kaiser_window(int length, int i) {
  constexpr double kBeta = 2.5;
  const double place = 2.0 * i / (length - 1) - 1;
  return std::cyl_bessel_i(0.0, kBeta * std::sqrt(1 - place * place)) / std::cyl_bessel_i(0.0, kBeta);
}

/// The second pass has its references between those of the first, and searches the mirrored window.
GroupPlan plan_groups(const Shape& shape, const GroupPass& pass, bool is_second) {
  const bool cubic = pass.shape == BlockShape::kCube;
  const int side = cubic ? 4 : 8, search = cubic ? 8 : 24, search_from = cubic ? -4 : -13;
  GroupPlan plan{
      .shape = pass.shape,
      .grid = {.search_from = is_second ? 1 - search - search_from : search_from, .keeps_mean = pass.keeps_mean}};
  for (int axis = 0; axis < 3; ++axis) {
    const bool is_stack = axis == 0 && !cubic;
    const int64_t step = is_stack ? 1 : cubic ? 3 : 4, block = is_stack ? 1 : side;
    const int64_t first = -((pass.origin[axis] + (is_second ? 2 : 0)) % step);
    plan.grid.size[axis] = static_cast<int32_t>(shape[axis + 1]);
    plan.grid.first[axis] = static_cast<int32_t>(first);
    plan.grid.count[axis] = static_cast<int32_t>(ceil_div(shape[axis + 1] - block - first, step) + 1);
  }
  for (const double variance : pass.variances) {
    const double level = variance * pass.shrinkage * (is_second ? 1 : pass.shrinkage);
    plan.tables.push_back(static_cast<float>(std::max(level, 1e-20)));
  }
  std::array<double, 8> window{};
  for (int i = 0; i < side; ++i) window[i] = kaiser_window(side, i);
  for (int i = 0; i < kBlockValues; ++i) {
    const double weight = window[i % side] * window[i / side % side] * (cubic ? window[i / 16] : 1);
    plan.tables.push_back(static_cast<float>(std::round(kWeightScale * weight)));
  }
  return plan;
}

}  // namespace

GroupSums filter_groups(Queue& queue, const Array& noisy, const Array& pilot, const GroupPass& pass) {
  const GroupPlan plan = plan_groups(noisy.shape(), pass, static_cast<bool>(pilot));
  const GroupSums sums{queue.zeros(DType::kI32, noisy.shape()), queue.zeros(DType::kI32, noisy.shape())};
  const Shape references(plan.grid.count.begin(), plan.grid.count.end());
  const bool cubic = pass.shape == BlockShape::kCube;
  if (!queue.on_cpu()) {
    const Defines defines{{"CUBIC", cubic}, {"WIENER", static_cast<bool>(pilot)}};
    const Array tables = queue.upload(plan.tables), uses = sums.weights;
    queue.launch(queue.kernel("denoise/groups", "filter_groups", defines),
                 Grid::of_groups({noisy.shape(0) * element_count(references)}, {kBlockValues}),
                 {noisy, pilot ? pilot : noisy, sums.removed, uses, tables, Bytes(plan.grid)});
    const Array weights = queue.empty(DType::kI32, noisy.shape());
    const int64_t count = noisy.count() / noisy.shape(2) * ceil_div(noisy.shape(2), 4);
    queue.launch(queue.kernel("denoise/groups", "sum_weights", defines), Grid::cover({count}, {256}),
                 {uses, tables, weights, Bytes(plan.grid), count});
    return {sums.removed, weights};
  }
  const TileGrid pieces(references, cubic ? Shape{8, 8, 16} : Shape{1, 24, 32});
  std::mutex sums_mutex;
  parallel_for(noisy.shape(0) * pieces.count(), 1, [&](int64_t item, int64_t) {
    const int64_t image = item / pieces.count();
    filter_groups_on_cpu(plan, pieces[item % pieces.count()], noisy[image].data<float>(),
                         pilot ? pilot[image].data<float>() : nullptr, sums.removed[image].data<int32_t>(),
                         sums.weights[image].data<int32_t>(), sums_mutex);
  });
  return sums;
}

}  // namespace voxelmill
