#pragma once

#include "voxelmill/align/elastic/nodes.hpp"

namespace voxelmill {
class Queue;
}

namespace voxelmill::elastic {

/// The orthonormal basis in which a field is estimated, on a device.
///
/// Along each axis it is the modes of a free beam: a constant, a ramp, and then waves that are straight at their ends,
/// so that the edges of a frame are bound to nothing. The modes are sorted into bands of like frequency. Those that
/// vary only along the slowest axis, as the motion during a scan does, have bands of their own. Band 0 is the constant.
struct Modes {
  static constexpr int kMostBands = 96;

  Modes(Queue& queue, const NodeGrid& grid);

  int bands = 0;
  /// For each axis in turn, the table [node][mode] and then [mode][node].
  Array tables;
  /// For each band: its squared frequency in true lengths; its number of modes; whether it is of the scan; and the
  /// number of modes along each axis that hold it.
  Array band_facts;
  Array band_of;  ///< For each mode.
  Array members;  ///< The modes, band after band.
};

/// c[m][n] = Σ a[m · a_row + k · a_step] · b[k · b_step + n], on the CPU. The rows of c follow each other, and
/// `depth` is at most 136.
void multiply_tables(float* c, const float* a, int a_row, int a_step, const float* b, int b_step, int rows, int columns,
                     int depth);

}  // namespace voxelmill::elastic
