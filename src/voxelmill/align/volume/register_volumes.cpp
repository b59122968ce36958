#include "voxelmill/align/volume/register_volumes.hpp"

#include <algorithm>

#include "voxelmill/align/pair/pyramid.hpp"
#include "voxelmill/align/volume/shared_patches.hpp"
#include "voxelmill/align/volume/volume_reference.hpp"
#include "voxelmill/align/volume/volumes.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {
namespace {

StagePtr single_volume(const LazyImage& image, std::string_view argument) {
  const StagePtr stage = stage_of_lazy(image);
  const Layout& layout = stage->layout();
  StagePtr volume = gray_volume(stage, argument);
  int64_t merged = 1;
  for (const char letter : {'C', 'S'}) merged *= layout.axis(letter) < 0 ? 1 : layout.shape[layout.axis(letter)];
  require(element_count(layout.shape) == merged * element_count(volume->layout().shape),
          "{} has shape {} and axes '{}'; it must be one volume, perhaps of several channels", argument,
          to_text(layout.shape), layout.axes);
  return volume;
}

/// From the reference's voxels to the moving volume's, if nothing had moved.
Matrix4 between_voxel_sizes(const Layout& reference, const Layout& moving) {
  const auto from = voxel_lengths(reference), to = voxel_lengths(moving);
  if (!from || !to) return {};
  return Matrix4::scaling({(*from)[0] / (*to)[0], (*from)[1] / (*to)[1], (*from)[2] / (*to)[2]});
}

}  // namespace

Registration register_volumes(const LazyImage& reference, const LazyImage& moving, const RegisterOptions& options,
                              const Execution& execution) {
  const StagePtr still = single_volume(reference, "reference"), moved = single_volume(moving, "moving");
  const Shape& shape = still->layout().shape;
  Queue& queue = queue_for_frames(*(moved->origin().holder() == nullptr ? still : moved), 4e-8, execution);
  const Correction correction(queue, {shape[1], shape[2]}, options.flat, options.dark, options.mask);
  CorrectPlane correct;
  if (correction) correct = [&](Queue& lane, const Array& plane) { return correction.apply(lane, plane); };
  const VolumeLoader loader(queue, still->layout(),
                            std::max(element_count(shape), element_count(moved->layout().shape)), correct, execution);
  elastic::Scene first = loader.load(still, options.region), second = loader.load(moved);
  first.pixels = without_shared_patches(queue, first.pixels, second.pixels);

  VolumeFinding found = VolumeReference(queue, first, sizes_of(shape), options)
                            .find(queue, second, between_voxel_sizes(still->layout(), moved->layout()));
  if (options.model == Model::kElastic && found.is_match) {
    const elastic::ElasticReference bending(queue, first, sizes_of(shape));
    const auto fields =
        bending.find(queue, second.pixels, elastic::conditioning_range(queue, second.pixels), {&found.fit.matrix, 1});
    elastic::add_field(found, found.is_ambiguous || found.fit.is_depth_open, fields[0], options);
  }
  return found.ok ? Registration(found) : Registration{.reason = found.reason, .volume_matrix = Matrix4()};
}

}  // namespace voxelmill
