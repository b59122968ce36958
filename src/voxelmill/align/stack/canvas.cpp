#include "voxelmill/align/stack/canvas.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

/// Left, top, right and bottom.
using Sides = std::array<double, 4>;

/// Shrinks a rectangle until a frame covers it, taking from the side that brings a stray corner in soonest.
void shrink_into(Sides& sides, const Matrix& matrix, const Point& last) {
  const auto excess = [&](double x, double y) {
    const Point p = matrix({x, y});
    return std::max({-p.x, p.x - last.x, 0.0}) + std::max({-p.y, p.y - last.y, 0.0});
  };
  for (bool moved = true; moved && sides[0] <= sides[2] && sides[1] <= sides[3];) {
    moved = false;
    for (int corner = 0; corner < 4; ++corner) {
      double &x = sides[corner % 2 * 2], &y = sides[1 + corner / 2 * 2];
      const double dx = corner % 2 == 0 ? 1 : -1, dy = corner / 2 == 0 ? 1 : -1;
      if (excess(x, y) < 0.25) continue;
      excess(x + dx, y) < excess(x, y + dy) ? x += dx : y += dy;
      moved = true;
    }
  }
}

}  // namespace

void fit_canvas(Alignment& alignment, Canvas canvas) {
  if (canvas == Canvas::kKeep) return;
  const Extent extent(alignment.frame_shape[0], alignment.frame_shape[1]);
  Sides sides{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const Registration& frame : alignment.frames) {
    for (const Point corner : extent.corners) {
      const Point p = frame.matrix.inverse()(corner);
      sides = {std::min(sides[0], std::round(p.x)), std::min(sides[1], std::round(p.y)),
               std::max(sides[2], std::round(p.x)), std::max(sides[3], std::round(p.y))};
    }
  }
  if (!(std::max(sides[2] - sides[0], sides[3] - sides[1]) < 1 << 24))
    fail(ErrorCode::kResult, "the frames spread too far for one canvas; keep the canvas");
  if (canvas == Canvas::kCrop) {
    for (const Registration& frame : alignment.frames) shrink_into(sides, frame.matrix, extent.corners[3]);
    if (sides[0] > sides[2] || sides[1] > sides[3])
      fail(ErrorCode::kResult, "the frames have no area in common; keep or expand the canvas");
  }
  alignment.origin = {sides[0], sides[1]};
  alignment.canvas_shape = {static_cast<int64_t>(sides[3] - sides[1]) + 1,
                            static_cast<int64_t>(sides[2] - sides[0]) + 1};
}

}  // namespace voxelmill
