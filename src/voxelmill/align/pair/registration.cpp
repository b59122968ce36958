#include "voxelmill/align/pair/registration.hpp"

#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/features/frame.hpp"

namespace voxelmill {

void RegisterOptions::describe(OptionList& list) {
  list.add("model", model, {"shift", "rigid", "similarity", "affine", "homography"}, "The kind of motion to find");
  list.add("flat", flat, "Frames without the sample, to divide by while estimating");
  list.add("dark", dark, "Frames without light, to subtract while estimating");
  list.add("mask", mask, "Pixels where this is 0 are not used for estimating");
  list.add("region", region, "Estimate on this part of the reference: x, y, width, height")
      .length({4})
      .at_least(0)
      .below(1 << 30);
  list.add("refine", refine, "Refine the transform on the pixels");
  list.add("max_uncertainty_px", max_uncertainty_px, "Flag a frame whose corners are less certain than this").above(0);
}

Registration register_frames(const LazyImage& reference, const LazyImage& moving, const RegisterOptions& options,
                             const Execution& execution) {
  const Job job(execution);
  check_options(options);
  const StagePtr still = single_frame(reference, "reference"), moved = single_frame(moving, "moving");
  Queue& queue =
      queue_for_frames(*(moved->origin().holder() == nullptr ? still : moved), 2 * kRegisterSecondsPerPixel, execution);
  const Correction correction(queue, still->layout().shape, options.flat, options.dark, options.mask);
  const Reference prepared(queue, correction.apply(queue, fetch_frame(queue, *still, execution)), options);
  return prepared.find(queue, correction.apply(queue, fetch_frame(queue, *moved, execution)));
}

}  // namespace voxelmill
