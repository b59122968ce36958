#include "voxelmill/jobs/align/itk_field.hpp"

#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {

std::string itk_field(const Alignment& alignment, int64_t index, const Point3& canvas_spacing,
                      const Point3& frame_spacing) {
  const Transform transform = alignment.transform(index);
  const int dimensions = alignment.planes > 0 ? 3 : 2;
  const std::array size{alignment.canvas_shape[1], alignment.canvas_shape[0], alignment.canvas_planes};
  Point3 first{}, step{};
  std::array<int64_t, 3> nodes{1, 1, 1};
  std::string origins, spacings, counts;
  for (int axis = 0; axis < dimensions; ++axis) {
    require(canvas_spacing[axis] > 0 && frame_spacing[axis] > 0, "the voxel size must be above 0 along every axis");
    // A field keeps its own nodes, with as many more as reach past the canvas.
    const bool bends = transform.field && axis < transform.field.dimensions();
    const double anchor = bends ? transform.field.first[axis] : -0.5, end = static_cast<double>(size[axis]) - 0.5;
    step[axis] = bends ? transform.field.spacing[axis] : transform.matrix.is_affine() ? end + 0.5 : 4;
    first[axis] = anchor + step[axis] * std::floor((-0.5 - anchor) / step[axis]);
    nodes[axis] = static_cast<int64_t>(std::ceil((end - first[axis]) / step[axis])) + 1;
    origins += fmt::format(" {}", first[axis] * canvas_spacing[axis]);
    spacings += fmt::format(" {}", step[axis] * canvas_spacing[axis]);
    counts += fmt::format(" {}", nodes[axis]);
  }
  std::string text = fmt::format(
      "ObjectType = Image\nNDims = {0}\nBinaryData = True\nBinaryDataByteOrderMSB = False\nOffset ={1}\n"
      "ElementSpacing ={2}\nDimSize ={3}\nElementNumberOfChannels = {0}\nElementType = MET_DOUBLE\n"
      "ElementDataFile = LOCAL\n",
      dimensions, origins, spacings, counts);
  for (int64_t node = 0; node < nodes[0] * nodes[1] * nodes[2]; ++node) {
    const std::array at{node % nodes[0], node / nodes[0] % nodes[1], node / (nodes[0] * nodes[1])};
    Point3 p{};
    for (int axis = 0; axis < dimensions; ++axis) p[axis] = first[axis] + step[axis] * static_cast<double>(at[axis]);
    const Point3 q = transform(p);
    for (int axis = 0; axis < dimensions; ++axis) {
      const double displacement = q[axis] * frame_spacing[axis] - p[axis] * canvas_spacing[axis];
      text.append(reinterpret_cast<const char*>(&displacement), sizeof(displacement));
    }
  }
  return text;
}

void check_itk_name(const std::string& path) {
  require(lower_case(path).ends_with(".mha"), "the field for ITK is {}; its name must end in .mha", path);
}

}  // namespace voxelmill
