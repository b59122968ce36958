#pragma once
// The whole library. Each operation takes a stage and gives a stage, or takes an image in memory and gives an image.

#include "voxelmill/align/stack/align.hpp"
#include "voxelmill/align/stack/scan_lines.hpp"
#include "voxelmill/align/stitch/stitch.hpp"
#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/color/gray.hpp"
#include "voxelmill/color/spaces.hpp"
#include "voxelmill/core/error.hpp"
#include "voxelmill/core/profile.hpp"
#include "voxelmill/core/version.hpp"
#include "voxelmill/denoise/denoise.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/features/match.hpp"
#include "voxelmill/features/sift.hpp"
#include "voxelmill/filter/bilateral/bilateral.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/filter/window/median.hpp"
#include "voxelmill/io/text/angles.hpp"
#include "voxelmill/jobs/align/itk_field.hpp"
#include "voxelmill/jobs/align/transforms.hpp"
#include "voxelmill/jobs/pipeline.hpp"
#include "voxelmill/jobs/recon/recon.hpp"
#include "voxelmill/kernel/user_kernel.hpp"
#include "voxelmill/lightsheet/beads.hpp"
#include "voxelmill/lightsheet/deconvolve.hpp"
#include "voxelmill/lightsheet/deskew.hpp"
#include "voxelmill/pixel/arithmetic.hpp"
#include "voxelmill/pixel/convert.hpp"
#include "voxelmill/pixel/milc.hpp"
#include "voxelmill/pixel/statistics.hpp"
#include "voxelmill/report/html.hpp"
#include "voxelmill/report/json.hpp"
#include "voxelmill/report/preview.hpp"
#include "voxelmill/resample/rearrange.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/region.hpp"
#include "voxelmill/texture/texture.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/correct/attenuation.hpp"
#include "voxelmill/tomo/correct/paganin.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/iterative/cgls.hpp"
#include "voxelmill/tomo/iterative/sart.hpp"
#include "voxelmill/tomo/iterative/tv.hpp"
#include "voxelmill/tomo/project/project.hpp"
#include "voxelmill/transform/sphere.hpp"

namespace voxelmill {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define VOXELMILL_ON_IMAGES(name, Options)                                                              \
  inline Image name(const Image& image, const Options& options = {}, const Execution& execution = {}) { \
    return evaluate(name(stage_of(image), options), execution);                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
VOXELMILL_ON_IMAGES(add, SumOptions)
VOXELMILL_ON_IMAGES(bin, BinOptions)
VOXELMILL_ON_IMAGES(binomial, MeanOptions)
VOXELMILL_ON_IMAGES(blend, BlendOptions)
VOXELMILL_ON_IMAGES(box, MeanOptions)
VOXELMILL_ON_IMAGES(convolve, ConvolveOptions)
VOXELMILL_ON_IMAGES(convert, ConvertOptions)
VOXELMILL_ON_IMAGES(crop, CropOptions)
VOXELMILL_ON_IMAGES(dilate, MorphologyOptions)
VOXELMILL_ON_IMAGES(erode, MorphologyOptions)
VOXELMILL_ON_IMAGES(flat_field, FlatFieldOptions)
VOXELMILL_ON_IMAGES(flip, FlipOptions)
VOXELMILL_ON_IMAGES(hsv_to_rgb, ColorSpaceOptions)
VOXELMILL_ON_IMAGES(in_range, InRangeOptions)
VOXELMILL_ON_IMAGES(invert, InvertOptions)
VOXELMILL_ON_IMAGES(lab_to_rgb, ColorSpaceOptions)
VOXELMILL_ON_IMAGES(maximum, OperandOptions)
VOXELMILL_ON_IMAGES(median, RadiusOptions)
VOXELMILL_ON_IMAGES(milc_residuals, MilcOptions)
VOXELMILL_ON_IMAGES(milc_restore, MilcOptions)
VOXELMILL_ON_IMAGES(minimum, OperandOptions)
VOXELMILL_ON_IMAGES(pad, PadOptions)
VOXELMILL_ON_IMAGES(reduce, ReduceOptions)
VOXELMILL_ON_IMAGES(remove_outliers, OutlierOptions)
VOXELMILL_ON_IMAGES(resample_sphere, SphereOptions)
VOXELMILL_ON_IMAGES(rescale, RescaleOptions)
VOXELMILL_ON_IMAGES(resize, ResizeOptions)
VOXELMILL_ON_IMAGES(rgb_to_hsv, ColorSpaceOptions)
VOXELMILL_ON_IMAGES(rgb_to_lab, ColorSpaceOptions)
VOXELMILL_ON_IMAGES(subtract, SumOptions)
VOXELMILL_ON_IMAGES(swap_channels, SwapChannelsOptions)
VOXELMILL_ON_IMAGES(threshold, ThresholdOptions)
#undef VOXELMILL_ON_IMAGES

}  // namespace voxelmill
