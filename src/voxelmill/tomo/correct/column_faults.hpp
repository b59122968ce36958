#pragma once
// Tells the faults of a detector's columns from the sample's structure, in one sinogram.

#include <optional>
#include <vector>

namespace voxelmill::tomo {

/// What the sorted values of a column show. stripes.kernel writes it.
struct ColumnSummary {
  float level;   ///< The median.
  float excess;  ///< The usual amount by which it stands above its neighbours.
  float leeway;  ///< How much that varies with the rank. It does where the sample moves.
  float step;    ///< The part of the rise to the next column that nearly all ranks share.
};

/// Where the axis lies, and by how many bins that may be wrong.
struct Mirror {
  double bin, doubt;
};

/// From the sinogram's centre of mass, if the axis is not known.
Mirror mirror_of_row(const std::vector<ColumnSummary>& columns, std::optional<double> center);

/// For each column, the share of its excess that is the sample's. A real ring gives two peaks that are several bins
/// wide, and mirror images about the axis. If the ring's centre is off the axis, its peaks move, and their mirror may
/// then lie up to 8 bins aside.
std::vector<float> real_shares(const std::vector<ColumnSummary>& columns, Mirror mirror);

/// For each column, the offset of the band that it lies in, or 0. A band is from `narrowest` to `widest` bins between
/// two steady steps of opposite sign, which have no mirror image.
std::vector<float> band_offsets(const std::vector<ColumnSummary>& columns, Mirror mirror, int narrowest, int widest);

}  // namespace voxelmill::tomo
