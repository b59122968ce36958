// Warping through transforms that are known beforehand, so that any box needs only the box that it maps to.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/transform/mapping.hpp"
#include "voxelmill/transform/warp_step.hpp"

namespace voxelmill {
namespace {

/// A frame of at most so many pixels is not split.
constexpr int64_t kSmallFrame = 1 << 18;
/// The CPU's loop over a row starts afresh at multiples of this, so tiles that do equal the whole.
constexpr int64_t kColumnsAtOnce = 512;
/// A box of more frames than this takes them whole, which spares the planning of tiles a look at each.
constexpr int64_t kMostFramesBounded = 256;

class KnownWarp : public WarpStep {
 public:
  KnownWarp(const Setting& setting, FrameTransforms known) : WarpStep(setting), known_(std::move(known)) {
    for (const Transform& transform : known_.transforms) {
      if (transform.field && !grid_) grid_ = transform.field;
      require(!transform.field || transform.field.has_grid_of(grid_), "the frames' fields must all have one grid");
      keeping_planes_ += keeps_planes(transform) ? 1 : 0;
    }
    if (element_count(setting.shape) <= kSmallFrame && dimensions() == 2) return;
    for (const Transform& transform : known_.transforms) ranges_.push_back(transform.field.range());
  }

 private:
  size_t choice_for(const Box& box, int64_t frame) const { return known_.choose(index_of(box, frame)); }

  Box widen(const Box& box) const override {
    if (ranges_.empty()) return with_whole_frames(box, layout().shape);
    Box wide = box;
    const int x = box.ndim() - 1;
    if (keeping_planes_ > 0)
      wide.set_range(x, box.start[x] / kColumnsAtOnce * kColumnsAtOnce, round_up(box.end(x), kColumnsAtOnce),
                     layout().shape[x]);
    return wide;
  }

  /// Widens `low` and `high` to hold where a box goes. False if a part of it goes to infinity.
  bool hold_image(const Box& box, size_t choice, Point3& low, Point3& high) const {
    const MappingPlan::Ints start = spatial_part(box.start, 0), size = spatial_part(box.size, 1);
    Point3 from = ranges_[choice].first, to = ranges_[choice].second;
    for (int axis = 0; axis < 3; ++axis) from[axis] += start[axis], to[axis] += start[axis] + size[axis] - 1;
    const Matrix4 matrix = facing_forward(known_.transforms[choice].matrix);
    for (const Point3& corner : corners_between(from, to)) {
      const Point3 p = matrix(corner);
      if (!(matrix.divisor(corner) > 0) || !std::isfinite(p[0] + p[1] + p[2])) return false;
      for (int axis = 0; axis < 3; ++axis)
        low[axis] = std::min(low[axis], p[axis]), high[axis] = std::max(high[axis], p[axis]);
    }
    return true;
  }

  Box input_box(const Box& box) const override {
    const Shape& shape = input()->layout().shape;
    Box in = with_whole_frames(box, shape);
    const bool is_whole = box == with_whole_frames(box, layout().shape) && 2 * box.count() > in.count();
    if (ranges_.empty() || is_whole || frames_in(box) > kMostFramesBounded) return in;
    Point3 low{INFINITY, INFINITY, INFINITY}, high{-INFINITY, -INFINITY, -INFINITY};
    for (int64_t frame = 0; frame < frames_in(box); ++frame) {
      if (!hold_image(box, choice_for(box, frame), low, high)) return in;
    }
    for (int along = 0; along < known_.dimensions; ++along) {
      const int axis = box.ndim() - 1 - along;
      const auto pixel = [&](double place) {
        return static_cast<int64_t>(std::clamp(place, 0.0, static_cast<double>(shape[axis] - 1)));
      };
      // Beyond the taps: the reach of the spline's filter, and the overhang of the CPU's vectors.
      const int64_t margin =
          (sampling().interpolation == Interpolation::kSpline ? 17 : 3) + (keeping_planes_ == 0 || along == 2 ? 0
                                                                           : along == 0                       ? 24
                                                                                                              : 6);
      in.set_range(axis, pixel(low[along]) - margin + 1, pixel(high[along]) + margin + 1, shape[axis]);
    }
    return in;
  }

  Cost own_cost(const Box& box) const override {
    Cost cost = warping_cost(box, input_box(box), keeping_planes_ == known_.transforms.size());
    if (grid_) cost.bytes += 2 * frames_in(box) * grid_.nodes.bytes();
    return cost;
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    std::vector<Transform> transforms(frames_in(out.box));
    for (int64_t i = 0; i < std::ssize(transforms); ++i) transforms[i] = known_.transforms[choice_for(out.box, i)];
    warp_tile(queue, in, out, std::move(transforms));
  }

  FrameTransforms known_;
  size_t keeping_planes_ = 0;                      // How many of them.
  DisplacementField grid_;                         // The first of the fields, if there are any.
  std::vector<std::pair<Point3, Point3>> ranges_;  // Of each field. Empty if frames are not split.
};

}  // namespace

StagePtr warp_through(StagePtr input, FrameTransforms known, const Sampling& sampling, const Shape& shape) {
  return build_warp(std::move(input), known.dimensions, sampling, shape, [&](const WarpStep::Setting& setting) {
    return std::make_shared<KnownWarp>(setting, std::move(known));
  });
}

}  // namespace voxelmill
