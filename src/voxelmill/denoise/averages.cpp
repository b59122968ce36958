#include "voxelmill/denoise/averages.hpp"

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/pointwise.hpp"

namespace voxelmill {
namespace {

struct Averages : Pointwise {
  static constexpr const char* kFile = "denoise/averages";
#include "voxelmill/denoise/averages.kernel"
};

int64_t count_after(const Shape& shape, int axis) { return element_count({shape.begin() + axis + 1, shape.end()}); }

Layout bare_floats(const Shape& shape) { return {DType::kF32, shape, default_axes(static_cast<int>(shape.size()))}; }

void halve_into(Queue& queue, const Array& in, const Array& out, int rank, MeasuredRange range) {
  FOR_EACH_POINT(queue, Averages, average_pairs, {out.count()}, in, out, rank == 3 ? in.shape(-3) : 1, in.shape(-2),
                 in.shape(-1), rank - 1, range.middle, range.limit, out.count());
}

class Halving : public Step {
 public:
  Halving(const StagePtr& input, int rank, MeasuredRange range)
      : Step("denoise", input, bare_floats(halved(Box::whole(input->layout().shape), rank).size)),
        rank_(rank),
        range_(range) {}

 private:
  Box input_box(const Box& box) const override {
    Box fine = box;
    for (int axis = box.ndim() - rank_; axis < box.ndim(); ++axis) {
      fine.set_range(axis, 2 * box.start[axis], 2 * box.end(axis), input()->layout().shape[axis]);
    }
    return fine;
  }
  Cost own_cost(const Box& box) const override { return {0, 2e-8 * static_cast<double>(box.count())}; }
  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    halve_into(queue, in.data, out.data, rank_, range_);
  }

  int rank_;
  MeasuredRange range_;
};

/// Holds only a batch of frames at a time.
class WindowMeans : public Stage {
 public:
  WindowMeans(const StagePtr& input, const Shape& shape, int axis, MeasuredRange range)
      : Stage(bare_floats(shape), {input}), axis_(axis), range_(range) {}

  std::vector<Need> needs(const Box& box) const override {
    return {{inputs().front().get(), with_frames(box, start_of(box.start[axis_]), start_of(box.end(axis_)))}};
  }

  Cost cost(const Box& box) const override {
    const Box batch = with_frames(box, 0, kBatch);
    return {inputs().front()->cost(batch).bytes + 12 * box.count(), Stage::cost(box).core_seconds};
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    for (int64_t window = box.start[axis_]; window < box.end(axis_); ++window) {
      const Array target = out.slice(axis_, window - box.start[axis_], window - box.start[axis_] + 1);
      const Array means = queue.zeros(DType::kF32, target.shape()), counts = queue.zeros(DType::kF32, target.shape());
      for (int64_t first = start_of(window), end = start_of(window + 1); first < end; first += kBatch) {
        check_cancelled();
        const Array frames = inputs().front()->fetch(queue, with_frames(box, first, std::min(first + kBatch, end)));
        FOR_EACH_POINT(queue, Averages, add_frames, {means.count()}, frames, means, counts, frames.shape(axis_),
                       count_after(box.size, axis_), range_.middle, range_.limit, means.count());
      }
      queue.copy(means, target);
    }
  }

 private:
  static constexpr int64_t kBatch = 16;

  int64_t frames() const { return inputs().front()->layout().shape[axis_]; }
  int64_t start_of(int64_t window) const { return window * frames() / layout().shape[axis_]; }
  Box with_frames(Box box, int64_t from, int64_t to) const {
    box.set_range(axis_, from, to, frames());
    return box;
  }

  int axis_;
  MeasuredRange range_;
};

}  // namespace

void add_scaled(Queue& queue, const Array& first, const Array& second, float factor, bool skips_gaps) {
  FOR_EACH_POINT(queue, Averages, add_scaled, {first.count()}, first, second, first, factor, skips_gaps, first.count());
}

Box halved(Box box, int rank) {
  for (int axis = box.ndim() - rank; axis < box.ndim(); ++axis) {
    box.set_range(axis, box.start[axis] / 2, ceil_div(box.end(axis), 2), INT64_MAX);
  }
  return box;
}

Array halved(Queue& queue, const Array& in, int rank, MeasuredRange range) {
  Array out = queue.empty(DType::kF32, halved(Box::whole(in.shape()), rank).size);
  halve_into(queue, in, out, rank, range);
  return out;
}

StagePtr halved(StagePtr input, int rank, MeasuredRange range) { return std::make_shared<Halving>(input, rank, range); }

Array enlarged(Queue& queue, Array in, const Shape& shape, int rank, Enlarging how, MeasuredRange range) {
  // The samples lie 2.75, 1.75, 0.75, 0.25, 1.25 and 2.25 away.
  constexpr Averages::Doubling kCubic{{0, -0.0234375F, 0.2265625F, 0.8671875F, -0.0703125F, 0}};
  constexpr Averages::Doubling kGaussian{{0.0091F, 0.0865F, 0.3019F, 0.3876F, 0.1831F, 0.0318F}};
  for (int axis = in.ndim() - 1; axis >= in.ndim() - rank; --axis) {
    Shape larger = in.shape();
    larger[axis] = shape[axis];
    const Array out = queue.empty(DType::kF32, larger);
    FOR_EACH_POINT(queue, Averages, enlarge, {out.count()}, in, out, shape[axis], count_after(larger, axis),
                   how == Enlarging::kSharp ? kCubic : kGaussian, range.middle, range.limit, out.count());
    in = out;
  }
  return in;
}

TimeWindows::TimeWindows(int axis, int64_t frames)
    : axis_(axis), frames_(frames), count_(std::max<int64_t>((frames + 128) / 256, 1)) {}

StagePtr TimeWindows::means(StagePtr input, MeasuredRange range) const {
  Shape shape = input->layout().shape;
  shape[axis_] = count_;
  return std::make_shared<WindowMeans>(input, shape, axis_, range);
}

double TimeWindows::place_of(int64_t frame) const {
  return std::clamp((static_cast<double>(frame) + 0.5) / length() - 0.5, 0.0, static_cast<double>(count_ - 1));
}

Box TimeWindows::under(Box box) const {
  box.set_range(axis_, static_cast<int64_t>(place_of(box.start[axis_])),
                static_cast<int64_t>(std::ceil(place_of(box.end(axis_) - 1))) + 1, count_);
  return box;
}

Array TimeWindows::spread(Queue& queue, const Tile& windows, const Box& box) const {
  std::vector<int32_t> befores;
  std::vector<float> shares;
  for (int64_t frame = box.start[axis_]; frame < box.end(axis_); ++frame) {
    const double place = place_of(frame);
    befores.push_back(static_cast<int32_t>(static_cast<int64_t>(place) - windows.box.start[axis_]));
    shares.push_back(static_cast<float>(place - std::floor(place)));
  }
  Array out = queue.empty(DType::kF32, box.size);
  FOR_EACH_POINT(queue, Averages, spread_windows, {out.count()}, windows.data, out, queue.upload(befores),
                 queue.upload(shares), windows.box.size[axis_], box.size[axis_], count_after(box.size, axis_),
                 out.count());
  return out;
}

}  // namespace voxelmill
