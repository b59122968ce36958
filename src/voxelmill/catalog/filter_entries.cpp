#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/color/gray.hpp"
#include "voxelmill/color/spaces.hpp"
#include "voxelmill/denoise/denoise.hpp"
#include "voxelmill/filter/bilateral/bilateral.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/filter/window/median.hpp"
#include "voxelmill/pixel/arithmetic.hpp"
#include "voxelmill/pixel/milc.hpp"
#include "voxelmill/pixel/statistics.hpp"
#include "voxelmill/resample/rearrange.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/transform/sphere.hpp"

namespace voxelmill {

std::vector<CatalogEntry> filter_entries() {
  return {
      {"denoise", "Filters", "Measure the noise of frames, volumes or movies, and remove it",
       operation_of<DenoiseOptions>(denoise)},
      {"bilateral", "Filters", "Remove noise and keep edges", operation_of<BilateralOptions>(bilateral)},
      {"gaussian", "Filters", "Blur with a Gaussian, cut at four sigma", operation_of<GaussianOptions>(gaussian)},
      {"box", "Filters", "Take the mean over a square", operation_of(box)},
      {"binomial", "Filters", "Blur with binomial weights", operation_of(binomial)},
      {"convolve", "Filters", "Weigh each pixel's neighbours by a kernel", operation_of(convolve)},
      {"median", "Filters", "Take the median over a square", operation_of(median)},
      {"remove_outliers", "Filters", "Replace pixels that lie far from their median", operation_of(remove_outliers)},
      {"erode", "Filters", "Take the minimum under a square or a mask", operation_of(erode)},
      {"dilate", "Filters", "Take the maximum under a square or a mask", operation_of(dilate)},

      {"gray", "Colour", "Turn RGB into gray", operation_of<GrayOptions>(gray)},
      {"rgb_to_hsv", "Colour", "Turn RGB into hue, saturation and value, from 0 to 1", operation_of(rgb_to_hsv)},
      {"hsv_to_rgb", "Colour", "Turn hue, saturation and value into RGB, from 0 to 1", operation_of(hsv_to_rgb)},
      {"rgb_to_lab", "Colour", "Turn sRGB into CIE Lab", operation_of(rgb_to_lab)},
      {"lab_to_rgb", "Colour", "Turn CIE Lab into sRGB, from 0 to 1", operation_of(lab_to_rgb)},
      {"in_range", "Colour", "Mask the pixels whose samples all lie within bounds", operation_of(in_range)},
      {"swap_channels", "Colour", "Reorder colour samples", operation_of(swap_channels)},

      {"flat_field", "Pixels", "Correct by a flat and a dark field", operation_of(flat_field)},
      {"rescale", "Pixels", "Map one range of values onto another, in any type", operation_of(rescale)},
      {"threshold", "Pixels", "Set values above a level to the top, and others to 0", operation_of(threshold)},
      {"invert", "Pixels", "Turn black into white", operation_of(invert)},
      {"add", "Pixels", "Add a number or an image", operation_of(add)},
      {"subtract", "Pixels", "Subtract a number or an image", operation_of(subtract)},
      {"minimum", "Pixels", "Take the lower of each pixel and a number or an image", operation_of(minimum)},
      {"maximum", "Pixels", "Take the higher of each pixel and a number or an image", operation_of(maximum)},
      {"blend", "Pixels", "Mix with a number or an image", operation_of(blend)},
      {"statistics", "Pixels", "Find the minimum, maximum, mean and percentiles of an image's finite values",
       operation_of(report_statistics), "image", Role::kMeasurement},
      {"milc_residuals", "Pixels", "Turn a volume into its MILC prediction errors", operation_of(milc_residuals)},
      {"milc_restore", "Pixels", "Turn MILC prediction errors back into the volume", operation_of(milc_restore)},

      {"resize", "Shape", "Resample to another size", operation_of(resize)},
      {"bin", "Shape", "Merge blocks of pixels", operation_of(bin)},
      {"reduce", "Shape", "Project along an axis: its maximum, minimum, mean or sum", operation_of(reduce)},
      {"flip", "Shape", "Reverse axes", operation_of(flip)},
      {"crop", "Shape", "Cut out a rectangle or a box", operation_of(crop)},
      {"pad", "Shape", "Add a margin", operation_of(pad)},
      {"resample_sphere", "Shape", "Interpolate samples on a sphere onto another grid", operation_of(resample_sphere)},
  };
}

}  // namespace voxelmill
