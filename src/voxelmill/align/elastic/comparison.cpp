#include "voxelmill/align/elastic/comparison.hpp"

#include <numbers>

#include "voxelmill/align/elastic/cell_sums.hpp"
#include "voxelmill/align/elastic/frame_steps.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill::elastic {
namespace {

struct ComparisonSteps : FrameSteps {
  static constexpr const char* kFile = "align/elastic/comparison";
#include "voxelmill/align/elastic/comparison.kernel"
};

/// A Gaussian window over the nodes, of about so many of a rung's pixels.
Point3 window_of(const NodeGrid& grid, const Rung& rung, double pixels) {
  Point3 sigma{};
  for (int axis = 0; axis < grid.dimensions; ++axis)
    sigma[axis] = std::clamp(pixels * rung.factor[axis] / grid.spacing[axis], 0.7, 3.2);
  return sigma;
}

float cells_in(const NodeGrid& grid, const Point3& window) {
  double cells = 1;
  for (int axis = 0; axis < grid.dimensions; ++axis)
    cells *= std::min<double>(2 * std::sqrt(std::numbers::pi) * window[axis], grid.size[axis]);
  return static_cast<float>(cells);
}

}  // namespace

Comparison::Comparison(Queue& queue, const NodeGrid& grid, int64_t frames, bool weighs_axes)
    : queue_(queue),
      grid_(grid),
      cells_(queue.empty(DType::kF32, node_shape(grid, frames, CELL_LAYERS))),
      totals_(queue.zeros(DType::kF32, {frames, TOTAL_COUNT})),
      weighs_axes_(weighs_axes) {}

void Comparison::measure(const Rung& rung, const Array& reference, const Array& batch, const Array& matrices,
                         const Array& fields, bool is_exact) {
  const int64_t frames = batch.shape(0);
  MappedBatch mapped{grid_.dimensions, {.whole = sizes_of(batch.shape()), .inset = rung.margin()}, matrices, fields};
  const Point3 wide = window_of(grid_, rung, grid_.dimensions == 2 ? 14 : 6);
  const Point3 middle =
      window_of(grid_, rung, std::max((grid_.dimensions == 2 ? 7.0 : 4.0) / rung.factor[0], 2.5 * rung.sigma[0]));
  const Point3 near = window_of(grid_, rung, (grid_.dimensions == 2 ? 3.5 : 2) * rung.sigma[0]);
  ComparisonSteps::RungScale scale{
      {}, static_cast<float>(rung.noise_area()), cells_in(grid_, wide), weighs_axes_ ? 1 : 0};
  for (int axis = 0; axis < grid_.dimensions; ++axis) {
    const auto factor = static_cast<float>(rung.factor[axis]);
    mapped.plan.first[axis] = -0.5F;
    mapped.plan.per_pixel[axis] = factor / static_cast<float>(grid_.spacing[axis]);
    mapped.plan.unit[axis] = scale.per_pixel[axis] = 1 / factor;
  }
  const Array warped = queue_.empty(DType::kF32, {frames, reference.shape(1), reference.shape(2), reference.shape(3)});
  resample_mapped(queue_, batch, warped, mapped, {is_exact ? Interpolation::kCubic : Interpolation::kLinear, NAN});
  sums_ = cell_sums(queue_, reference, warped, grid_, rung);

  Array widely = queue_.empty(DType::kF32, node_shape(grid_, frames, ComparisonSteps::WIDE_LAYERS));
  Array midway = queue_.empty(DType::kF32, node_shape(grid_, frames, ComparisonSteps::middle_layers(grid_.dimensions)));
  Array nearby = queue_.empty(DType::kF32, node_shape(grid_, frames, ComparisonSteps::NEAR_LAYERS));
  FOR_EACH_FRAME(queue_, ComparisonSteps, weigh_moments, frames, grid_, sums_, cells_, has_weights_, widely, midway);
  midway = blurred_nodes(queue_, midway, middle);
  widely = blurred_nodes(queue_, widely, wide);
  FOR_EACH_FRAME(queue_, ComparisonSteps, find_residuals, frames, grid_, sums_, widely, midway, cells_, nearby);
  nearby = blurred_nodes(queue_, nearby, near);
  FOR_EACH_FRAME(queue_, ComparisonSteps, weigh_cells, frames, grid_, scale, sums_, widely, nearby, cells_, totals_);
  has_weights_ = true;
}

Array rung_matrices(Queue& queue, const Rung& rung, std::span<const Matrix4> matrices) {
  const Matrix4 to_frame = rung.to_frame(), to_rung = to_frame.inverse();
  std::vector<Matrix4> scaled;
  scaled.reserve(matrices.size());
  for (const Matrix4& matrix : matrices) scaled.push_back(to_rung * matrix * to_frame);
  return upload_matrices(queue, scaled);
}

}  // namespace voxelmill::elastic
