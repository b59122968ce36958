#pragma once

#include <vector>

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/vector3.hpp"

namespace voxelmill::tomo {

/// Takes the cell c = (bin, row, 1) to bin to_bin · c / to_depth · c, and likewise to a row.
struct CellMap {
  Vector3 to_bin{1, 0, 0}, to_row{0, 1, 0}, to_depth{0, 0, 1};
};

/// Resamples float32 views onto `rows` and `bins`, by Catmull-Rom interpolation. `maps` says, for each view, where a
/// new cell lies in the old view. Borders clamp. Views that would stay within a thousandth of a cell stay as they are.
StagePtr remapped(const StagePtr& views, const std::vector<CellMap>& maps, int64_t rows, int64_t bins);
/// Its transpose, between whole arrays of (views, rows, bins).
void remap_transposed(Queue& queue, const std::vector<CellMap>& maps, const Array& of_new, const Array& of_old);

}  // namespace voxelmill::tomo
