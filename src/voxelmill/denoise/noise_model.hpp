#pragma once

#include <array>
#include <vector>

namespace voxelmill {

/// A pixel whose expectation is m has the variance gain · (m − offset) + read_noise². The spectra have a mean of 1.
struct NoiseModel {
  double gain = 0;
  double offset = 0;
  double read_noise = 0;
  /// The relative variance of each coefficient of an 8×8 cosine transform within a plane, row by row.
  std::vector<double> plane_spectrum = std::vector<double>(64, 1.0);
  /// The same for four planes.
  std::vector<double> depth_spectrum = std::vector<double>(4, 1.0);
  /// What it was fitted to, if it was: rising means, and the variance that was measured at each.
  std::vector<double> measured_means, measured_variances;

  bool is_silent() const { return gain == 0 && read_noise == 0; }
  bool is_white() const;
  /// Of the mean of `count` frames.
  NoiseModel averaged(double count) const;
  /// Of the means of 2×2 pixels, and of two planes if `in_depth`.
  NoiseModel halved(bool in_depth) const;
  /// The relative variances of the cosine transform of a 4×4×4 block.
  std::vector<double> cube_spectrum() const;
};

/// Scales a spectrum to a mean of 1, and gives the mean that it had.
double normalise_spectrum(std::vector<double>& spectrum);

/// Coefficient k of the orthonormal cosine transform of `length` samples weighs sample i by this.
double cosine_basis(int length, int k, int i);

}  // namespace voxelmill
