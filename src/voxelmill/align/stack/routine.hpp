#pragma once
// Most frames of a long movie move and match much as those that were surveyed. Those are registered in batches.

#include "voxelmill/align/stack/target.hpp"

namespace voxelmill {

class Routine {
 public:
  /// None if the movie is short, the device runs no kernels, or the survey's frames leave doubts.
  static std::optional<Routine> of(const Frames& frames, const Target& target);
  /// How many frames of this size a batch has. It needs no more memory than registering one alone may.
  static int64_t batch_length(const Shape& frame_shape);
  static constexpr int64_t kShortestMovie = 64;

  /// For the frames from `first` on, given as (n, y, x) and corrected. Any that is unusual gets the full search.
  std::vector<Finding> find(Queue& queue, int64_t first, const Array& frames) const;

 private:
  const Target* target_ = nullptr;
  std::map<int64_t, Matrix> surveyed_;  ///< To the reference.
  double least_correlation_ = 0;
};

}  // namespace voxelmill
