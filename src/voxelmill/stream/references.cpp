#include "voxelmill/stream/references.hpp"

#include <utility>

namespace voxelmill {

StagePtr with_references(StagePtr input, const Build& build) {
  if (!input->layout().scan) return build(std::move(input));
  Metadata plain = input->layout();
  Scan scan = *std::exchange(plain.scan, std::nullopt);
  const StagePtr result = build(relabel(input, plain));
  for (StagePtr* frames : {&scan.flats, &scan.darks}) {
    if (*frames) *frames = build(relabel(*frames, {plain.axes, plain.voxel_size_um}));
  }
  Metadata metadata = result->layout();
  metadata.scan = std::move(scan);
  return relabel(result, std::move(metadata));
}

StagePtr with_references(StagePtr input, bool mixes_frames, const Build& build) {
  const std::optional<Scan>& scan = input->layout().scan;
  const bool are_among_views = scan && !scan->keys.empty();
  return mixes_frames && are_among_views ? build(std::move(input)) : with_references(std::move(input), build);
}

StagePtr with_scan(StagePtr input, const std::function<void(Scan&)>& change) {
  if (!input->layout().scan) return input;
  Metadata metadata = input->layout();
  change(*metadata.scan);
  return relabel(std::move(input), std::move(metadata));
}

}  // namespace voxelmill
