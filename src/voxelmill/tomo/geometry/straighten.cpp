#include "voxelmill/tomo/geometry/straighten.hpp"

#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/remap.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill::tomo {

StagePtr straightened(const StagePtr& views, const Misplacement& how) {
  const Shape& shape = views->layout().shape;
  const double cosine = std::cos(radians(how.lean_deg)), sine = std::sin(radians(how.lean_deg));
  const double across = (1 - cosine) * how.center - sine * how.row_aspect * how.center_row;
  const double down = (1 - cosine) * how.center_row + sine / how.row_aspect * how.center;
  std::vector<CellMap> maps;
  for (int64_t view = 0; view < shape[0]; ++view) {
    maps.push_back({.to_bin = {cosine, sine * how.row_aspect, across + (how.bins.empty() ? 0 : how.bins[view])},
                    .to_row = {-sine / how.row_aspect, cosine, down + (how.rows.empty() ? 0 : how.rows[view])}});
  }
  return remapped(views, maps, rows_of(shape), shape.back());
}

}  // namespace voxelmill::tomo
