#include "voxelmill/align/pair/model_choice.hpp"

#include <algorithm>
#include <cmath>

namespace voxelmill {
namespace {

constexpr double kClearDeviations = 4.5;

bool shows_rotation(const std::optional<Refinement>& rigid, const Extent& extent) {
  if (!rigid || !std::isfinite(rigid->uncertainty_px)) return false;
  const double turn_px =
      extent.corner_distance(rigid->matrix, reduced(Model::kShift, rigid->matrix, rigid->fit->centre_of_detail()));
  return turn_px > std::max(3 * rigid->uncertainty_px, 0.02);
}

/// A compact object says little of rotation, and what it says is no reason to doubt its shift.
void allow_for_turn(Refinement& shift, const Widening& turn) {
  if (turn.deviations > 2 && turn.corner_px < 3 * turn.deviations * shift.uncertainty_px) {
    const double likely_px = turn.corner_px * std::sqrt(1 - 4 / (turn.deviations * turn.deviations));
    shift.uncertainty_px = std::hypot(shift.uncertainty_px, likely_px);
  }
}

}  // namespace

std::optional<Refinement> refine_under(Model model, const Refiner& refiner, Queue& queue, Pyramid& moving,
                                       const Matrix& start, int start_level, bool judge) {
  const auto refine = [&](Model own, const Matrix& from) {
    return refiner.refine(queue, moving, own, from, start_level, judge);
  };
  if (model != Model::kAuto) return refine(model, start);
  const Extent& extent = refiner.extent();
  Matrix unturned = reduced(Model::kShift, start, extent.centre());
  const bool starts_turned = extent.corner_distance(start, unturned) > std::ldexp(0.5, start_level);
  if (starts_turned) {
    std::optional<Refinement> rigid = refine(Model::kRigid, start);
    if (shows_rotation(rigid, extent)) return rigid;
    if (rigid) unturned = reduced(Model::kShift, rigid->matrix, rigid->fit->centre_of_detail());
  }
  std::optional<Refinement> shift = refine(Model::kShift, unturned);
  if (!shift) return shift;
  const Widening turn = shift->fit->widening(Model::kRigid);
  if (turn.deviations > kClearDeviations - 1) {
    if (std::optional<Refinement> rigid = refine(Model::kRigid, shift->matrix);
        shows_rotation(rigid, extent) &&
        (turn.deviations > kClearDeviations ||
         extent.corner_distance(rigid->matrix, shift->matrix) > kClearDeviations * rigid->uncertainty_px))
      return rigid;
  }
  allow_for_turn(*shift, turn);
  return shift;
}

bool settle_as_shift(Refinement& shift) {
  const Widening turn = shift.fit->widening(Model::kRigid);
  allow_for_turn(shift, turn);
  return turn.deviations <= kClearDeviations - 1;
}

WiderModel wider_model(const Refinement& refined) {
  const auto is_clear = [](const Widening& wider) {
    return wider.deviations > 2 * kClearDeviations - 2 && wider.corner_px > 0.3;
  };
  if (refined.model >= Model::kAffine) return {};
  const Widening affine = refined.fit->widening(Model::kAffine);
  if (!is_clear(affine)) return {};
  for (const Model model : {Model::kRigid, Model::kSimilarity}) {
    if (model <= refined.model) continue;
    const Widening wider = refined.fit->widening(model);
    if (is_clear(wider) && wider.corner_px > 0.85 * affine.corner_px) return {model, wider.corner_px};
  }
  return {Model::kAffine, affine.corner_px};
}

}  // namespace voxelmill
