#include "voxelmill/pixel/merge_axis.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

/// As merge_lines, for long rows.
void merge_planes(const AxisTable& table, const Array& in, int64_t origin, const Array& out, int64_t first) {
  constexpr int64_t kStrip = 2048;
  const int64_t length = in.shape(1), count = out.shape(1), inner = in.shape(2), strips = ceil_div(inner, kStrip);
  const int64_t grain = ceil_div(1 << 15, std::min(inner, kStrip) * table.taps);
  parallel_for(out.shape(0) * count * strips, grain, [&](int64_t from, int64_t to) {
    std::vector<WeightedRow> rows;
    for (int64_t piece = from; piece < to; ++piece) {
      const int64_t left = piece % strips * kStrip, row = piece / strips, i = first + row % count;
      rows.clear();
      for (int64_t k = 0; k < table.taps; ++k) {
        const int64_t source = row / count * length + std::clamp<int64_t>(table.starts[i] + k - origin, 0, length - 1);
        const float weight = table.weights[i * table.taps + k];
        if (weight != 0) rows.push_back({in.data() + (source * inner + left) * size_of(in.dtype()), weight});
      }
      merge_rows(table.merge, rows, in.dtype(), out.data() + (row * inner + left) * size_of(out.dtype()), out.dtype(),
                 std::min(kStrip, inner - left));
    }
  });
}

Layout merged_layout(Layout layout, int axis, const AxisTable& table, DType dtype) {
  layout.dtype = dtype;
  layout.shape[axis] = std::ssize(table.starts);
  if (layout.voxel_size_um.contains(layout.axes[axis]) && table.spacing > 0)
    layout.voxel_size_um[layout.axes[axis]] *= table.spacing;
  if (table.spacing == 0) {
    layout.shape.erase(layout.shape.begin() + axis);
    layout.axes.erase(axis, 1);
  }
  return layout;
}

class MergeAxis : public Step {
 public:
  MergeAxis(const StagePtr& input, int axis, AxisTable table, DType dtype)
      : Step("resample", input, merged_layout(input->layout(), axis, table, dtype)),
        axis_(axis),
        table_(std::move(table)) {}

 private:
  /// A box of the result with the axis put back, if it was dropped.
  Box with_axis(Box box) const {
    if (table_.spacing == 0) {
      box.start.insert(box.start.begin() + axis_, 0);
      box.size.insert(box.size.begin() + axis_, 1);
    }
    return box;
  }

  Box input_box(const Box& box) const override {
    Box source = with_axis(box);
    const int64_t length = input()->layout().shape[axis_];
    source.set_range(axis_, std::min<int64_t>(table_.starts[source.start[axis_]], length - 1),
                     std::max<int64_t>(table_.starts[source.end(axis_) - 1] + table_.taps, 1), length);
    return source;
  }

  Cost own_cost(const Box& box) const override { return {0, 5e-10 * static_cast<double>(box.count() * table_.taps)}; }

  void set_up(Queue& queue, const Execution&) override {
    starts_ = queue.upload(table_.starts);
    weights_ = queue.upload(table_.weights);
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Box box = with_axis(out.box);
    const int64_t inner = element_count({box.size.begin() + axis_ + 1, box.size.end()});
    const int64_t first = box.start[axis_], count = box.size[axis_], length = in.box.size[axis_],
                  origin = in.box.start[axis_];
    if (!queue.on_cpu()) {
      const Defines defines{{"IN", in.data.dtype()},
                            {"OUT", out.data.dtype()},
                            {"MERGE", static_cast<int>(table_.merge)},
                            {"INDEX", box.count() <= INT32_MAX ? DType::kU32 : DType::kI64}};
      return queue.launch(
          queue.kernel("pixel/merge_axis", "merge_axis", defines),
          Grid::of_groups({ceil_div(box.count(), 1024)}, {256}),
          {in.data, out.data, starts_, weights_, table_.taps, first, count, origin, length, inner, box.count()});
    }
    const Array from = in.data.reshape({-1, length, inner}), to = out.data.reshape({-1, count, inner});
    if (inner > 8) return merge_planes(table_, from, origin, to, first);
    parallel_for(to.shape(0), kMostLanes * ceil_div(1 << 11, length * inner), [&](int64_t top, int64_t bottom) {
      merge_lines(table_, from.slice(0, top, bottom), origin, to.slice(0, top, bottom), first);
    });
  }

  int axis_;
  AxisTable table_;
  Array starts_;
  Array weights_;
};

}  // namespace

void require_mergeable(int64_t length, std::string_view operation) {
  require(length > 0 && length <= kLongestMergedAxis, "{} cannot take an axis of length {}", operation, length);
}

StagePtr merge_axis(StagePtr input, int axis, AxisTable table, DType dtype, std::string_view operation) {
  return std::make_shared<MergeAxis>(to_native(std::move(input), operation), axis, std::move(table),
                                     is_native(dtype) ? dtype : DType::kF32);
}

}  // namespace voxelmill
