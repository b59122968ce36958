#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/color/gray.hpp"
#include "voxelmill/filter/bilateral.hpp"
#include "voxelmill/filter/gaussian.hpp"

namespace voxelmill {

std::vector<CatalogEntry> filter_entries() {
  return {
      {"gaussian", "Filters", "Blur with a Gaussian, cut at four sigma", operation_of<GaussianOptions>(gaussian)},
      {"bilateral", "Filters", "Remove noise and keep edges", operation_of<BilateralOptions>(bilateral)},
      {"gray", "Colour", "Turn RGB into gray", operation_of<GrayOptions>(gray)},
  };
}

}  // namespace voxelmill
