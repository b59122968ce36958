#include "voxelmill/pixel/convert.hpp"

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {

void ConvertOptions::describe(OptionList& list) {
  list.add("dtype", dtype, "The type to store, rounded and saturated without scaling; the input's if not given");
}

StagePtr convert(StagePtr input, const ConvertOptions& options) {
  return options.dtype ? cast(std::move(input), *options.dtype) : std::move(input);
}

}  // namespace voxelmill
