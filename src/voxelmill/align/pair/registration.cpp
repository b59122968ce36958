#include "voxelmill/align/pair/registration.hpp"

#include "voxelmill/align/elastic/elastic.hpp"
#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/align/still/stuck_pixels.hpp"
#include "voxelmill/align/volume/register_volumes.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {
namespace {

Finding register_elastically(Queue& queue, const Array& reference, const Array& moving,
                             const RegisterOptions& options) {
  RegisterOptions global = elastic::global_part_of(options);
  Finding found = Reference(queue, reference, global).find(queue, moving);
  if (found.is_blank) return found;
  // Frames that are bent correlate poorly under any matrix, so another contrast takes more to be suspected.
  Expectations expectations;
  if (!found.ok || found.correlation < 0.15) {
    expectations.other_contrast = true;
    found = Reference(queue, reference, global, expectations).find(queue, moving);
  }
  // A field reaches a few cells far. A change of size that goes further is the matrix's to hold.
  if (!found.ok || found.wider.corner_px > 6) {
    global.model = Model::kAffine;
    const Finding stretched = Reference(queue, reference, global, expectations).find(queue, moving);
    if (stretched.ok) found = stretched;
  }
  if (!(found.significance > 0)) return found;
  const auto as_batch = [](const Array& frame) { return frame.reshape({1, 1, frame.shape(0), frame.shape(1)}); };
  const Array part = as_batch(elastic::within_region(queue, reference, options.region));
  const Matrix4 matrix = Matrix4::of_planes(found.matrix);
  const auto fields = elastic::ElasticReference(queue, {part}, sizes_of(part.shape()))
                          .find(queue, as_batch(moving), elastic::conditioning_range(queue, moving), {&matrix, 1});
  const bool is_in_doubt = found.is_ambiguous || !std::isfinite(found.uncertainty_px);
  elastic::add_field(found, is_in_doubt, fields[0], options);
  return found;
}

}  // namespace

void RegisterOptions::describe(OptionList& list) {
  list.add("model", model, {"auto", "shift", "rigid", "similarity", "affine", "homography", "elastic"},
           "The kind of motion to find; auto is a shift, or rigid where the data shows rotation, and elastic a smooth "
           "field on top of that");
  list.add("flat", flat, "Frames without the sample, to divide by while estimating");
  list.add("dark", dark, "Frames without light, to subtract while estimating");
  list.add("mask", mask, "Pixels where this is 0 are not used for estimating");
  list.add("region", region, "Estimate on this part of the reference: x, y, width, height")
      .length({4})
      .at_least(0)
      .below(1 << 30);
  list.add("refine", refine, "Refine the transform on the pixels");
  list.add("max_uncertainty_px", max_uncertainty_px, "Flag a frame whose corners are less certain than this").above(0);
  list.add("max_shift_px", max_shift_px, "The furthest that the centre may have moved; any distance if not given")
      .above(0);
  list.add("volume", volume, "Fit the model in 3D, to volumes");
}

Registration register_frames(const LazyImage& reference, const LazyImage& moving, const RegisterOptions& options,
                             const Execution& execution) {
  const Job job(execution);
  check_options(options);
  if (options.volume) return register_volumes(reference, moving, options, execution);
  const StagePtr still = single_frame(reference, "reference"), moved = single_frame(moving, "moving");
  Queue& queue =
      queue_for_frames(*(moved->origin().holder() == nullptr ? still : moved), 2 * kRegisterSecondsPerPixel, execution);
  const Correction correction(queue, still->layout().shape, options.flat, options.dark, options.mask);
  std::array pair{correction.apply(queue, fetch_frame(queue, *still, execution)),
                  correction.apply(queue, fetch_frame(queue, *moved, execution))};
  if (pair[0].shape() == pair[1].shape()) {
    if (const auto stuck = find_stuck_pixels(queue, {0, 1}, [&](int64_t index) { return pair[index]; })) {
      for (Array& frame : pair) frame = stuck->apply(queue, frame);
    }
  }
  const Finding found = options.model == Model::kElastic
                            ? register_elastically(queue, pair[0], pair[1], options)
                            : Reference(queue, pair[0], options, {.other_contrast = true}).find(queue, pair[1]);
  return found.ok ? Registration(found) : Registration{.reason = found.reason};
}

}  // namespace voxelmill
