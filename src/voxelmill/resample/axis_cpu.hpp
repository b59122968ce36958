#pragma once
// A table's pass over one tile, and which loops the CPU runs it with.

#include "voxelmill/resample/axis_table.hpp"

namespace voxelmill {

/// The tile is seen as (outer, length, inner), and becomes (outer, count, inner).
struct AxisTile {
  AxisTile(const AxisPass& pass, const Box& in, const Box& out, int64_t first_place)
      : table(pass.table),
        origin(in.start[pass.axis]),
        length(in.size[pass.axis]),
        first(out.start[pass.axis]),
        count(out.size[pass.axis]),
        inner(element_count({in.size.begin() + pass.axis + 1, in.size.end()})),
        place(first_place) {}

  const AxisTable& table;
  int64_t origin, length;  ///< The input's positions.
  int64_t first, count;    ///< The results.
  int64_t inner;
  int64_t place;  ///< Of the first result; see stream/rounding.hpp.
};

void resample_on_cpu(const AxisTile& pass, const Array& in, const Array& out);

/// Whether few values follow the pass's axis, and its results lie close together.
bool suits_columns(const AxisTile& pass);
/// Two passes along neighbouring axes, with nothing written to memory between them. `across` must suit columns.
void resample_two_axes_on_cpu(const AxisTile& down, const AxisTile& across, const Array& in, const Array& out);

}  // namespace voxelmill
