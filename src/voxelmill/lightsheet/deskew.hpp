#pragma once

#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

enum class SkewAxis { kY, kX };
enum class DeskewProjection { kNone, kZ, kY, kX };

struct DeskewOptions {
  std::optional<double> angle_deg;
  std::optional<double> pixel_size_um;
  std::optional<double> step_um;
  SkewAxis skew = SkewAxis::kY;
  bool rotate = true;
  bool reverse = false;
  double fill = 0;
  Shape crop;
  Shape bin{1};
  DeskewProjection projection = DeskewProjection::kNone;
  std::optional<DType> dtype;

  void describe(OptionList& list);
};

/// Turns each volume of a stage-scanned light sheet into a true one. With skew y, raw[k, j, x] lies at
/// Y = k·step + j·pixel·cos a and at height H = j·pixel·sin a; skew x swaps the roles of x and y.
///
/// Unrotated, out[k, j, x] = raw[k, j - k·s, x] with s = step·cos a / pixel, linear in j; that axis grows by
/// ceil(s·(nz - 1)), and planes are step·sin a apart. Beyond a plane's first and last row lies `fill`.
///
/// Rotated, the shape is (round(ny·sin a), round(nz·step / pixel + ny·cos a), nx), in steps of the pixel size, with H =
/// 0 in the last plane. A voxel blends the two planes on either side of it by distance, each sampled linearly at the
/// foot of the perpendicular. A foot beyond a plane's edge takes the edge; beyond the first and last plane lies `fill`.
///
/// Positions are exact to 1e-6 pixels plus 1.5e-7 steps at any size, and do not depend on tiles or
/// crops.
/// The crop, the binning and the projection follow in that order; a projection has no axis of its own.
StagePtr deskew(StagePtr input, const DeskewOptions& options);
Image deskew(const Image& image, const DeskewOptions& options, const Execution& execution = {});

}  // namespace voxelmill
