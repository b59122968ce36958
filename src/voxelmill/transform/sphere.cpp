#include "voxelmill/transform/sphere.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/rearrange.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/transform/warp.hpp"

namespace voxelmill {
namespace {

/// Beyond this the spline's prefilter no longer feels an edge, so a wrapped margin stands for a periodic grid.
constexpr int64_t kMargin = 16;

int64_t sample_count(const Shape& grid) { return (grid[0] - 2) * grid[1] + 2; }

Layout resampled(Layout layout, const Shape& grid) {
  layout.select_on_axis(layout.ndim() - 1, Shape(sample_count(grid), -1));
  return layout;
}

Array taken(Queue& queue, const Array& in, int axis, const Shape& indices) {
  Shape shape = in.shape();
  shape[axis] = std::ssize(indices);
  Array out = queue.empty(in.dtype(), shape);
  select_along(queue, in, out, axis, indices);
  return out;
}

class SphereStep : public Step {
 public:
  SphereStep(const StagePtr& input, const SphereOptions& options)
      : Step("resample_sphere", input, resampled(input->layout(), options.to_grid)),
        from_(options.grid),
        to_(options.to_grid) {
    const int64_t rings = from_[0], around = from_[1], period = 2 * rings - 2;
    const Shape columns = padded_indices(around, kMargin, kMargin, PadMode::kWrap);
    for (const int64_t row : padded_indices(period, kMargin, 0, PadMode::kWrap)) add_row(row, columns);
    unrolled_.resize((rings + kMargin) * columns.size());
    for (int64_t row = rings; row < rings + kMargin; ++row) add_row(row % period, columns);
  }

 private:
  void add_row(int64_t row, const Shape& columns) {
    const int64_t rings = from_[0], around = from_[1], ring = row < rings ? row : 2 * rings - 2 - row;
    for (const int64_t column : columns) {
      const int64_t turned = row < rings ? column : (column + around / 2) % around;
      unrolled_.push_back(ring == 0           ? 0
                          : ring == rings - 1 ? sample_count(from_) - 1
                                              : 1 + (ring - 1) * around + turned);
    }
  }

  static Box with_samples(Box box, int64_t count) {
    box.set_range(box.ndim() - 1, 0, count, count);
    return box;
  }
  Box widen(const Box& box) const override { return with_samples(box, sample_count(to_)); }
  Box input_box(const Box& box) const override { return with_samples(box, sample_count(from_)); }

  Cost own_cost(const Box& box) const override {
    const int64_t elements = box.count() / sample_count(to_) * 4 * std::ssize(unrolled_) + 2 * box.count();
    return {elements * size_of(layout().dtype), 2e-9 * static_cast<double>(elements)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    // Real and imaginary parts become spheres of their own, on axis 1.
    const int64_t parts = size_of(in.data.dtype()) / 4, spheres = in.box.count() / sample_count(from_),
                  last = sample_count(to_) - 1;
    const Array from = in.data.reinterpret(DType::kF32, {spheres, sample_count(from_), parts}).transpose({0, 2, 1});
    const Array to = out.data.reinterpret(DType::kF32, {spheres, last + 1, parts}).transpose({0, 2, 1});
    const Array plane = taken(queue, from, 2, unrolled_).reshape({spheres * parts, from_[0] + 2 * kMargin, -1});
    const Array rings = queue.empty(DType::kF32, {spheres * parts, to_[0] - 2, to_[1]});
    const double down = static_cast<double>(from_[0] - 1) / static_cast<double>(to_[0] - 1);
    const Matrix matrix{
        {static_cast<double>(from_[1]) / static_cast<double>(to_[1]), 0, kMargin, 0, down, kMargin + down, 0, 0, 1}};
    warp_frames(queue, plane, rings, matrix, {Interpolation::kSpline});
    queue.copy(rings.reshape({spheres, parts, -1}), to.slice(2, 1, last));
    queue.copy(from.slice(2, 0, 1), to.slice(2, 0, 1));
    queue.copy(from.flip(2).slice(2, 0, 1), to.slice(2, last, last + 1));
  }

  Shape from_;
  Shape to_;
  Shape unrolled_;  // The sample at each point of the grid with its margins.
};

}  // namespace

void SphereOptions::describe(OptionList& list) {
  list.add("grid", grid, "The input's samples along theta, poles included, and along phi")
      .length({2})
      .at_least(2)
      .at_most(1 << 14)
      .required();
  list.add("to_grid", to_grid, "The same for the result").length({2}).at_least(1).at_most(1 << 14).required();
}

StagePtr resample_sphere(StagePtr input, const SphereOptions& options) {
  check_options(options);
  const Layout layout = input->layout();
  require(options.grid[0] >= 3 && options.grid[1] % 2 == 0,
          "grid is {}; it needs at least 3 along theta and an even number along phi", to_text(options.grid));
  require(options.to_grid[0] >= 3, "to_grid is {}; it needs at least 3 along theta", to_text(options.to_grid));
  require(layout.ndim() > 0 && layout.shape.back() == sample_count(options.grid),
          "grid {} has {} samples, but the image has shape {}", to_text(options.grid), sample_count(options.grid),
          to_text(layout.shape));
  require(layout.dtype != DType::kC128, "resample_sphere takes complex64, not complex128; convert it first");
  return std::make_shared<SphereStep>(is_complex(layout.dtype) ? std::move(input) : cast(std::move(input), DType::kF32),
                                      options);
}

}  // namespace voxelmill
