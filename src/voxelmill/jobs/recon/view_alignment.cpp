#include "voxelmill/jobs/recon/view_alignment.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/view_vectors.hpp"
#include "voxelmill/tomo/least_squares.hpp"

namespace voxelmill {
namespace {

/// Bins, and rows as the imaginary part.
using Shift = std::complex<double>;

class ViewAligner {
 public:
  ViewAligner(const Geometry& geometry, const GridOptions& grid, int rows, tomo::Misplacement start)
      : geometry_(geometry), grid_(grid), rows_(rows), start_(std::move(start)), shifts_(geometry.views()) {}

  tomo::Misplacement misplacement() const {
    tomo::Misplacement all = start_;
    all.bins.resize(shifts_.size()), all.rows.resize(shifts_.size());
    for (size_t view = 0; view < shifts_.size(); ++view)
      all.bins[view] += shifts_[view].real(), all.rows[view] += shifts_[view].imag();
    return all;
  }

  /// Takes out the jumps from view to view. The slow part of their sum is the sample's own movement, and is dropped.
  void chain(const BinnedScan& scan) {
    constexpr double kSmoothing = 4;
    const Shape order = by_angle(geometry_);
    std::vector<Shift> places;
    for (const tomo::ViewMatch& step :
         scan.against_neighbours(order, misplacement(), static_cast<int>(scan.bins() / 4)))
      places.push_back((places.empty() ? Shift() : places.back()) + Shift(step.bins, step.rows));
    for (int64_t at = 0; at < std::ssize(order); ++at) {
      tomo::LeastSquares across(2), down(2);
      for (int64_t near = std::max<int64_t>(at - 12, 0); near < std::min(at + 13, std::ssize(order)); ++near) {
        const auto distance = static_cast<double>(near - at);
        const double weight = std::exp(-std::pow(distance / kSmoothing, 2) / 2);
        across.add({1, distance}, places[near].real(), weight), down.add({1, distance}, places[near].imag(), weight);
      }
      shifts_[order[at]] += (places[at] - Shift(across.solution()[0], down.solution()[0])) * to_detector();
    }
  }

  /// Gives the mismatch that is left.
  double refine(const BinnedScan& scan, int most_rounds, int first_reach) {
    // Each half of the views moves towards the other, so a whole step would only swap them. Errors that neighbours
    // share fade slowly, and gain from momentum.
    constexpr double kStep = 0.7, kMomentum = 0.4, kSettled = 0.01;
    std::vector<Shift> steps(shifts_.size());
    double mismatch = 1;
    for (int round = 0; round < most_rounds; ++round) {
      const std::vector<tomo::ViewMatch> matches =
          scan.against_projections(geometry_, grid_, misplacement(), round < 2 ? first_reach : 0);
      mismatch = mean_mismatch(matches);
      double square = 0;
      for (size_t view = 0; view < steps.size(); ++view) {
        const Shift miss(matches[view].bins, matches[view].rows);
        steps[view] = kStep * miss * to_detector() + (round < 2 ? 0 : kMomentum) * steps[view];
        shifts_[view] += steps[view];
        square += std::norm(steps[view]) / static_cast<double>(steps.size());
      }
      hold_the_sample();
      if (std::sqrt(square) < kSettled * scan.factor()) break;
    }
    return mismatch;
  }

  /// Tries every direction.
  void search_lean(const BinnedScan& scan) {
    const BinnedScan round = scan.within_circle();
    double best = 0, least = HUGE_VAL;
    for (int lean_deg = -84; lean_deg <= 90; lean_deg += 6) {
      if (const double mismatch = mismatch_at(round, lean_deg, 1); mismatch < least) least = mismatch, best = lean_deg;
    }
    start_.lean_deg = best;
  }

  /// Walks downhill in steps that move the views' edges by two cells, and ends on a parabola.
  void refine_lean(const BinnedScan& scan) {
    const BinnedScan round = scan.within_circle();
    const double step = std::min(4.0 * scan.factor() / std::min(rows_, geometry_.bins) / radians(1), 6.0);
    double& lean = start_.lean_deg;
    double before = mismatch_at(round, lean - step, 0), here = mismatch_at(round, lean, 0),
           after = mismatch_at(round, lean + step, 0);
    for (int walked = 0; walked < 6 && std::min(before, after) < here; ++walked) {
      const bool goes_on = after < before;
      lean += goes_on ? step : -step;
      (goes_on ? before : after) = std::exchange(here, goes_on ? after : before);
      (goes_on ? after : before) = mismatch_at(round, lean + (goes_on ? step : -step), 0);
    }
    if (const double bend = before + after - 2 * here; bend > 0)
      lean += step * std::clamp((before - after) / (2 * bend), -1.0, 1.0);
  }

