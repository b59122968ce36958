#pragma once
// What the CPU and GPU forms of SIFT share. scale_space.kernel has the same structs.

#include <array>
#include <vector>

#include "voxelmill/features/sift.hpp"

namespace voxelmill {

/// No extremum is taken this near an octave's edge.
constexpr int kSiftBorder = 5;

/// Where each octave's `scales + 3` Gaussian levels lie in one array of floats.
struct Octaves {
  static constexpr int kMost = 16;
  std::array<int64_t, kMost> offset{};
  std::array<int, kMost> height{};
  std::array<int, kMost> width{};
  std::array<int, kMost> first_tile{};  ///< For the kernel that searches all octaves at once.
  int count = 0;
  float sigma = 0;
  /// Pixel p of the first octave lies at p · spacing + origin in the frame.
  float spacing = 1;
  float origin = 0;
};

/// An extremum after its sub-pixel fit, in its octave's pixels.
struct Extremum {
  float x;
  float y;
  float sigma;
  float response;
  int octave;
  int level;
  int row;
  int column;
};

struct ScaleSpace {
  ScaleSpace(const Array& frame, const SiftOptions& options);

  /// The total blur of a level, in its octave's pixels.
  double level_sigma(int level) const;
  Array level(const Array& pyramid, int octave, int index) const;

  Octaves octaves;
  int scales;
  int64_t floats = 0;
  int tiles = 0;
  bool upsampled;
  std::vector<float> first_blur;  ///< From the frame's own assumed blur of 0.5 pixels to level 0.
  float threshold;
  float edge_limit;  ///< On trace² / determinant.
  int64_t most_keypoints;
};

/// `range` holds the two values that stand for 0 and 1. `mask` is uint8, or none.
Keypoints sift_on_cpu(Queue& queue, const Array& frame, const Array& range, const Array& mask, const ScaleSpace& space);
Keypoints sift_on_gpu(Queue& queue, const Array& frame, const Array& range, const Array& mask, const ScaleSpace& space);

}  // namespace voxelmill
