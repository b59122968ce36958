#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// The level below nearly all pixels of a float32 image whose last axes are (y, x), if a tenth of its area is evenly
/// dark; otherwise 0, since the darkest parts are then the sample's. Pixels that are 0 in areas, or not finite, are
/// passed over.
double find_camera_offset(Stage& image, const Execution& execution);

}  // namespace voxelmill
