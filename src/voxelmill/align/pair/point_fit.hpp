#pragma once

#include <optional>
#include <vector>

#include "voxelmill/align/pair/model.hpp"

namespace voxelmill {

struct PointPair {
  Point from;
  Point to;
  double weight = 1;  ///< The inverse of its variance, up to a common factor.
};

struct PointFit {
  Matrix matrix;
  std::vector<PointPair> inliers;
  double residual_px = 0;     ///< Root mean square, over the inliers.
  double uncertainty_px = 0;  ///< At the frame's corners.
};

/// The transform that takes `from` to `to` for as many pairs as it can, within `tolerance_px`: RANSAC, in which each
/// better sample is refitted to its inliers (Chum, Matas and Kittler 2003). The same pairs give the same answer.
/// None if no plausible transform has more inliers than it needs pairs.
std::optional<PointFit> fit_robustly(Model model, const Extent& extent, const std::vector<PointPair>& pairs,
                                     double tolerance_px);

double residual_rms(const Matrix& matrix, const std::vector<PointPair>& pairs);

}  // namespace voxelmill
