#pragma once

#include <cstddef>
#include <vector>

namespace voxelmill::tomo {

/// A linear fit of a few unknowns, by its normal equations.
class LeastSquares {
 public:
  explicit LeastSquares(size_t unknowns) : rows_(unknowns, std::vector<double>(unknowns + 1)) {}

  /// One equation: terms · unknowns = value.
  void add(const std::vector<double>& terms, double value, double weight = 1);
  /// An unknown that those before it already account for is 0.
  std::vector<double> solution() const;

 private:
  std::vector<std::vector<double>> rows_;  ///< Each ends in its right side.
};

}  // namespace voxelmill::tomo
