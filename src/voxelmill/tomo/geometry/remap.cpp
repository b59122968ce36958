#include "voxelmill/tomo/geometry/remap.hpp"

#include <atomic>

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/view_frames.hpp"

namespace voxelmill::tomo {
namespace {

struct Remapper : Pointwise {
  static constexpr const char* kFile = "tomo/geometry/remap";
#include "voxelmill/tomo/geometry/remap.kernel"
};

Array uploaded_maps(Queue& queue, const std::vector<CellMap>& maps) {
  std::vector<float> table;
  for (const CellMap& map : maps) {
    const Vector3 bin = map.to_bin / map.to_depth.z, row = map.to_row / map.to_depth.z,
                  depth = map.to_depth / map.to_depth.z;
    for (const double entry : {bin.x - 1, bin.y, bin.z, row.x, row.y - 1, row.z, depth.x, depth.y})
      table.push_back(static_cast<float>(entry));
  }
  return queue.upload(table).reshape({-1, 8});
}

/// Calls `visit(cell, place)` with the corners of a box, and where each lies in each of its views.
template <class Visit>
void visit_corners(const std::vector<CellMap>& maps, const Box& box, Visit visit) {
  const int64_t first_row = first_row_of(box);
  for (int64_t view = box.start[0]; view < box.end(0); ++view) {
    for (const int64_t row : {first_row, first_row + rows_of(box.size) - 1}) {
      for (const int64_t bin : {int64_t{0}, box.size.back() - 1}) {
        const Vector3 cell{static_cast<double>(bin), static_cast<double>(row), 1};
        const CellMap& map = maps[view];
        visit(cell,
              Vector3{dot(map.to_bin, cell), dot(map.to_row, cell), dot(map.to_depth, cell)} / dot(map.to_depth, cell));
      }
    }
  }
}

class Remap : public Step {
 public:
  Remap(const StagePtr& views, std::vector<CellMap> maps, Layout output)
      : Step("remap", views, std::move(output)), maps_(std::move(maps)) {}

 private:
  void set_up(Queue& queue, const Execution&) override { resident_maps_ = uploaded_maps(queue, maps_); }
  Box widen(const Box& box) const override { return with_whole_rows(box, layout()); }

  Box input_box(const Box& box) const override {
    Box needed = with_whole_rows(box, input()->layout());
    if (box.ndim() == 2) return needed;
    Interval rows;
    visit_corners(maps_, box, [&](Vector3, Vector3 place) { rows.include(place.y); });
    const int64_t count = input()->layout().shape[1];
    const auto held = [&](double row) {
      return static_cast<int64_t>(std::clamp(row, 0.0, static_cast<double>(count - 1)));
    };
    needed.set_range(1, held(rows.low - 2), held(rows.high + 3) + 1, count);
    return needed;
  }

  Cost own_cost(const Box& box) const override { return {0, 2e-8 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Remapper::Remapping sizes{static_cast<int>(in.box.size.back()),    static_cast<int>(first_row_of(in.box)),
                                    static_cast<int>(rows_of(in.box.size)),  static_cast<int>(out.box.size.back()),
                                    static_cast<int>(first_row_of(out.box)), static_cast<int>(rows_of(out.box.size))};
    FOR_EACH_POINT(queue, Remapper, remap_views, {sizes.bins_out, sizes.rows_out, out.box.size[0]}, in.data, out.data,
                   resident_maps_.slice(0, out.box.start[0], out.box.end(0)), sizes, 0);
  }

  std::vector<CellMap> maps_;
  Array resident_maps_;
};

}  // namespace

StagePtr remapped(const StagePtr& views, const std::vector<CellMap>& maps, int64_t rows, int64_t bins) {
  Layout layout = views->layout();
  layout.shape.back() = bins;
  if (layout.ndim() == 3) layout.shape[1] = rows;
  bool moves = layout.shape != views->layout().shape;
  visit_corners(maps, Box::whole(layout.shape),
                [&](Vector3 cell, Vector3 place) { moves = moves || norm(place - cell) > 1e-3; });
  return moves ? std::make_shared<Remap>(views, maps, layout) : views;
}

void remap_transposed(Queue& queue, const std::vector<CellMap>& maps, const Array& of_new, const Array& of_old) {
  const Remapper::Remapping sizes{static_cast<int>(of_old.shape(2)), 0, static_cast<int>(of_old.shape(1)),
                                  static_cast<int>(of_new.shape(2)), 0, static_cast<int>(of_new.shape(1))};
  queue.zero(of_old);
  FOR_EACH_POINT(queue, Remapper, remap_views, {sizes.bins_out, sizes.rows_out, of_new.shape(0)}, of_old, of_new,
                 uploaded_maps(queue, maps), sizes, 1);
}

}  // namespace voxelmill::tomo
