#include "voxelmill/transform/warp.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/repeats.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

Layout resized(Layout layout, const Shape& shape) {
  std::copy(shape.begin(), shape.end(), layout.shape.end() - std::ssize(shape));
  return layout;
}

/// The nearest pixels of frames of a wide type, moved as they are, 16 bits at a time.
void pick_frames(Queue& queue, const Array& in, const Array& out, const Matrix& matrix, const Sampling& sampling) {
  const int64_t words = size_of(in.dtype()) / 2;
  const Array fill = resident_as(open_device("cpu").queue(), Array::borrow(&sampling.fill, {1}), in.dtype());
  std::array<uint16_t, 4> fill_words{};
  std::memcpy(fill_words.data(), fill.data(), fill.bytes());
  const auto word_of = [&](const Array& frames, int64_t word) {
    Shape shape = frames.shape();
    shape.push_back(words);
    return frames.reinterpret(DType::kU16, shape).transpose({3, 0, 1, 2})[word];
  };
  const Array moved = queue.empty(DType::kU16, out.shape());
  for (int64_t word = 0; word < words; ++word) {
    const Sampling own{Interpolation::kNearest, static_cast<double>(fill_words[word]), sampling.clamp};
    warp_frames(queue, queue.resident(word_of(in, word)), moved, matrix, own);
    queue.copy(moved, word_of(out, word));
  }
}

/// Y and X are the last axes; `positions` says where each axis stands in the caller's own order.
class WarpStep : public Step {
 public:
  WarpStep(const StagePtr& input, FrameMatrices matrices, const Sampling& sampling, const Shape& shape,
           std::vector<int> positions)
      : Step("warp", input, resized(input->layout(), shape)),
        matrices_(std::move(matrices)),
        sampling_(sampling),
        positions_(std::move(positions)),
        y_(layout().ndim() - 2) {}

 private:
  Box with_whole_frames(Box box, const Shape& shape) const {
    for (const int axis : {y_, y_ + 1}) box.set_range(axis, 0, shape[axis], shape[axis]);
    return box;
  }
  Box widen(const Box& box) const override { return with_whole_frames(box, layout().shape); }
  Box input_box(const Box& box) const override { return with_whole_frames(box, input()->layout().shape); }

  Cost own_cost(const Box& box) const override {
    const bool spline = sampling_.interpolation == Interpolation::kSpline;
    const auto frames = static_cast<double>(element_count({box.size.begin(), box.size.end() - 2}));
    const int64_t words = is_native(layout().dtype) ? 0 : 6 * input_box(box).count() + 2 * box.count();
    return {(spline ? 10 * input_box(box).count() : 0) + words + matrices_.cost_of_one.bytes,
            (spline ? 5e-9 : 1.5e-9) * static_cast<double>(box.count()) + frames * matrices_.cost_of_one.core_seconds};
  }

  void set_up(Queue& queue, const Execution& execution) override {
    if (matrices_.set_up) matrices_.set_up(queue, execution);
  }

  /// Where a frame of a box starts.
  Shape start_of(const Box& box, int64_t frame) const {
    Shape start = box.start;
    for (int axis = y_ - 1; axis >= 0; frame /= box.size[axis--]) start[axis] += frame % box.size[axis];
    return start;
  }

  Shape index_of(const Box& box, int64_t frame) const {
    const Shape start = start_of(box, frame);
    Shape index(box.ndim(), 0);
    for (int axis = 0; axis < y_; ++axis) index[positions_[axis]] = start[axis];
    return index;
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Array to = out.data.reshape({-1, out.box.size[y_], out.box.size[y_ + 1]});
    const Array from = in.data.reshape({to.shape(0), in.box.size[y_], in.box.size[y_ + 1]});
    std::vector<Matrix> matrices(to.shape(0));
    for (int64_t i = 0; i < to.shape(0); ++i) {
      const Array frame = is_native(from.dtype()) ? from[i] : resident_as(queue, from[i], DType::kF32);
      matrices[i] = matrices_.matrix_of(queue, index_of(out.box, i), frame);
    }
    const int64_t repeats =
        repeats_before(*this, [](const WarpStep& earlier) { return is_integer(earlier.layout().dtype); });
    const int64_t places_before = repeats * element_count(layout().shape);
    for (int64_t first = 0, end = 1; first < to.shape(0); first = end++) {
      const int64_t place = place_of(start_of(out.box, first), layout().shape);
      const auto follows = [&] {
        return place_of(start_of(out.box, end), layout().shape) == place + (end - first) * to.shape(1) * to.shape(2);
      };
      while (end < to.shape(0) && matrices[end] == matrices[first] && follows()) ++end;
      const Array source = from.slice(0, first, end), target = to.slice(0, first, end);
      is_native(from.dtype()) ? warp_frames(queue, source, target, matrices[first], sampling_, places_before + place)
                              : pick_frames(queue, source, target, matrices[first], sampling_);
    }
  }

  FrameMatrices matrices_;
  Sampling sampling_;
  std::vector<int> positions_;
  int y_;
};

/// The spacing of the result along X and Y under one matrix; 0 where it is unknown.
Point spacing_under(const Matrix& matrix, const VoxelSize& before) {
  if (!matrix.is_affine()) return {};
  const Matrix m = matrix.normalized();
  const auto along = [&](double dx, double dy) {
    if ((dx != 0 && !before.contains('X')) || (dy != 0 && !before.contains('Y'))) return 0.0;
    return std::hypot(dx == 0 ? 0 : dx * before.at('X'), dy == 0 ? 0 : dy * before.at('Y'));
  };
  return {along(m[0], m[3]), along(m[1], m[4])};
}

