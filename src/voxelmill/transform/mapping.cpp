#include "voxelmill/transform/mapping.hpp"

#include <algorithm>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/transform/mapping_simd.hpp"
#include "voxelmill/transform/spline.hpp"

namespace voxelmill {
namespace {

int sparse_rule_of(const Sampling& sampling, DType out) {
  const DType stored = out == DType::kF32 ? sampling.dtype.value_or(DType::kF32) : out;
  if (sampling.interpolation < Interpolation::kCubic || !is_unsigned(stored)) return 0;
  return sampling.keeps_light ? 2 : 1;
}

void map_on_gpu(Queue& queue, const MappingJob& job) {
  const Defines defines{{"IN", job.in.dtype()},
                        {"OUT", job.out.dtype()},
                        {"INTERPOLATION", static_cast<int>(job.interpolation)},
                        {"DIMENSIONS", job.dimensions}};
  const int64_t planes = job.out.shape(0) * job.out.shape(1);
  for (int64_t first = 0; first < planes; first += Grid::kMostGroups) {
    queue.launch(
        queue.kernel("transform/mapping", "resample_mapped", defines),
        Grid::cover({job.out.shape(3), job.out.shape(2), std::min(Grid::kMostGroups, planes - first)}, {32, 8}),
        {job.in, job.coefficients, job.out, job.matrices, job.fields, Bytes(job.plan), first, job.place});
  }
}

}  // namespace

MappingPlan::Ints sizes_of(const Shape& shape) {
  MappingPlan::Ints sizes{1, 1, 1};
  std::transform(shape.rbegin(), shape.rbegin() + std::min<int64_t>(std::ssize(shape), 3), sizes.begin(),
                 [](int64_t length) { return static_cast<int>(length); });
  return sizes;
}

Array upload_matrices(Queue& queue, std::span<const Matrix4> matrices) {
  std::vector<float> values;
  values.reserve(16 * matrices.size());
  for (const Matrix4& matrix : matrices) {
    for (size_t i = 0; i < 16; ++i) values.push_back(static_cast<float>(matrix.values[i] - (i % 5 == 0 ? 1 : 0)));
  }
  return queue.upload(values);
}

void resample_mapped(Queue& queue, const Array& in, const Array& out, const MappedBatch& batch,
                     const Sampling& sampling, int64_t place) {
  MappingJob job{.in = queue.on_cpu() ? resident_as(queue, in, DType::kF32) : in,
                 .out = out,
                 .matrices = batch.matrices,
                 .fields = batch.fields,
                 .plan = batch.plan,
                 .dimensions = batch.dimensions,
                 .interpolation = sampling.interpolation,
                 .place = place};
  if (sampling.interpolation == Interpolation::kSpline) {
    job.coefficients = batch.dimensions == 3
                           ? volume_spline_coefficients(queue, job.in)
                           : spline_coefficients(queue, job.in.reshape({-1, in.shape(2), in.shape(3)}));
  }
  MappingPlan& plan = job.plan;
  plan.in_size = sizes_of(in.shape());
  plan.out_size = sizes_of(out.shape());
  if (batch.fields) {
    plan.nodes = sizes_of(batch.fields.shape());
    plan.layers = static_cast<int>(batch.fields.shape(1));
    plan.displaced_axes = plan.layers - 1;
  }
  plan.repeats_edge = sampling.clamp ? 1 : 0;
  plan.sparse_rule = sparse_rule_of(sampling, out.dtype());
  plan.fill = static_cast<float>(sampling.fill);
  if (!queue.on_cpu()) return map_on_gpu(queue, job);
  parallel_for(out.count() / out.shape(3), ceil_div(1 << 14, out.shape(3)),
               [&](int64_t first, int64_t end) { map_rows(job, first, end); });
}

}  // namespace voxelmill
