#pragma once

#include "voxelmill/core/fail.hpp"
#include "voxelmill/stream/axes.hpp"

namespace voxelmill {

/// The positions of Z, Y and X. Frames of unknown meaning pass for planes; time points do not.
inline std::vector<int> volume_axes(const Layout& layout, std::string_view operation) {
  std::vector<int> axes = spatial_axes(layout, 3, operation);
  const std::string letters{layout.axes[axes[0]], layout.axes[axes[1]], layout.axes[axes[2]]};
  require(letters.find_first_of("TC") == std::string::npos,
          "{} needs a volume, but the image has axes '{}'; if its frames are planes, name their axis Z (--axes)",
          operation, layout.axes);
  return axes;
}

/// A contiguous array of three or more axes as (n, z, y, x).
inline Array as_volumes(const Array& array) {
  const int64_t count = element_count({array.shape().begin(), array.shape().end() - 3});
  return array.reshape({count, array.shape(-3), array.shape(-2), array.shape(-1)});
}

}  // namespace voxelmill
