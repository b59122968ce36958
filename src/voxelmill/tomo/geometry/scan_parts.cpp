#include "voxelmill/tomo/geometry/scan_parts.hpp"

#include <algorithm>
#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/references.hpp"

namespace voxelmill::tomo {

namespace {

class Reshaped : public Stage {
 public:
  Reshaped(const StagePtr& input, Layout layout) : Stage(std::move(layout), {input}) {}

  std::vector<Need> needs(const Box& box) const override { return {{inputs()[0].get(), input_box(box)}}; }
  Cost cost(const Box& box) const override {
    const Cost upstream = Stage::cost(box);
    return {std::max(upstream.bytes, box.count() * size_of(layout().dtype)), upstream.core_seconds};
  }
  void compute(Queue& queue, const Box& box, const Array& out) const override {
    inputs()[0]->compute(queue, input_box(box), out.reshape(input_box(box).size));
  }

 private:
  Box input_box(const Box& box) const {
    Box source = Box::whole(inputs()[0]->layout().shape);
    for (int axis = 0, own = 0; axis < source.ndim(); ++axis) {
      if (source.size[axis] == 1) continue;
      while (layout().shape[own] == 1) ++own;
      source.start[axis] = box.start[own], source.size[axis] = box.size[own++];
    }
    return source;
  }
};

}  // namespace

StagePtr with_shape(const StagePtr& input, Layout layout) {
  if (layout.shape == input->layout().shape) return relabel(input, layout);
  return std::make_shared<Reshaped>(input, std::move(layout));
}

StagePtr views_of(StagePtr frames) {
  if (!frames->layout().scan) return frames;
  if (frames->layout().view_axis() == 1) frames = transpose(std::move(frames), {1, 0, 2});
  const Scan scan = *frames->layout().scan;
  require(scan.problem.empty(), "{}", scan.problem);
  if (scan.keys.empty()) return frames;

  Shape views, flats, darks;
  std::vector<double> flat_at, flat_exposures;
  for (int64_t frame = 0; frame < std::ssize(scan.keys); ++frame) {
    if (scan.keys[frame] == Scan::kView) views.push_back(frame);
    if (scan.keys[frame] == Scan::kDark) darks.push_back(frame);
    if (scan.keys[frame] != Scan::kFlat) continue;
    flats.push_back(frame);
    if (scan.exposures.size() == scan.keys.size()) flat_exposures.push_back(scan.exposures[frame]);
    flat_at.push_back(static_cast<double>(views.size()) - 0.5);
  }
  require(!views.empty(), "the scan has no projections: none of its image keys is 0");
  const StagePtr plain = relabel(frames, {frames->layout().axes, frames->layout().voxel_size_um});
  return with_scan(select_along(frames, 0, {views}), [&](Scan& split) {
    split.keys.clear();
    split.flats = flats.empty() ? nullptr : select_along(plain, 0, {flats});
    split.darks = darks.empty() ? nullptr : select_along(plain, 0, {darks});
    split.flat_at = flat_at;
    split.flat_exposures = flat_exposures;
  });
}

void check_scan(const Layout& layout, std::string_view operation) {
  require((layout.ndim() == 2 || layout.ndim() == 3) && layout.bytes() > 0 && !layout.has_color() &&
              !is_complex(layout.dtype),
          "{} takes a real scan of shape (views, bins) or (views, rows, bins); this is {} {} with axes {}", operation,
          to_text(layout.shape), name_of(layout.dtype), layout.axes);
}

Box with_whole_rows(Box box, const Layout& scan) {
  box.set_range(box.ndim() - 1, 0, INT64_MAX, scan.shape.back());
  return box;
}

Array scan_part(Queue& queue, const Stage& scan, int64_t first_view, int64_t views, int64_t first_row, int64_t rows) {
  Box box = Box::whole(scan.layout().shape);
  box.start[0] = first_view, box.size[0] = views;
  if (box.ndim() == 3) box.start[1] = first_row, box.size[1] = rows;
  return queue.to_host(resident_as(queue, scan.fetch(queue, box), DType::kF32)).reshape({views, rows, box.size.back()});
}

}  // namespace voxelmill::tomo
