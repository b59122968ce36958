#include "voxelmill/jobs/recon/handedness.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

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

using Mismatch = std::function<double(const tomo::Trajectory&)>;

/// Tries the mistakes that are commonly made in stating a trajectory. `own` is the mismatch of the one that was given.
void refuse_misfit(const tomo::Trajectory& given, double own, const Mismatch& mismatch_of) {
  constexpr double kPlainGain = 0.6;
  constexpr int kMostSteps = 6;
  constexpr const char* kWayOut = "--direction given takes it as it is";
  tomo::Trajectory other = given;
  if (const double angle = std::abs(given.laminography_deg); angle >= 10 && angle <= 80 && std::abs(angle - 45) >= 4) {
    other.laminography_deg = std::copysign(90 - angle, given.laminography_deg);
    require(mismatch_of(other) >= kPlainGain * own,
            "laminography_deg is {:g}, but the views fit {:g} far better: 0 is tomography, and it is not the angle "
            "between beam and axis; {}",
            angle, 90 - angle, kWayOut);
  }
  if (given.pitch == 0) return;
  for (const double factor : {0.85, 1.15}) {
    other = given;
    double least = own;
    for (int step = 0; step < kMostSteps; ++step) {
      other.pitch *= factor;
      const double mismatch = mismatch_of(other);
      require(mismatch >= kPlainGain * own,
              "pitch is {:g}, but the views fit a {} one far better: it is the rise in each turn, at the sample; {}",
              std::abs(given.pitch), factor < 1 ? "smaller" : "larger", kWayOut);
      if (mismatch >= least) break;
      least = mismatch;
    }
  }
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

  const auto mismatch_on = [&](const Geometry& own_circle, const tomo::Trajectory& own) {
    const Geometry geometry = own.applied_to(own_circle, rows);
    const GridOptions crossed = solving_grid(sinograms.plain->layout(), geometry, grid, sinograms, {});
    return mean_mismatch(scan.against_projections(tomo::with_views(geometry, some), crossed, {}, 0));
  };

  // With parallel rays, the reversed angles only mirror the sample.
  std::vector<double> mismatches(circle.diverges() ? 4 : 2);
  for (int candidate = 0; candidate < std::ssize(mismatches); ++candidate) {
    Geometry own_circle = circle;
    tomo::Trajectory own = trajectory;
    negate(candidate, own_circle, own);
    mismatches[candidate] = mismatch_on(own_circle, own);
  }
  report.set("handedness_mismatches", mismatches);
  const auto best = static_cast<int>(std::ranges::min_element(mismatches) - mismatches.begin());
  int chosen = mismatches[best] < kClearGain * mismatches[0] ? best : 0;
  if (chosen > kAnglesNegated && kClearGain * mismatches[kRiseNegated] <= mismatches[best]) chosen = kRiseNegated;
  negate(chosen, circle, trajectory);
  refuse_misfit(trajectory, mismatches[chosen],
                [&](const tomo::Trajectory& other) { return mismatch_on(circle, other); });
  if ((chosen & kRiseNegated) != 0) {
    report.notes.push_back(fmt::format("the views fit each other better with the {} negated, so it is",
                                       trajectory.rises() ? "rise" : "angle of laminography"));
  }
  return (chosen & kAnglesNegated) != 0;
}

}  // namespace voxelmill
