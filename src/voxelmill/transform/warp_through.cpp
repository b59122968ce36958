// Warping through transforms that are known beforehand, so that any box needs only the box that it maps to.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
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
  KnownWarp(const Setting& setting, FrameTransforms known)
      : WarpStep(setting), known_(std::move(known)), frame_pixels_(element_count(setting.shape)) {
    const MappingPlan::Ints size = sizes_of(setting.shape);
    const Point3 centre{(size[0] - 1) / 2.0, (size[1] - 1) / 2.0, 0};
    for (Transform& transform : known_.transforms) {
      // Scaled so that the divisor is 1 at the centre, and positive on the side that is kept.
      const double divisor = transform.matrix.divisor(centre);
      for (int i = 0; i < 16; ++i) transform.matrix.values[i] /= divisor == 0 || i / 4 == 2 ? 1 : divisor;
      if (transform.field && !grid_) grid_ = transform.field;
      require(!transform.field || transform.field.has_grid_of(grid_), "the frames' fields must all have one grid");
    }
    if (frame_pixels_ <= kSmallFrame && known_.dimensions == 2) return;
    for (const Transform& transform : known_.transforms) ranges_.push_back(transform.field.range());
  }

 private:
  bool is_plain() const { return known_.dimensions == 2 && !grid_; }
  size_t choice_for(const Box& box, int64_t frame) const { return known_.choose(index_of(box, frame)); }
  /// The spatial part of a box's start or size.
  Shape spatial(const Shape& all) const { return {all.begin() + first_spatial(), all.end()}; }
  MappingPlan::Ints start_of(const Box& box) const {
    MappingPlan::Ints start = sizes_of(spatial(box.start));
    if (known_.dimensions == 2) start[2] = 0;
    return start;
  }

  Box widen(const Box& box) const override {
    if (ranges_.empty()) return with_whole_frames(box, layout().shape);
    Box wide = box;
    const int x = box.ndim() - 1;
    if (is_plain())
      wide.set_range(x, box.start[x] / kColumnsAtOnce * kColumnsAtOnce, round_up(box.end(x), kColumnsAtOnce),
                     layout().shape[x]);
    return wide;
  }

  /// Widens `low` and `high` to hold where a box goes. False if a part of it goes to infinity.
  bool hold_image(const Box& box, size_t choice, Point3& low, Point3& high) const {
    const MappingPlan::Ints start = start_of(box), size = sizes_of(spatial(box.size));
    Point3 from = ranges_[choice].first, to = ranges_[choice].second;
    for (int axis = 0; axis < 3; ++axis) from[axis] += start[axis], to[axis] += start[axis] + size[axis] - 1;
    const Matrix4& matrix = known_.transforms[choice].matrix;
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
      const int64_t margin = (sampling().interpolation == Interpolation::kSpline ? 17 : 3) + (!is_plain()  ? 0
                                                                                              : along == 0 ? 24
                                                                                                           : 6);
      in.set_range(axis, pixel(low[along]) - margin + 1, pixel(high[along]) + margin + 1, shape[axis]);
    }
    return in;
  }

  Cost own_cost(const Box& box) const override {
    const Box in = input_box(box);
    const int64_t floats = is_plain() || layout().dtype == DType::kF32 ? 0 : 4 * in.count();
    const int64_t fields = grid_ ? 2 * frames_in(box) * grid_.nodes.bytes() : 0;
    const double seconds_per_pixel = sampling().interpolation == Interpolation::kSpline ? 5e-9 : 1.5e-9;
    return {scratch_bytes(box, in) + floats + fields,
            seconds_per_pixel * static_cast<double>(box.count() * (is_plain() ? 1 : 2 * known_.dimensions - 2))};
  }

  /// The fields of a box's frames, as one array on the device.
  Array fields_of(Queue& queue, const Box& box) const {
    Shape shape = grid_.nodes.shape();
    shape.insert(shape.begin(), frames_in(box));
    const Array fields = queue.staging(DType::kF32, shape);
    const int64_t count = grid_.nodes.count();
    for (int64_t frame = 0; frame < shape[0]; ++frame) {
      const Array& own = known_.transforms[choice_for(box, frame)].field.nodes;
      float* target = fields.data<float>() + frame * count;
      own ? std::copy_n(own.data<float>(), count, target) : std::fill_n(target, count, 0.0F);
    }
    return queue.resident(fields);
  }

  void run_plain(Queue& queue, const Tile& in, const Tile& out) const {
    std::vector<Matrix> matrices(frames_in(out.box));
    for (int64_t i = 0; i < std::ssize(matrices); ++i)
      matrices[i] = known_.transforms[choice_for(out.box, i)].matrix.in_plane();
    const auto as_frames = [](const Array& tile) { return tile.reshape({-1, tile.shape(-2), tile.shape(-1)}); };
    const WarpWindow window{spatial(in.box.start), spatial(out.box.start), spatial(layout().shape)};
    fill_tile(queue, in, out, [&](const Array& from, const Array& to, const Sampling& own, int64_t place) {
      warp_frames(queue, as_frames(from), as_frames(to), matrices, own, place, window);
    });
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    if (is_plain()) return run_plain(queue, in, out);
    std::vector<Matrix4> matrices(frames_in(out.box));
    for (int64_t i = 0; i < std::ssize(matrices); ++i) matrices[i] = known_.transforms[choice_for(out.box, i)].matrix;
    MappedBatch batch{.dimensions = known_.dimensions,
                      .plan = {sizes_of(spatial(input()->layout().shape)), start_of(in.box), start_of(out.box)},
                      .matrices = upload_matrices(queue, matrices),
                      .fields = grid_ ? fields_of(queue, out.box) : Array()};
    for (int axis = 0; axis < 3; ++axis) {
      batch.plan.first[axis] = static_cast<float>(grid_.first[axis]);
      batch.plan.per_pixel[axis] = static_cast<float>(1 / grid_.spacing[axis]);
    }
    const auto as_volumes = [&](const Array& tile) {
      return tile.reshape({std::ssize(matrices), -1, tile.shape(-2), tile.shape(-1)});
    };
    fill_tile(queue, in, out, [&](const Array& from, const Array& to, const Sampling& own, int64_t place) {
      resample_mapped(queue, as_volumes(from), as_volumes(to), batch, own, place);
    });
  }

  FrameTransforms known_;
  int64_t frame_pixels_;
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
