#pragma once

#include <functional>
#include <optional>

#include "voxelmill/align/elastic/elastic.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Fewer planes leave none between which a gradient along Z could be compared.
constexpr int64_t kFewestPlanes = 5;

/// One gray (z, y, x) stage of a native type, with its voxel size. The other axes are merged, by their mean or else
/// their maximum. Throws, naming `argument`, unless it has planes enough.
StagePtr gray_volume(StagePtr input, std::string_view argument, bool takes_maximum = false);

/// The true length of a voxel along x, y and z, in micrometres; none unless all three are known.
std::optional<Point3> voxel_lengths(const Layout& layout);

/// Corrects a plane for estimating. It may return the plane itself.
using CorrectPlane = std::function<Array(Queue& queue, const Array& plane)>;

/// Brings volumes onto a device, in blocks large enough for a pair to be compared within the memory budget. They are
/// read in tiles, and so are never whole in memory unless that fits.
class VolumeLoader {
 public:
  /// `like` is the reference, from gray_volume, and `largest` the voxels of the largest volume that will be loaded.
  VolumeLoader(Queue& queue, const Layout& like, int64_t largest, CorrectPlane correct, const Execution& execution);

  /// `region` is empty, or the x, y, width and height of each plane that is used.
  elastic::Scene load(StagePtr volume, const Shape& region = {}) const;

 private:
  Queue& queue_;
  CorrectPlane correct_;
  Execution execution_;
  elastic::Scene like_;
};

}  // namespace voxelmill
