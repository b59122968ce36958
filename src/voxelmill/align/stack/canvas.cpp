#include "voxelmill/align/stack/canvas.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

/// The first and the last pixel of a box.
using Sides = std::array<Point3, 2>;

bool is_empty(const Sides& sides) {
  return sides[0][0] > sides[1][0] || sides[0][1] > sides[1][1] || sides[0][2] > sides[1][2];
}

/// Shrinks a box until a frame covers it, taking from the side that brings a stray corner in soonest. A field is taken
/// to move each corner as far out as it moves any point.
void shrink_into(Sides& sides, const Transform& transform, const Point3& last, int dimensions) {
  const auto [least, greatest] = transform.field.range();
  const Sides bends{least, greatest};
  const auto excess = [&](const Point3& corner) {
    const Point3 p = transform.matrix(corner);
    double sum = 0;
    for (int axis = 0; axis < dimensions; ++axis) sum += std::max({-p[axis], p[axis] - last[axis], 0.0});
    return sum;
  };
  for (bool moved = true; moved && !is_empty(sides);) {
    moved = false;
    for (int corner = 0; corner < 1 << dimensions; ++corner) {
      const auto side = [corner](int axis) { return corner >> axis & 1; };
      Point3 p{};
      for (int axis = 0; axis < 3; ++axis) p[axis] = sides[side(axis)][axis] + bends[side(axis)][axis];
      if (excess(p) < 0.25) continue;
      const auto excess_after = [&](int axis) {
        Point3 inward = p;
        inward[axis] += 1 - 2 * side(axis);
        return axis < dimensions ? excess(inward) : INFINITY;
      };
      const int axis = std::min({1, 0, 2}, [&](int one, int other) { return excess_after(one) < excess_after(other); });
      sides[side(axis)][axis] += 1 - 2 * side(axis);
      moved = true;
    }
  }
}

}  // namespace

void fit_canvas(Alignment& alignment, Canvas canvas) {
  if (canvas == Canvas::kKeep) return;
  const Point3 last{static_cast<double>(alignment.frame_shape[1] - 1),
                    static_cast<double>(alignment.frame_shape[0] - 1),
                    static_cast<double>(std::max<int64_t>(alignment.planes - 1, 0))};
  Sides sides{{{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}}};
  for (const Registration& frame : alignment.frames) {
    const auto [least, greatest] = frame.field.range();
    for (const Point3& corner : corners_between({}, last)) {
      const Point3 p = frame.transform().matrix.inverse()(corner);
      for (int axis = 0; axis < 3; ++axis) {
        sides[0][axis] = std::min(sides[0][axis], std::round(p[axis] - greatest[axis]));
        sides[1][axis] = std::max(sides[1][axis], std::round(p[axis] - least[axis]));
      }
    }
  }
  if (!(std::max({sides[1][0] - sides[0][0], sides[1][1] - sides[0][1], sides[1][2] - sides[0][2]}) < 1 << 24))
    fail(ErrorCode::kResult, "the frames spread too far for one canvas; keep the canvas");
  if (canvas == Canvas::kCrop) {
    for (const Registration& frame : alignment.frames)
      shrink_into(sides, frame.transform(), last, alignment.planes > 0 ? 3 : 2);
    if (is_empty(sides)) fail(ErrorCode::kResult, "the frames have no area in common; keep or expand the canvas");
  }
  const auto length = [&](int axis) { return static_cast<int64_t>(sides[1][axis] - sides[0][axis]) + 1; };
  alignment.origin = {sides[0][0], sides[0][1]};
  alignment.canvas_shape = {length(1), length(0)};
  if (alignment.planes == 0) return;
  alignment.origin_z = sides[0][2];
  alignment.canvas_planes = length(2);
}

}  // namespace voxelmill
