#include "voxelmill/align/volume/volumes.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/resample/rearrange.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/region.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {
namespace {

/// Of comparing two volumes: both as they are read and on their rungs, and the scratch of a blur or a warp.
constexpr int64_t kBytesPerVoxel = 48;

class CorrectPlanes : public Step {
 public:
  CorrectPlanes(const StagePtr& input, CorrectPlane correct)
      : Step("correct", input, input->layout().with_type(DType::kF32)), correct_(std::move(correct)) {}

 private:
  Box widen(const Box& box) const override {
    return {{box.start[0], 0, 0}, {box.size[0], layout().shape[1], layout().shape[2]}};
  }
  Cost own_cost(const Box& box) const override {
    return {12 * box.size[1] * box.size[2], 1e-9 * static_cast<double>(box.count())};
  }
  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    for (int64_t z = 0; z < in.box.size[0]; ++z) cast(queue, correct_(queue, in.data[z]), out.data[z]);
  }

  CorrectPlane correct_;
};

StagePtr with_nan_outside(const StagePtr& volume, const Shape& r) {
  const Shape& shape = volume->layout().shape;
  require(r[2] > 0 && r[3] > 0 && r[0] + r[2] <= shape[2] && r[1] + r[3] <= shape[1],
          "region is x {}, y {}, width {}, height {}; it must lie within a plane {} wide and {} high", r[0], r[1], r[2],
          r[3], shape[2], shape[1]);
  const StagePtr part = cast(region(volume, {{0, r[1], r[0]}, {shape[0], r[3], r[2]}}), DType::kF32);
  return pad(part, {.before = {r[1], r[0]}, .after = {shape[1] - r[1] - r[3], shape[2] - r[0] - r[2]}, .fill = NAN});
}

}  // namespace

StagePtr gray_volume(StagePtr input, std::string_view argument, bool takes_maximum) {
  const Shape given = input->layout().shape;
  StagePtr stage = to_native(gaps_as_nan(without_color(std::move(input))), argument);
  require(stage->layout().ndim() >= 3, "{} has shape {}; with volume set, it must have planes, rows and columns",
          argument, to_text(given));
  const std::vector<int> spatial = spatial_axes(stage->layout(), 3, argument);
  std::vector<int> order;
  for (int axis = 0; axis < stage->layout().ndim(); ++axis) {
    if (std::ranges::count(spatial, axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), spatial.begin(), spatial.end());
  const VoxelSize voxel_size = stage->layout().voxel_size_um;
  stage = relabel(transpose(stage, order), {.axes = default_axes(std::ssize(order))});
  while (stage->layout().ndim() > 3) {
    stage = stage->layout().shape[0] == 1
                ? without_axis(stage, 0)
                : reduce(stage, {.method = takes_maximum ? Reduction::kMaximum : Reduction::kMean});
  }
  const Shape& shape = stage->layout().shape;
  require(shape[0] >= kFewestPlanes, "{} has {} planes; motion in 3D needs at least {}, so leave volume unset",
          argument, shape[0], kFewestPlanes);
  require(std::min(shape[1], shape[2]) >= kFewestPlanes,
          "{} has planes of {}x{}; motion in 3D needs at least {} a side", argument, shape[1], shape[2], kFewestPlanes);
  return relabel(stage, {.axes = "ZYX", .voxel_size_um = voxel_size});
}

std::optional<Point3> voxel_lengths(const Layout& layout) {
  const VoxelSize& size = layout.voxel_size_um;
  if (!size.contains('X') || !size.contains('Y') || !size.contains('Z')) return std::nullopt;
  return Point3{size.at('X'), size.at('Y'), size.at('Z')};
}

VolumeLoader::VolumeLoader(Queue& queue, const Layout& like, int64_t largest, CorrectPlane correct,
                           const Execution& execution)
    : queue_(queue), correct_(std::move(correct)), execution_(nested(execution, queue)), like_{.dimensions = 3} {
  const Point3 lengths = voxel_lengths(like).value_or(Point3{1, 1, 1});
  for (int axis = 0; axis < 3; ++axis) like_.aspect[axis] = lengths[axis] / std::ranges::min(lengths);
  const int64_t budget = execution.memory_bytes > 0 ? execution.memory_bytes
                         : queue.on_cpu()           ? host_memory_bytes() / 4
                                                    : queue.device().info().memory_bytes / 2;
  const int64_t most =
      std::min({budget / kBytesPerVoxel, queue.device().info().largest_array_bytes / 4, int64_t{INT32_MAX}});
  const elastic::Triple size = sizes_of(like.shape);
  elastic::Triple& base = like_.base;
  for (int64_t voxels = largest; voxels > most; voxels /= 2) {
    // The axis with the shortest voxels is halved, as long as it keeps a dozen.
    const auto length = [&](int axis) {
      return size[axis] / base[axis] < 24 ? INFINITY : like_.aspect[axis] * base[axis];
    };
    const int axis = std::min({0, 1, 2}, [&](int one, int other) { return length(one) < length(other); });
    if (std::isinf(length(axis))) break;
    base[axis] *= 2;
  }
  // Reading has what the volumes that are held leave.
  if (execution.memory_bytes > 0) execution_.memory_bytes = execution.memory_bytes / 2;
}

elastic::Scene VolumeLoader::load(StagePtr volume, const Shape& region) const {
  if (correct_) volume = std::make_shared<CorrectPlanes>(volume, correct_);
  if (!region.empty()) volume = with_nan_outside(volume, region);
  const elastic::Triple& base = like_.base;
  if (base != elastic::Triple{1, 1, 1})
    volume = bin(volume, {.factor = {base[2], base[1], base[0]}, .dtype = DType::kF32});
  Execution into = execution_;
  into.out = queue_.empty(volume->layout().dtype, volume->layout().shape);
  queue_.synchronize();
  evaluate(volume, into);
  elastic::Scene scene = like_;
  scene.pixels = into.out.reshape({1, into.out.shape(0), into.out.shape(1), into.out.shape(2)});
  return scene;
}

}  // namespace voxelmill
