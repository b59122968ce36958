#pragma once
// Small pieces of tiles on the host. Every place, size and offset of a mosaic is (z, y, x), also in 2D.

#include <Eigen/Core>
#include <complex>
#include <vector>

#include "voxelmill/core/array.hpp"

namespace voxelmill::mosaic {

using Vector = Eigen::Vector3d;
using Square = Eigen::Matrix3d;
using Whole = Eigen::Array<int64_t, 3, 1>;

inline Whole rounded(const Vector& vector) { return vector.array().round().cast<int64_t>(); }
inline Vector as_vector(const Whole& whole) { return whole.cast<double>().matrix(); }

/// A box within a tile.
struct Extent {
  Whole start, size;
};

/// What a tile of `shape` shares with one whose first pixel lies at `offset` in it. A size may be 0.
Extent shared_extent(const Whole& shape, const Whole& offset);

struct Patch {
  Patch() = default;
  explicit Patch(const Whole& lengths) : size(lengths), values(Eigen::ArrayXf::Zero(lengths.prod())) {}

  int64_t index(int64_t z, int64_t y, int64_t x) const { return (z * size[1] + y) * size[2] + x; }

  Whole size = Whole::Zero();
  Eigen::ArrayXf values;  ///< NaN where nothing was measured.
};

/// The same box in each channel that is compared.
using Layers = std::vector<Patch>;

/// Sums over a cube of 2 · radius + 1 a side, with zeros outside the patch.
Patch box_sums(Patch patch, int radius);
/// The values less their mean within about 2 · `radius`, times `weights`, by which that mean is weighted too. NaN gives
/// 0.
Patch detail_of(const Patch& patch, Eigen::ArrayXf weights, int radius);
/// The standard deviation of white noise, from second differences along the rows. Fine texture counts as noise.
double noise_of(const Patch& patch);
/// Brings pixels that stand far out from most of their neighbours near to them. One that no lens could make is
/// replaced, unless the patch is binned: there a bead may be one pixel.
void limit_spikes(Patch& patch, bool is_binned);

/// The half spectrum of a patch that is padded with zeros to `padded`, which fft_shape gave.
Eigen::ArrayXcf spectrum_of(const Patch& patch, const Whole& padded);
/// The inverse of spectrum_of.
Patch patch_of(Eigen::ArrayXcf spectrum, const Whole& padded);
Whole fft_shape(const Whole& least);

}  // namespace voxelmill::mosaic
