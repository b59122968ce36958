#include "voxelmill/jobs/recon/reprojection.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"
#include "voxelmill/tomo/iterative/sart.hpp"
#include "voxelmill/tomo/project/project.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kFewestBins = 32, kFewestRows = 8;

Array on_host(const StagePtr& stage, Execution execution) {
  execution.out = Array::empty(DType::kF32, stage->layout().shape);
  execution.on_progress = nullptr;
  return evaluate(stage, execution).data;
}

/// Rows of separate slices are merged only while some are left.
int row_factor_for(int factor, int64_t rows, bool crosses_slices) {
  while (!crosses_slices && factor > 1 && rows / factor < kFewestRows) factor /= 2;
  return factor;
}

}  // namespace

BinnedScan::BinnedScan(const StagePtr& views, const ScanCorrection::Sinograms& about, bool crosses_slices,
                       int most_bins, const Execution& execution)
    : crosses_slices_(crosses_slices),
      is_truncated_(about.is_tilt_series || std::max(about.truncation[0], about.truncation[1]) > 0.1),
      is_signed_(about.is_tilt_series),
      execution_(execution) {
  const Shape& shape = views->layout().shape;
  const int64_t rows = tomo::rows_of(shape), bins = shape.back();
  // A round holds about six arrays of this size.
  const int64_t most_bytes = (execution.memory_bytes > 0 ? execution.memory_bytes : host_memory_bytes() / 4) / 8;
  const auto is_too_fine = [&] {
    return bins / factor_ > most_bins || 4 * shape[0] * (rows / row_factor_) * (bins / factor_) > most_bytes;
  };
  while (is_too_fine() && bins / factor_ >= 2 * kFewestBins && (!crosses_slices || rows / factor_ >= 4)) {
    factor_ *= 2;
    row_factor_ = row_factor_for(factor_, rows, crosses_slices);
  }
  const StagePtr stack = tomo::with_shape(views, {DType::kF32, {shape[0], rows, bins}, "IYX"});
  views_ = on_host(factor_ == 1 ? stack : bin(stack, {.factor = {row_factor_, factor_}}), execution);
}

std::optional<BinnedScan> BinnedScan::halved() const {
  if (bins() < 2 * kFewestBins || (crosses_slices_ && views_.shape(1) < 2 * kFewestRows)) return std::nullopt;
  BinnedScan half = *this;
  const int rows_each = row_factor_for(2, views_.shape(1), crosses_slices_);
  half.factor_ *= 2, half.row_factor_ *= rows_each;
  half.views_ = on_host(bin(stage_of(views_), {.factor = {rows_each, 2}}), execution_);
  return half;
}

BinnedScan BinnedScan::within_circle() const {
  BinnedScan round = *this;
  round.views_ = comparable(views_);
  const int64_t rows = views_.shape(1);
  const double radius = static_cast<double>(std::min(rows * row_factor_, bins() * factor_)) / 2;
  for (int64_t cell = 0; cell < rows * bins(); ++cell) {
    const int64_t row = cell / bins(), column = cell % bins();
    const double distance = std::hypot((2 * row + 1 - rows) * row_factor_, (2 * column + 1 - bins()) * factor_) / 2;
    const auto share = static_cast<float>(std::clamp(5 * (1 - distance / radius), 0.0, 1.0));
    for (int64_t view = 0; view < views_.shape(0); ++view)
      round.views_.data<float>()[view * rows * bins() + cell] *= share;
  }
  round.is_signed_ = is_truncated_;
  return round;
}

Array BinnedScan::moved_back(tomo::Misplacement misplacement) const {
  for (double& shift : misplacement.bins) shift /= factor_;
  for (double& shift : misplacement.rows) shift /= row_factor_;
  misplacement.center = tomo::binned_place(misplacement.center, factor_);
  misplacement.center_row = tomo::binned_place(misplacement.center_row, row_factor_);
  misplacement.row_aspect = static_cast<double>(row_factor_) / factor_;
  return on_host(straightened(stage_of(views_), misplacement), execution_);
}

