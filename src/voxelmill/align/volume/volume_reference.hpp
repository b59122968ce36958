#pragma once

#include <map>

#include "voxelmill/align/elastic/elastic.hpp"
#include "voxelmill/align/volume/volume_fit.hpp"
#include "voxelmill/align/volume/volume_search.hpp"

namespace voxelmill {

/// One that is not ok keeps the best transform that was tried, if there was one.
struct VolumeFinding : Registration {
  VolumeFit fit;
  Model model = Model::kShift;  ///< The one that was fitted.
  bool is_match = false;        ///< Whether the volumes agree better than by chance.
  bool is_ambiguous = false;
  double rival_px = 0;  ///< How far off a transform lies that fits about as well.
};

/// A volume that is prepared once, against which the global motion of others is found.
///
/// Cross-correlation on a coarse rung proposes a shift, and Gauss-Newton steps take it from there to the finest rung
/// that is of use. If that leaves doubt, finer rungs are searched, and then turns: any about an axis, and up to 30°
/// about any line.
class VolumeReference {
 public:
  /// `size` is the reference's own, unbinned. For the elastic model, it finds the motion under the field.
  VolumeReference(Queue& queue, const elastic::Scene& reference, const elastic::Triple& size,
                  const RegisterOptions& options);

  /// The search is among the shifts of `start`, and its turns if the model has them.
  VolumeFinding find(Queue& queue, const elastic::Scene& moving, const Matrix4& start = {});
  bool is_blank() const { return is_blank_; }

 private:
  struct Pair;

  VolumeFit refine(const Pair& pair, Model model, const Matrix4& start, size_t from, size_t to) const;
  std::array<VolumeSearch::Match, 2> search(size_t rung, const Array& faded, const Matrix4& start) const;
  std::vector<Matrix4> promising_turns(const Pair& pair, const Matrix4& start) const;
  VolumeFinding best_match(const Pair& pair, Model model, const Matrix4& start);
  bool is_within_reach(const Matrix4& matrix) const;
  void correct_depth(const Pair& pair, VolumeFit& fit) const;
  VolumeFinding judged(VolumeFinding found) const;

  RegisterOptions options_;
  bool is_under_field_;
  VolumeExtent extent_;
  elastic::Ladder ladder_;
  std::vector<Array> rungs_;
  size_t judging_rung_ = 0;  // On which candidates are compared.
  std::map<size_t, VolumeSearch> searches_;
  bool is_blank_;
};

}  // namespace voxelmill
