// What is done with an alignment once it is known.
#include <algorithm>

#include "voxelmill/align/stack/align.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/axes.hpp"

namespace voxelmill {
namespace {

Shape with_planes(int64_t planes, Shape shape) {
  shape.insert(shape.begin(), planes);
  return shape;
}

}  // namespace

bool Alignment::is_of_volumes() const {
  return std::ranges::any_of(frames, [](const Registration& frame) { return frame.volume_matrix.has_value(); });
}

bool Alignment::moves_planes() const {
  return origin_z != 0 || canvas_planes != planes || std::ranges::any_of(frames, [](const Registration& frame) {
           return frame.volume_matrix || frame.shift_z != 0;
         });
}

Alignment inverted(const Alignment& alignment) {
  Alignment undoing{alignment.frames, alignment.axis, alignment.canvas_shape, alignment.frame_shape};
  undoing.planes = alignment.canvas_planes;
  undoing.canvas_planes = alignment.planes;
  for (int64_t i = 0; i < std::ssize(undoing.frames); ++i) {
    Registration& frame = undoing.frames[i];
    const Matrix4 matrix = alignment.transform(i).matrix.inverse();
    frame.matrix = matrix.in_plane();
    if (frame.volume_matrix) {
      frame.volume_matrix = matrix;
    } else {
      frame.shift_z = matrix.at(2, 3);
    }
    if (!frame.field) continue;
    const Point3 last{static_cast<double>(alignment.frame_shape[1] - 1),
                      static_cast<double>(alignment.frame_shape[0] - 1), static_cast<double>(alignment.planes - 1)};
    frame.field = alignment.transform(i).inverse({}, last).field;
  }
  return undoing;
}

StagePtr apply_alignment(StagePtr input, const Alignment& alignment, const Sampling& sampling) {
  check_options(sampling);
  const Layout& layout = input->layout();
  const bool is_of_volumes = alignment.is_of_volumes();
  const int64_t frames = std::ssize(alignment.frames);
  require(!is_of_volumes || layout.ndim() >= (layout.has_color() ? 4 : 3),
          "the transforms are for volumes of {}, but the image has shape {}",
          to_text(with_planes(alignment.planes, alignment.frame_shape)), to_text(layout.shape));
  // A projection has no planes, and takes the motion within them. In a bare array they lie just before the rows.
  const bool has_planes =
      layout.axis('Z') >= 0 || std::ranges::count(layout.axes, 'I') > (frames > 1 && layout.axis('T') < 0 ? 1 : 0);
  const bool is_3d = is_of_volumes || (alignment.moves_planes() && has_planes);
  Shape shape;
  for (const int axis : spatial_axes(layout, is_3d ? 3 : 2, "warp")) shape.push_back(layout.shape[axis]);
  const Shape expected = is_3d ? with_planes(alignment.planes, alignment.frame_shape) : alignment.frame_shape;
  const int axis =
      aligned_axis(layout, layout.axis(alignment.axis) >= 0 && frames > 1 ? std::string(1, alignment.axis) : "", is_3d);
  const int64_t length = axis < 0 ? 1 : layout.shape[axis];
  require((length == frames || frames == 1) && shape == expected,
          "the transforms are for {} frames of {}, but the image has {} of {}", frames, to_text(expected), length,
          to_text(shape));

  FrameTransforms known{.dimensions = is_3d ? 3 : 2};
  for (int64_t i = 0; i < frames; ++i) known.transforms.push_back(alignment.transform(i));
  known.choose = [frames, axis](const Shape& index) -> size_t { return frames == 1 ? 0 : index[axis]; };
  Sampling keeping_light = sampling;
  keeping_light.keeps_light = true;
  const StagePtr warped =
      warp_through(std::move(input), std::move(known), keeping_light,
                   is_3d ? with_planes(alignment.canvas_planes, alignment.canvas_shape) : alignment.canvas_shape);
  Metadata metadata = warped->layout();
  move_origin(metadata, {alignment.origin.x, alignment.origin.y, is_3d ? alignment.origin_z : 0});
  return relabel(warped, std::move(metadata));
}

}  // namespace voxelmill
