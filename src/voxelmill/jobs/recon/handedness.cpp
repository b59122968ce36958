#include "voxelmill/jobs/recon/handedness.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/jobs/recon/reprojection.hpp"
#include "voxelmill/jobs/recon/support.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

/// In a candidate's number, these bits say what is negated.
constexpr int kRiseNegated = 1, kAnglesNegated = 2;

void negate(int candidate, Geometry& circle, tomo::Trajectory& trajectory) {
  if ((candidate & kAnglesNegated) != 0)
    std::ranges::transform(circle.angles_deg, circle.angles_deg.begin(), std::negate());
  if ((candidate & kRiseNegated) == 0) return;
  trajectory.pitch = 0 - trajectory.pitch, trajectory.laminography_deg = 0 - trajectory.laminography_deg;
  std::ranges::transform(trajectory.heights, trajectory.heights.begin(), std::negate());
}

}  // namespace

bool settle_handedness(const ScanCorrection::Sinograms& sinograms, const tomo::Misplacement& misplacement,
                       const GridOptions& grid, Geometry& circle, tomo::Trajectory& trajectory,
                       const Execution& execution, Report& report) {
  constexpr int kCoarseBins = 64, kViewsInTurn = 90;
  constexpr double kClearGain = 0.8;
  const std::vector<double> angles = tomo::unwrapped(circle.angles_deg);
  const double turns = std::max(std::abs(angles.back() - angles.front()) / 360, 0.5);
  const int64_t count = std::min<int64_t>(circle.views(), std::llround(turns * kViewsInTurn));
  if (count < 8) return false;
  Shape some;
  for (int64_t i = 0; i < count; ++i) some.push_back(i * circle.views() / count);
  const BinnedScan scan(select_along(straightened(sinograms.plain, misplacement), 0, {some}), sinograms, true,
                        kCoarseBins, execution);
  const auto rows = static_cast<int>(tomo::rows_of(sinograms.plain->layout().shape));

  // With parallel rays, the reversed angles only mirror the sample.
  std::vector<double> mismatches(circle.diverges() ? 4 : 2);
  for (int candidate = 0; candidate < std::ssize(mismatches); ++candidate) {
    Geometry own_circle = circle;
    tomo::Trajectory own = trajectory;
    negate(candidate, own_circle, own);
    const Geometry geometry = own.applied_to(own_circle, rows);
    const GridOptions crossed = solving_grid(sinograms.plain->layout(), geometry, grid, sinograms, {});
    mismatches[candidate] = mean_mismatch(scan.against_projections(tomo::with_views(geometry, some), crossed, {}, 0));
  }
  report.set("handedness_mismatches", mismatches);
  const auto best = static_cast<int>(std::ranges::min_element(mismatches) - mismatches.begin());
  int chosen = mismatches[best] < kClearGain * mismatches[0] ? best : 0;
  if (chosen > kAnglesNegated && kClearGain * mismatches[kRiseNegated] <= mismatches[best]) chosen = kRiseNegated;
  negate(chosen, circle, trajectory);
  if ((chosen & kRiseNegated) != 0) {
    report.notes.push_back(fmt::format("the views fit each other better with the {} negated, so it is",
                                       trajectory.rises() ? "rise" : "angle of laminography"));
  }
  return (chosen & kAnglesNegated) != 0;
}

}  // namespace voxelmill
