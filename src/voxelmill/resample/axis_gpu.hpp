#pragma once
// How a GPU runs a table's pass over one tile. axis_cpu.hpp has the CPU's ways.

#include "voxelmill/resample/axis_cpu.hpp"

namespace voxelmill {

/// A table's arrays on a device.
struct ResidentTable {
  Array starts, weights;
};

/// One for each pass. They travel together, since a transfer takes longer than a small pass.
std::vector<ResidentTable> upload_tables(Queue& queue, const std::vector<AxisPass>& passes);

void resample_on_gpu(Queue& queue, const AxisTile& pass, const ResidentTable& table, const Array& in, const Array& out);

/// Whether two passes along neighbouring axes have so few taps that each result is best made from the input alone.
bool suits_one_launch(const AxisTile& down, const AxisTile& across);
/// Gives the same bits as the two passes in turn. `tables` are theirs.
void resample_two_axes_on_gpu(Queue& queue, const AxisTile& down, const AxisTile& across,
                              std::span<const ResidentTable> tables, const Array& in, const Array& out);

}  // namespace voxelmill
