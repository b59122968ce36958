#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

struct ConvertOptions {
  std::optional<DType> dtype;

  void describe(OptionList& list) {
    list.add("dtype", dtype, "The type to store, rounded and saturated without scaling; the input's if not given");
  }
};

StagePtr convert(StagePtr input, const ConvertOptions& options) {
  return options.dtype ? cast(std::move(input), *options.dtype) : std::move(input);
}

}  // namespace

std::vector<CatalogEntry> file_entries() {
  return {{"convert", "Files and devices", "Copy an image into another format or type",
           operation_of<ConvertOptions>(convert)}};
}

}  // namespace voxelmill
