#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/filter/gaussian.hpp"

namespace voxelmill {

std::vector<CatalogEntry> filter_entries() {
  return {
      {"gaussian", "Filters", "Blur with a Gaussian, cut at four sigma", operation_of<GaussianOptions>(gaussian)},
  };
}

}  // namespace voxelmill
