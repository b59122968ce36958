#include <algorithm>
#include <cmath>

#include "voxelmill/core/job.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/axis_fit.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// From the turn about `middle`, as a fan: in each view, the row on which the axis falls at the height of that view's.
Center center_near_view(Queue& queue, const Stage& sinogram, const Geometry& circle,
                        const std::vector<double>& rows_risen, const std::vector<double>& angles_deg, int64_t middle) {
  const int64_t rows = sinogram.layout().shape[1], bins = circle.bins;
  Geometry fan = circle;
  fan.beam = circle.diverges() ? Beam::kFan : Beam::kParallel;
  fan.rows = 0, fan.center_row.reset(), fan.angles_deg.clear();
  std::vector<float> lines;
  for (int64_t view = 0; view < circle.views(); ++view) {
    const double row = static_cast<double>(rows - 1) / 2 + rows_risen[middle] - rows_risen[view];
    if (row < 0 || row >= static_cast<double>(rows - 1) || std::abs(angles_deg[view] - angles_deg[middle]) > 180)
      continue;
    check_cancelled();
    const Array pair = scan_part(queue, sinogram, view, 1, static_cast<int64_t>(row), 2);
    for (int64_t bin = 0; bin < bins; ++bin)
      lines.push_back(std::lerp(pair.data<float>()[bin], pair.data<float>()[bins + bin],
                                static_cast<float>(row - std::floor(row))));
    fan.angles_deg.push_back(circle.angles_deg[view]);
  }
  if (fan.views() < 8 || !has_opposite_views(fan)) return {};
  return fit_axis(stage_of(Array::borrow(lines.data(), {fan.views(), bins})), fan, true, {.device = "cpu"}).found;
}

}  // namespace

Center center_of_helix(const StagePtr& sinogram, const Geometry& circle, const Geometry& helix,
                       const Execution& execution) {
  constexpr int64_t kHeights = 9;
  const Orbit orbit(helix);
  Queue& queue = prepared_queue(*sinogram, execution);
  Center best{circle.axis_bin(), 0};
  for (const double sign : {1.0, -1.0}) {
    std::vector<double> rows_risen = orbit.heights, centers;
    for (double& rise : rows_risen) rise *= sign * helix.rows / orbit.seen_height;
    std::vector<Center> found;
    for (int64_t i = 1; i <= kHeights; ++i)
      found.push_back(center_near_view(queue, *sinogram, circle, rows_risen, orbit.angles_deg,
                                       i * circle.views() / (kHeights + 1)));
    const double confidence = std::ranges::max(found, {}, &Center::confidence).confidence;
    for (const Center& one : found) {
      if (one.confidence >= 0.9 * confidence) centers.push_back(one.center);
    }
    if (confidence > best.confidence) best = {median_of(centers), confidence};
  }
  return best;
}

}  // namespace voxelmill::tomo
