#pragma once
// Joins the tiles of a mosaic, in 2D or 3D. docs/stitching.md has the method.

#include <optional>
#include <string>
#include <vector>

#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class OptionList;

enum class TileSampling { kNearest, kLinear, kCubic };

struct StitchOptions {
  /// Rows and columns of tiles. Without this and `positions_px`, the tiles' own stage positions are used.
  Shape grid;
  double overlap = 0.1;
  bool snake = false;
  bool by_columns = false;
  /// (y, x) or (z, y, x) for each tile in turn.
  std::vector<double> positions_px;
  bool refine = true;
  std::optional<double> max_shift_px;
  std::optional<bool> volume;
  std::optional<int> channel;
  /// "auto" or "none", unless `flat` is set.
  std::string shading = "auto";
  Image flat;
  std::vector<double> dark;
  bool blend = true;
  TileSampling interpolation = TileSampling::kCubic;
  double fill = 0;
  std::optional<DType> dtype;

  void describe(OptionList& list);
};

/// Measures the tiles at once, and gives the mosaic as a stage that reads only the tiles that a region meets. The tiles
/// lie along the axis M, or else along the first, which the result lacks.
///
/// The report has the values "positions_px" (where each tile's first pixel lies in the mosaic), "placed_by_stage" and
/// "dark"; the tables "tiles" and "links"; and, if shading is removed, the array "shading", which is a valid `flat`.
/// Throws if the tiles do not overlap or match, unless `refine` is off.
Outcome stitch(StagePtr tiles, const StitchOptions& options = {}, const Execution& execution = {});

}  // namespace voxelmill