 private:
  /// Turns a shift of an upright view into one on the detector.
  Shift to_detector() const { return std::polar(1.0, -radians(start_.lean_deg)); }

  double mismatch_at(const BinnedScan& scan, double lean_deg, int reach) const {
    tomo::Misplacement turned = misplacement();
    turned.lean_deg = lean_deg;
    return mean_mismatch(scan.against_projections(geometry_, grid_, turned, reach));
  }

  /// Takes from the shifts what a move of the whole sample would give. With opposite views, a shift that all share is
  /// the centre's error, and must not pass for such a move.
  void hold_the_sample() {
    const double shared = geometry_.beam == Beam::kVector || has_opposite_views(geometry_) ? 1 : 0;
    std::vector<tomo::ViewFrame> frames;
    tomo::LeastSquares fit(4);
    for (const tomo::ViewVectors& view : tomo::vectors_of(geometry_, rows_)) {
      const Shift shift = shifts_[frames.size()] / to_detector();
      const tomo::ViewFrame& frame = frames.emplace_back(view, rows_, geometry_.bins);
      fit.add({frame.to_bin.x, frame.to_bin.y, frame.to_bin.z, shared}, shift.real());
      fit.add({frame.to_row.x, frame.to_row.y, frame.to_row.z, 0}, shift.imag());
    }
    const std::vector<double> solution = fit.solution();
    const tomo::Vector3 move{solution[0], solution[1], solution[2]};
    for (size_t view = 0; view < frames.size(); ++view)
      shifts_[view] -= Shift(dot(frames[view].to_bin, move), dot(frames[view].to_row, move)) * to_detector();
  }

  const Geometry& geometry_;
  const GridOptions& grid_;
  int rows_;
  tomo::Misplacement start_;
  std::vector<Shift> shifts_;
};

}  // namespace

void align_views(const ScanCorrection::Sinograms& sinograms, const Geometry& geometry, const GridOptions& grid,
                 bool finds_lean, tomo::Misplacement& misplacement, const Execution& execution, Report& report) {
  constexpr int kFinestBins = 512;
  constexpr double kPoorMismatch = 0.5;
  const auto rows = static_cast<int>(tomo::rows_of(sinograms.plain->layout().shape));
  require(geometry.views() >= 8 && geometry.bins >= 16,
          "align_views needs at least 8 views of 16 bins, but there are {} of {}", geometry.views(), geometry.bins);
  finds_lean = finds_lean && rows >= 32;
  std::vector levels{BinnedScan(sinograms.plain, sinograms, geometry.crosses_slices(), kFinestBins, execution)};
  while (std::optional<BinnedScan> half = levels.back().halved()) levels.push_back(*half);

  ViewAligner aligner(geometry, grid, rows, misplacement);
  aligner.chain(levels[levels.size() > 1 ? levels.size() - 2 : 0]);
  if (finds_lean) aligner.search_lean(levels.back());
  double mismatch = 1;
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    const int rounds = level == levels.rbegin() ? 24 : level->bins() < 128 ? 8 : 4;
    // Noise lowers the correlation of fine views, so the best level speaks for the alignment.
    const int reach = level == levels.rbegin() || level->bins() <= 64 ? static_cast<int>(level->bins() / 6) : 1;
    mismatch = std::min(mismatch, aligner.refine(*level, rounds, reach));
    if (!finds_lean) continue;
    aligner.refine_lean(*level);
    mismatch = std::min(mismatch, aligner.refine(*level, rounds / 2, 0));
  }
  if (mismatch > kPoorMismatch) {
    fail(ErrorCode::kResult,
         "the views cannot be aligned: they correlate by only {:.2f} with the projections of the others; check the "
         "angles, or try --bin",
         1 - mismatch);
  }
  misplacement = aligner.misplacement();
  report.set("view_correlation", 1 - mismatch);
  if (finds_lean)
    report.notes.push_back(
        fmt::format("the axis lies at {:.2f}° to the columns, which is undone", misplacement.lean_deg));
}

}  // namespace voxelmill