Array BinnedScan::comparable(const Array& views) const {
  Array smooth = on_host(gaussian(stage_of(views), {.sigma = {1}}), execution_);
  if (!is_truncated_) return smooth;
  const Array slow = on_host(gaussian(stage_of(views), {.sigma = {6}}), execution_);
  std::transform(smooth.data<float>(), smooth.data<float>() + smooth.count(), slow.data<float>(), smooth.data<float>(),
                 std::minus());
  return smooth;
}

tomo::ViewMatch BinnedScan::unbinned(tomo::ViewMatch match) const {
  return {match.bins * factor_, match.rows * row_factor_, match.correlation};
}

std::vector<tomo::ViewMatch> BinnedScan::against_projections(const Geometry& geometry, const GridOptions& grid,
                                                             const tomo::Misplacement& misplacement, int reach) const {
  Geometry coarse = geometry;
  if (geometry.beam != Beam::kVector) coarse.center = geometry.axis_bin();
  coarse = tomo::binned(coarse, factor_);
  SartOptions solving{
      .grid = {.pixel_size = grid.pixel_size * factor_}, .sweeps = 2, .bounds = {.nonnegative = !is_signed_}};
  for (const int64_t length : grid.size) solving.grid.size.push_back(ceil_div(length, factor_));
  if (!crosses_slices_) solving.grid.size = {solving.grid.size.end() - 2, solving.grid.size.end()};

  // What lies far outside the field of a wide sample adds only slow changes, which are not compared.
  const std::span across = std::span(solving.grid.size).last(2);
  if (across[0] == across[1] && is_truncated_) across[0] = across[1] = std::min(across[0], 2 * bins());

  const StagePtr views = stage_of(moved_back(misplacement));
  std::array<Shape, 2> halves;
  const Shape order = by_angle(geometry);
  for (size_t place = 0; place < order.size(); ++place) halves[place % 2].push_back(order[place]);
  std::vector<tomo::ViewMatch> matches(order.size());
  for (int half = 0; half < 2; ++half) {
    const Shape &known = halves[half], &asked = halves[1 - half];
    solving.subsets = static_cast<int>(std::min<size_t>(known.size(), 12));
    const StagePtr volume = sart(select_along(views, 0, {known}), tomo::with_views(coarse, known), solving);
    const Array expected =
        comparable(on_host(project(volume, tomo::with_views(coarse, asked), {solving.grid.pixel_size}), execution_));
    const Array seen = comparable(on_host(select_along(views, 0, {asked}), execution_));
    parallel_for(std::ssize(asked), 1, [&](int64_t i, int64_t) {
      matches[asked[i]] = unbinned(tomo::match_views(expected[i], seen[i], reach));
    });
  }
  return matches;
}

std::vector<tomo::ViewMatch> BinnedScan::against_neighbours(const Shape& order, const tomo::Misplacement& misplacement,
                                                            int reach) const {
  const Array views = comparable(moved_back(misplacement));
  std::vector<tomo::ViewMatch> matches(order.size());
  parallel_for(std::ssize(order) - 1, 1, [&](int64_t i, int64_t) {
    matches[i + 1] = unbinned(tomo::match_views(views[order[i]], views[order[i + 1]], reach));
  });
  return matches;
}

Shape by_angle(const Geometry& geometry) {
  const std::vector<double> angles =
      geometry.beam == Beam::kVector ? tomo::Orbit(geometry).angles_deg : geometry.angles_deg;
  Shape order = index_range(0, geometry.views());
  std::ranges::stable_sort(order, {}, [&](int64_t view) { return angles[view]; });
  return order;
}

double mean_mismatch(const std::vector<tomo::ViewMatch>& matches) {
  // A view that shows nothing has no correlation, and says nothing.
  double sum = 0, count = 0;
  for (const tomo::ViewMatch& match : matches) {
    if (match.correlation != 0) sum += 1 - match.correlation, ++count;
  }
  return count > 0 ? sum / count : 1;
}

}  // namespace voxelmill
