#include "voxelmill/align/pair/registration.hpp"

#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/align/still/stuck_pixels.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/features/frame.hpp"

namespace voxelmill {

void RegisterOptions::describe(OptionList& list) {
  list.add("model", model, {"auto", "shift", "rigid", "similarity", "affine", "homography"},
           "The kind of motion to find; auto is a shift, or rigid where the data shows rotation");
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
}

Registration register_frames(const LazyImage& reference, const LazyImage& moving, const RegisterOptions& options,
                             const Execution& execution) {
  const Job job(execution);
  check_options(options);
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
  const Finding found = Reference(queue, pair[0], options, {.other_contrast = true}).find(queue, pair[1]);
  return found.ok ? Registration(found) : Registration{.reason = found.reason};
}

}  // namespace voxelmill
