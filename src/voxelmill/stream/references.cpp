#include "voxelmill/stream/references.hpp"

#include <utility>

namespace voxelmill {

namespace {

/// Copies what a scan says of places within its frames.
void copy_places(const Scan& from, Scan& to) {
  to.center = from.center, to.center_row = from.center_row;
  to.lean_deg = from.lean_deg, to.laminography_deg = from.laminography_deg;
  to.translations_are_signed = from.translations_are_signed;
  if (from.translations_are_signed) to.across_um = from.across_um, to.up_um = from.up_um;
}

bool has_places(const Scan& scan) {
  return scan.center || scan.center_row || scan.lean_deg || scan.laminography_deg || scan.translations_are_signed;
}

}  // namespace

StagePtr with_references(StagePtr input, const Build& build) {
  if (!input->layout().scan) return build(std::move(input));
  Metadata plain = input->layout();
  Scan scan = *std::exchange(plain.scan, std::nullopt);
  // Those go through with the frames, so that they follow a crop or a flip.
  if (has_places(scan)) copy_places(scan, plain.scan.emplace());
  const StagePtr result = build(relabel(input, plain));
  if (plain.scan && result->layout().scan) copy_places(*result->layout().scan, scan);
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
