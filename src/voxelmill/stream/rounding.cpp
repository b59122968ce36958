#include "voxelmill/stream/rounding.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/repeats.hpp"
#include "voxelmill/stream/rounding_simd.hpp"

namespace voxelmill {
namespace {

/// The last axis along which a box is not the whole of `shape`, or 0. Its runs span that axis and those after it.
int run_axis(const Box& box, const Shape& shape) {
  int axis = std::max(box.ndim() - 1, 0);
  while (axis > 0 && box.size[axis] == shape[axis]) --axis;
  return axis;
}

/// The place of the first element of each run of a box. The hash takes 32 bits of it.
std::vector<uint32_t> places_of_runs(const Box& box, const Shape& shape) {
  std::vector<uint32_t> places{static_cast<uint32_t>(place_of(box.start, shape))};
  for (int axis = run_axis(box, shape) - 1; axis >= 0; --axis) {
    const auto stride = static_cast<uint32_t>(element_count({shape.begin() + axis + 1, shape.end()}));
    const size_t inner = places.size();
    places.resize(inner * box.size[axis]);
    for (size_t i = inner; i < places.size(); ++i) places[i] = places[i - inner] + stride;
  }
  return places;
}

/// `out` is of a native integer type; or float32, and then its values are only moved, ready for a cast.
void round_tile(Queue& queue, const Array& averages, const Tile& out, const Shape& shape) {
  const std::vector<uint32_t> places = places_of_runs(out.box, shape);
  const int64_t count = averages.count(), length = count / std::ssize(places);
  const DType type = out.data.dtype();
  if (!queue.on_cpu()) {
    return queue.launch(queue.kernel("stream/round_runs", "round_runs", {{"OUT", type}}), Grid::cover({count}, {256}),
                        {averages, out.data, queue.upload(places), length, count});
  }
  parallel_for(count, 1 << 16, [&](int64_t first, int64_t end) {
    while (first < end) {
      const int64_t run = std::min(end - first, length - first % length),
                    place = places[first / length] + first % length;
      const float* from = averages.data<float>() + first;
      type == DType::kF32 ? dither_row(from, out.data.data<float>() + first, run, place)
                          : store_averages(from, out.data.data() + first * size_of(type), type, run, place);
      first += run;
    }
  });
}

class RoundAverages : public Step {
 public:
  RoundAverages(const StagePtr& input, DType dtype) : Step("round", input, input->layout().with_type(dtype)) {}

 private:
  Cost own_cost(const Box& box) const override { return {0, 5e-10 * static_cast<double>(box.count())}; }
  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const int64_t repeats = repeats_before(*this, [](const RoundAverages&) { return true; });
    round_tile(queue, in.data, {after_repeats(out.box, layout().shape, repeats), out.data}, layout().shape);
  }
};

}  // namespace

int64_t place_of(const Shape& start, const Shape& shape) {
  int64_t place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) place = place * shape[axis] + start[axis];
  return place;
}

bool is_one_run(const Box& box, const Shape& shape) {
  return element_count({box.size.begin(), box.size.begin() + run_axis(box, shape)}) <= 1;
}

bool rounds_afterwards(const Box& box, const Layout& layout) {
  return is_integer(layout.dtype) && !is_one_run(box, layout.shape);
}

void compute_averages(Queue& queue, const Tile& out, const Shape& shape,
                      const std::function<void(const Array&, int64_t)>& compute) {
  if (!is_integer(out.data.dtype()) || is_one_run(out.box, shape))
    return compute(out.data, place_of(out.box.start, shape));
  const Array averages = queue.empty(DType::kF32, out.data.shape());
  compute(averages, 0);
  round_tile(queue, averages, out, shape);
}

StagePtr round_averages(StagePtr input, DType dtype) {
  if (!is_integer(dtype) || input->layout().dtype != DType::kF32) return cast(std::move(input), dtype);
  return with_references(std::move(input), [&](const StagePtr& frames) {
    if (frames->layout().dtype != DType::kF32) return cast(frames, dtype);
    return cast(std::make_shared<RoundAverages>(frames, is_native(dtype) ? dtype : DType::kF32), dtype);
  });
}

StagePtr averaged(StagePtr input, std::optional<DType> dtype, std::string_view operation, const Build& build) {
  const DType own = input->layout().dtype, wanted = dtype.value_or(own);
  require(!is_complex(own), "{} needs real numbers, but the image is {}", operation, name_of(own));
  if (has_marked_gaps(input->layout())) return spreading_gaps(std::move(input), wanted, build);
  if (wanted == own && is_native(own)) return build(std::move(input));
  return round_averages(build(cast(std::move(input), DType::kF32)), wanted);
}

}  // namespace voxelmill
