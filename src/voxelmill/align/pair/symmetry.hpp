#pragma once
// Scenes that repeat, such as lattices and pairs of like beads, fit under several transforms.

#include <mutex>

#include "voxelmill/align/pair/refine.hpp"

namespace voxelmill {

/// The shifts and rotations under which a reference looks like itself. Each kind is sought when first asked for.
/// Safe from any thread.
class Symmetry {
 public:
  /// Both must outlive it. `sigma` is from best_smoothing.
  Symmetry(Pyramid& reference, const Refiner& refiner, double sigma)
      : reference_(reference), refiner_(refiner), sigma_(sigma) {}

  struct Choice {
    Matrix matrix;
    /// The other transforms next to it that the pixels cannot tell from it. None if it stands alone.
    std::vector<Matrix> rivals;
  };
  /// Of `found` and its repeats, the one that fits clearly best, or else the one nearest to `expected`.
  Choice choose(Queue& queue, Pyramid& moving, const Matrix& found, const Matrix& expected) const;
  std::vector<Matrix> repeats(Queue& queue, bool with_turns) const;

 private:
  std::vector<Matrix> find_shifts(Queue& queue) const;
  std::vector<Matrix> find_turns(Queue& queue) const;
  /// Adds a proposal from a level of the pyramid, and its inverse, if the pixels bear it out.
  void add_if_real(Queue& queue, Model model, const Matrix& proposal, int level, std::vector<Matrix>& known) const;

  Pyramid& reference_;
  const Refiner& refiner_;
  double sigma_;
  mutable std::mutex mutex_;
  mutable std::optional<std::vector<Matrix>> shifts_, turns_;
};

}  // namespace voxelmill
