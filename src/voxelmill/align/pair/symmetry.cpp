#include "voxelmill/align/pair/symmetry.hpp"

#include <algorithm>

#include "voxelmill/align/pair/correlate.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

std::vector<Matrix> each_after(const Matrix& matrix, const std::vector<Matrix>& repeats) {
  std::vector<Matrix> products;
  products.reserve(repeats.size());
  for (const Matrix& repeat : repeats) products.push_back(matrix * repeat);
  return products;
}

}  // namespace

void Symmetry::add_if_real(Queue& queue, Model model, const Matrix& proposal, int level,
                           std::vector<Matrix>& known) const {
  const Matrix to_frame = Pyramid::to_frame(level);
  const auto refined =
      refiner_.refine(queue, reference_, model, tidied(model, to_frame * proposal * to_frame.inverse()), level, true);
  if (!refined || !std::isfinite(refined->uncertainty_px)) return;
  // One bead laid on another makes no lattice.
  if ((model == Model::kShift ? refined->tile_significance : refined->significance) < kLeastSignificance - 1) return;
  const auto is_same = [&](const Matrix& other) {
    return refiner_.extent().corner_distance(refined->matrix, other) < 1.5;
  };
  if (is_same({}) || std::ranges::any_of(known, is_same)) return;
  known.insert(known.end(), {refined->matrix, refined->matrix.inverse()});
}

std::vector<Matrix> Symmetry::find_shifts(Queue& queue) const {
  // A fine lattice shows only in a part of a fine level, and a coarse one only in the whole of a coarse level.
  constexpr int64_t kSide = 192;
  std::vector<Matrix> shifts;
  const int coarsest = reference_.level_within(kSide);
  for (int level = coarsest; level >= 0 && shifts.empty(); level = level == 1 ? 0 : level - 2) {
    const Array& whole = reference_.level(queue, level);
    const Shape size{std::min(whole.shape(0), kSide), std::min(whole.shape(1), kSide)};
    const Array part =
        queue.to_host(whole.view({{(whole.shape(0) - size[0]) / 2, (whole.shape(1) - size[1]) / 2}, size}));
    const Correlator correlator(part, size, {0}, std::max(0.8, std::ldexp(sigma_, -level)));
    for (const Matrix& shift : correlator.repeating_shifts()) add_if_real(queue, Model::kShift, shift, level, shifts);
  }
  return shifts;
}

std::vector<Matrix> Symmetry::find_turns(Queue& queue) const {
  const int level = reference_.level_within(96);
  const Array thumbnail = queue.to_host(reference_.level(queue, level));
  std::vector<double> angles;
  for (int degrees = 0; degrees <= 180; degrees += 3) angles.push_back(degrees);
  const Correlator correlator(thumbnail, thumbnail.shape(), angles, std::max(0.8, std::ldexp(sigma_, -level)));
  std::vector<Matrix> turns;
  for (const Matrix& turn : correlator.repeating_turns(thumbnail))
    add_if_real(queue, Model::kRigid, turn, level, turns);
  return turns;
}

std::vector<Matrix> Symmetry::repeats(Queue& queue, bool with_turns) const {
  const std::lock_guard lock(mutex_);
  if (!shifts_) shifts_ = find_shifts(queue);
  std::vector<Matrix> all = *shifts_;
  if (!with_turns) return all;
  if (!turns_) turns_ = find_turns(queue);
  all.insert(all.end(), turns_->begin(), turns_->end());
  return all;
}

Symmetry::Choice Symmetry::choose(Queue& queue, Pyramid& moving, const Matrix& found, const Matrix& expected) const {
  constexpr double kSlightTurn = 0.17;
  const bool is_turned = std::max(std::abs(rotation_of(found)), std::abs(rotation_of(expected))) > kSlightTurn;
  const std::vector<Matrix> all = repeats(queue, is_turned);
  Matrix best = found;
  std::vector<Matrix> tied;
  for (int round = 0; round < 8 && !all.empty(); ++round) {
    const std::vector<double> worse = refiner_.contest(queue, moving, best, each_after(best, all));
    tied.clear();
    for (size_t i = 0; i < all.size(); ++i) {
      if (worse[i] < kClearlyWorse) tied.push_back(all[i]);
    }
    const auto least = std::ranges::min_element(worse);
    if (*least > -kClearlyWorse) break;
    best = best * all[least - worse.begin()];
  }
  if (tied.empty()) return {best, {}};

  // A turn about one point of a lattice carries the frame far off, so the angle is settled before the place.
  const Extent& extent = refiner_.extent();
  const auto distance = [&](const Matrix& matrix) {
    const double turn = std::abs(rotation_of(matrix * expected.inverse()));
    return 1e3 * extent.radius * std::floor(turn / kSlightTurn) + extent.corner_distance(matrix, expected);
  };
  for (;;) {
    const Matrix nearest = std::ranges::min(each_after(best, tied), {}, distance);
    if (!(distance(nearest) < distance(best) - 0.1)) return {best, each_after(best, tied)};
    best = nearest;
  }
}

}  // namespace voxelmill