VoxelSize spacing_after(const std::vector<Matrix>& matrices, VoxelSize sizes) {
  Point spacing = spacing_under(matrices.front(), sizes);
  for (const Matrix& matrix : matrices) {
    const Point other = spacing_under(matrix, sizes);
    if (std::abs(other.x - spacing.x) + std::abs(other.y - spacing.y) > 1e-6 * (spacing.x + spacing.y)) spacing = {};
  }
  sizes['X'] = spacing.x;
  sizes['Y'] = spacing.y;
  std::erase_if(sizes, [](const auto& entry) { return entry.second == 0; });
  return sizes;
}

Metadata calibrated(Metadata metadata, const VoxelSize& spacing, Point first_pixel) {
  move_origin(metadata, first_pixel);
  metadata.voxel_size_um = spacing;
  return metadata;
}

}  // namespace

void move_origin(Metadata& metadata, Point first_pixel) {
  for (const auto& [letter, pixels] : {std::pair{'X', first_pixel.x}, {'Y', first_pixel.y}}) {
    if (pixels == 0) continue;
    if (metadata.voxel_size_um.contains(letter) && std::isfinite(pixels)) {
      metadata.origin_um[letter] += pixels * metadata.voxel_size_um.at(letter);
    } else {
      metadata.origin_um.erase(letter);
    }
  }
}

void Sampling::describe(OptionList& list) {
  list.add("interpolation", interpolation, {"nearest", "linear", "cubic", "spline"},
           "How values between pixels are found; cubic is Keys's kernel and spline the cubic B-spline");
  list.add("fill", fill, "The value outside the frame").allow_non_finite();
  list.add("clamp", clamp, "Repeat the edge outside the frame, in place of the fill");
  list.add("dtype", dtype, kResultTypeHelp);
}

void WarpOptions::describe(OptionList& list) {
  list.add("matrix", matrix, "M in result(p) = input(M p), on (x, y, 1): 2x3 or 3x3 by rows, or 3x3 for each frame")
      .positional();
  sampling.describe(list);
  list.add("shape", shape, "Rows and columns of the result; the input's if not given")
      .length({2})
      .at_least(1)
      .below(1 << 30);
}

StagePtr warp_each(StagePtr input, FrameMatrices matrices, const Sampling& sampling, const Shape& shape) {
  check_options(sampling);
  const Layout layout = input->layout();
  const std::vector<int> plane = spatial_axes(layout, 2, "warp");
  const int64_t rows = layout.shape[plane[0]], columns = layout.shape[plane[1]];
  require(std::max(rows, columns) < 1 << 30 && (shape.empty() || rows * columns > 0),
          "warp cannot take frames of {}x{} pixels", rows, columns);
  std::vector<int> positions;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    if (axis != plane[0] && axis != plane[1]) positions.push_back(axis);
  }
  Sampling typed = sampling;
  typed.dtype = sampling.dtype.value_or(layout.dtype);
  const auto build = [&](StagePtr frames) {
    return with_axes_last(std::move(frames), plane, [&](const StagePtr& ordered) {
      return std::make_shared<WarpStep>(ordered, std::move(matrices), typed, shape, positions);
    });
  };
  if (sampling.interpolation == Interpolation::kNearest && is_wide(layout.dtype))
    return cast(build(std::move(input)), *typed.dtype);
  return averaged(std::move(input), typed.dtype, "warp", build);
}

StagePtr warp(StagePtr input, const WarpOptions& options) {
  check_options(options);
  require(!options.matrix.empty(), "matrix is missing; it must be 2x3 or 3x3");
  const Layout layout = input->layout();
  // Frames count in C order over every axis but rows, columns and colour samples.
  Shape strides(layout.ndim(), 0);
  int64_t frames = 1;
  const std::vector<int> plane = spatial_axes(layout, 2, "warp");
  for (int axis = layout.ndim() - 1; axis >= 0; --axis) {
    if (axis == plane[0] || axis == plane[1] || layout.axes[axis] == 'S') continue;
    strides[axis] = frames;
    frames *= layout.shape[axis];
  }
  const int64_t count = std::ssize(options.matrix);
  require(count == 6 || count == 9 || count == 9 * frames,
          "matrix has {} values; it must be 2x3 or 3x3, or 3x3 for each of the {} frames", count, frames);
  std::vector<Matrix> matrices(std::max<int64_t>(count / 9, 1));
  for (int64_t i = 0; i < count; ++i) matrices[i / 9][static_cast<int>(i % 9)] = options.matrix[i];
  for (const Matrix& matrix : matrices) {
    require(!matrix.is_affine() || matrix[8] != 0, "matrix has a last row of zeros; for an affine one it is 0, 0, 1");
  }

  const VoxelSize spacing = spacing_after(matrices, layout.voxel_size_um);
  // Matrices that differ bring the frames to one place, which is taken to be where they were.
  const Point first_pixel = matrices.size() == 1 ? matrices[0](Point{}) : Point{};
  const auto matrix_of = [matrices = std::move(matrices), strides](Queue&, const Shape& index, const Array&) {
    int64_t frame = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) frame += index[axis] * strides[axis];
    return matrices[matrices.size() == 1 ? 0 : frame];
  };
  const auto build = [&](StagePtr frames) {
    return warp_each(std::move(frames), {matrix_of}, options.sampling, options.shape);
  };
  const bool is_one_matrix = count <= 9 && (!layout.scan || layout.ndim() > 2);
  const StagePtr warped = is_one_matrix ? with_references(std::move(input), build) : build(std::move(input));
  return relabel(warped, calibrated(warped->layout(), spacing, first_pixel));
}

Image warp(const Image& image, const WarpOptions& options, const Execution& execution) {
  return evaluate(warp(stage_of(image), options), execution);
}

}  // namespace voxelmill
