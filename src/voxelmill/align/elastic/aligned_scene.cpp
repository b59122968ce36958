#include "voxelmill/align/elastic/aligned_scene.hpp"

#include "voxelmill/align/elastic/comparison.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill::elastic {

Array aligned_scene(Queue& queue, const Scene& scene, const Transform& transform, const Shape& shape) {
  const Rung blocks{scene.base};
  MappedBatch batch{
      scene.dimensions, {sizes_of(scene.pixels.shape())}, rung_matrices(queue, blocks, {&transform.matrix, 1})};
  if (const DisplacementField& field = transform.field) {
    batch.fields = queue.resident(field.nodes).reshape({1, -1, field.count(2), field.count(1), field.count(0)});
    const Point3 first = blocks.to_frame().inverse()(field.first);
    for (int axis = 0; axis < 3; ++axis) {
      batch.plan.first[axis] = static_cast<float>(first[axis]);
      batch.plan.per_pixel[axis] = static_cast<float>(scene.base[axis] / field.spacing[axis]);
      batch.plan.unit[axis] = 1 / static_cast<float>(scene.base[axis]);
    }
  }
  Array out = queue.empty(DType::kF32, shape);
  resample_mapped(queue, scene.pixels, out, batch, {Interpolation::kCubic, NAN});
  return out;
}

}  // namespace voxelmill::elastic
