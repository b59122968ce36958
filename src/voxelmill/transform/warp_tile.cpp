// A WarpStep's tile through its frames' transforms, by the quickest way that each allows.
#include <algorithm>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/transform/mapping.hpp"
#include "voxelmill/transform/warp_step.hpp"

namespace voxelmill {
namespace {

/// The frames' fields as one array on the device. A frame that has none gets zeros.
Array fields_on_device(Queue& queue, std::span<const Transform> transforms, const DisplacementField& grid) {
  Shape shape = grid.nodes.shape();
  shape.insert(shape.begin(), std::ssize(transforms));
  const Array fields = queue.staging(DType::kF32, shape);
  const int64_t count = grid.nodes.count();
  float* target = fields.data<float>();
  for (const Transform& one : transforms)
    target = one.field ? std::copy_n(one.field.nodes.data<float>(), count, target) : std::fill_n(target, count, 0.0F);
  return queue.resident(fields);
}

MappedBatch batch_of(Queue& queue, std::span<const Transform> transforms, int dimensions, const MappingPlan& plan) {
  std::vector<Matrix4> matrices;
  for (const Transform& one : transforms) matrices.push_back(one.matrix);
  MappedBatch batch{dimensions, plan, upload_matrices(queue, matrices)};
  const auto bent = std::ranges::find_if(transforms, [](const Transform& one) { return static_cast<bool>(one.field); });
  if (bent == transforms.end()) return batch;
  batch.fields = fields_on_device(queue, transforms, bent->field);
  for (int axis = 0; axis < 3; ++axis) {
    batch.plan.first[axis] = static_cast<float>(bent->field.first[axis]);
    batch.plan.per_pixel[axis] = static_cast<float>(1 / bent->field.spacing[axis]);
  }
  return batch;
}

Shape last_two(const Shape& shape) { return {shape.end() - 2, shape.end()}; }

}  // namespace

bool WarpStep::keeps_planes(const Transform& transform) const {
  const int z = layout().ndim() - 3;
  return !transform.field && (dimensions() == 2 || (transform.matrix.is_planar() && transform.matrix.at(2, 3) == 0 &&
                                                    layout().shape[z] <= input()->layout().shape[z]));
}

Matrix4 WarpStep::facing_forward(Matrix4 matrix) const {
  const MappingPlan::Ints size = sizes_of(setting_.shape);
  const double divisor = matrix.divisor({(size[0] - 1) / 2.0, (size[1] - 1) / 2.0, 0});
  for (int i = 0; i < 16; ++i) matrix.values[i] /= divisor == 0 || i / 4 == 2 ? 1 : divisor;
  return matrix;
}

MappingPlan::Ints WarpStep::spatial_part(const Shape& all, int absent) const {
  MappingPlan::Ints part = sizes_of(all);
  if (dimensions() == 2) part[2] = absent;
  return part;
}

void WarpStep::warp_tile(Queue& queue, const Tile& in, const Tile& out, std::vector<Transform> transforms) const {
  for (Transform& one : transforms) one.matrix = facing_forward(one.matrix);
  const WarpWindow window{last_two(in.box.start), last_two(out.box.start), last_two(layout().shape)};
  const MappingPlan plan{spatial_part(input()->layout().shape, 1), spatial_part(in.box.start, 0),
                         spatial_part(out.box.start, 0)};
  // Frames go in one batch. Volumes are large, and go one by one.
  const int64_t frames = std::ssize(transforms), at_once = dimensions() == 2 ? frames : 1;
  fill_tile(queue, in, out, [&](const Array& whole_in, const Array& whole_out, const Sampling& own, int64_t place) {
    const auto part_of = [&](const Array& tile, int64_t first) {
      return tile.reshape({frames, -1, tile.shape(-2), tile.shape(-1)}).slice(0, first, first + at_once);
    };
    for (int64_t first = 0; first < frames; first += at_once) {
      const std::span<const Transform> some = std::span(transforms).subspan(first, at_once);
      const Array from = part_of(whole_in, first), to = part_of(whole_out, first);
      const int64_t own_place = place + first * to.count() / at_once;
      if (!std::ranges::all_of(some, [&](const Transform& one) { return keeps_planes(one); })) {
        resample_mapped(queue, from, to, batch_of(queue, some, dimensions(), plan), own, own_place);
        continue;
      }
      const int64_t planes = at_once * to.shape(1), skipped = plan.out_start[2] - plan.in_start[2];
      std::vector<Matrix> matrices(planes);
      for (int64_t i = 0; i < planes; ++i) matrices[i] = some[i % at_once].matrix.in_plane();
      warp_frames(queue, from.reshape({-1, from.shape(2), from.shape(3)}).slice(0, skipped, skipped + planes),
                  to.reshape({planes, to.shape(2), to.shape(3)}), std::move(matrices), own, own_place, window);
    }
  });
}

}  // namespace voxelmill
