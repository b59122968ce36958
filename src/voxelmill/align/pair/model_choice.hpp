#pragma once
// Choosing between a shift and a rigid motion, and noticing that a wider model would fit better.

#include "voxelmill/align/pair/refine.hpp"

namespace voxelmill {

/// As Refiner::refine, but kAuto gives a rigid motion if the rotation is beyond doubt, and a shift otherwise. The
/// uncertainty of such a shift includes a rotation that is likely but not proven.
std::optional<Refinement> refine_under(Model model, const Refiner& refiner, Queue& queue, Pyramid& moving,
                                       const Matrix& start, int start_level, bool judge);

/// For a shift that was refined under kAuto by other means: does the same to its uncertainty, and says whether it
/// leaves no rotation that is worth trying.
bool settle_as_shift(Refinement& shift);

/// A model that would fit clearly better than the one that was used.
struct WiderModel {
  Model model = Model::kAuto;  ///< kAuto if there is none.
  double corner_px = 0;        ///< How far it would move the corners.
};

WiderModel wider_model(const Refinement& refined);

}  // namespace voxelmill
