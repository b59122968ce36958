#include "voxelmill/io/unwritten.hpp"

#include <algorithm>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"

namespace voxelmill {
namespace {

Stored only_frames(Stored stored, const Shape& kept) {
  const bool has_gaps = kept.back() + 1 != std::ssize(kept);
  if (has_gaps && stored.layout.frame_numbers.empty())
    stored.layout.frame_numbers = index_range(0, stored.layout.shape[0]);
  // A flat stays between the same two views.
  std::vector<double> places;
  if (stored.layout.scan && stored.layout.view_axis() == 0) places = std::exchange(stored.layout.scan->flat_at, {});
  stored.layout.select_on_axis(0, kept);
  for (const double place : places) {
    const auto before =
        std::ranges::partition_point(kept, [&](int64_t frame) { return static_cast<double>(frame) < place; });
    stored.layout.scan->flat_at.push_back(static_cast<double>(before - kept.begin()) - 0.5);
  }
  stored.read = [read = std::move(stored.read), kept](const Box& box, const Array& into) {
    for (int64_t first = box.start[0], end = first + 1; first < box.end(0); first = end++) {
      while (end < box.end(0) && kept[end] == kept[end - 1] + 1) ++end;
      Box run = box;
      run.start[0] = kept[first];
      run.size[0] = end - first;
      read(run, into.slice(0, first - box.start[0], end - box.start[0]));
    }
  };
  return stored;
}

}  // namespace

Stored settle_unwritten(Stored stored, const std::string& what, bool salvage) {
  const Shape unwritten = std::exchange(stored.unwritten, {});
  if (unwritten.empty()) return stored;
  const Layout& layout = stored.layout;
  const int64_t frames = layout.shape[0], written = frames - std::ssize(unwritten);
  const bool stops_early = layout.ndim() > 2 && written > 0 && unwritten[0] == written;
  if (!layout.scan && !stops_early) {
    warn(fmt::format("some chunks of {} were never written, and hold its fill value", what));
    return stored;
  }
  const std::string finding =
      fmt::format("{} is incomplete: only {} of its {} frames were written", what, written, frames);
  if (written == 0 || (layout.scan && layout.view_axis() != 0)) fail(ErrorCode::kFormat, "{}", finding);
  if (!salvage) fail(ErrorCode::kFormat, "{}; pass --salvage (salvage=True) to read those", finding);
  warn(finding + "; only those are read");
  Shape kept;
  std::ranges::set_difference(index_range(0, frames), unwritten, std::back_inserter(kept));
  return only_frames(std::move(stored), kept);
}

}  // namespace voxelmill
