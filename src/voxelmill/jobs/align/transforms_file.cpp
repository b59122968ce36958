#include "voxelmill/jobs/align/transforms_file.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"

namespace voxelmill::transforms_file {
namespace {

bool is_usable(const DisplacementField& field, int dimensions) {
  const Shape& shape = field.nodes.shape();
  if (shape.size() != 4 || field.dimensions() != dimensions || (dimensions == 2 && shape[1] != 1)) return false;
  for (int axis = 0; axis < 3; ++axis) {
    if (!(std::abs(field.first[axis]) < 1e9 && field.spacing[axis] > 1e-3 && field.spacing[axis] < 1e9)) return false;
  }
  const float* values = field.nodes.data<float>();
  return std::all_of(values, values + dimensions * field.nodes[0].count(),
                     [](float value) { return std::abs(value) < 1e9F; });
}

}  // namespace

void refuse(const std::string& name, const std::string& reason) {
  fail(ErrorCode::kFormat, "{} is no usable transforms file: {}", name, reason);
}

void check_version(double version, const std::string& name) {
  if (version != 1 && version != kVersion)
    refuse(name, fmt::format("its version is {}, and this Voxelmill reads 1 and {}; upgrade it", version, kVersion));
}

Alignment checked(Alignment alignment, const std::string& name) {
  const auto is_size = [](const Shape& shape) {
    return shape.size() == 2 && std::min(shape[0], shape[1]) > 0 && std::max(shape[0], shape[1]) < 1 << 30;
  };
  if (alignment.frames.empty()) refuse(name, "it has no frames");
  if (!is_size(alignment.frame_shape) || !is_size(alignment.canvas_shape))
    refuse(name, "a shape is not two positive whole numbers");
  const bool has_planes = is_size({alignment.planes, alignment.canvas_planes});
  if (!has_planes && (alignment.planes != 0 || alignment.moves_planes()))
    refuse(name, "it moves planes, but does not say how many there are");
  const int dimensions = alignment.is_of_volumes() ? 3 : 2;
  for (int64_t i = 0; i < std::ssize(alignment.frames); ++i) {
    const auto [matrix, field] = alignment.transform(i);
    const std::optional<Matrix4>& whole = alignment.frames[i].volume_matrix;
    const bool fits = dimensions == 2 || (whole && whole->is_affine() && whole->at(3, 3) == 1);
    if (!fits || !matrix.is_finite() || !(std::abs(matrix.determinant()) > 0))
      refuse(name, fmt::format("frame {0} has no invertible {1}x{1} matrix", i, dimensions + 1));
    if (field && !is_usable(field, dimensions))
      refuse(name, fmt::format("the field of frame {} is no finite one of {} dimensions", i, dimensions));
  }
  return alignment;
}

std::vector<std::vector<double>> rows_of(const Registration& frame) {
  const int side = frame.volume_matrix ? 4 : 3;
  const double* values = frame.volume_matrix ? frame.volume_matrix->values.data() : frame.matrix.values.data();
  std::vector<std::vector<double>> rows;
  for (int row = 0; row < side; ++row, values += side) rows.emplace_back(values, values + side);
  return rows;
}

}  // namespace voxelmill::transforms_file
