#include "voxelmill/resample/select.hpp"

#include <algorithm>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/references.hpp"

namespace voxelmill {
namespace {

Layout selected(Layout layout, int axis, const Selection& selection) {
  layout.select_on_axis(axis, selection.indices, selection.map);
  return layout;
}

Array fill_value(Queue& queue, double fill, DType dtype) {
  const std::vector<double> parts{fill, 0};
  const DType real = dtype == DType::kC64 ? DType::kF32 : dtype == DType::kC128 ? DType::kF64 : dtype;
  return queue.resident(resident_as(open_device("cpu").queue(), Array::borrow(parts), real).reinterpret(dtype, {1}));
}

class Select : public Stage {
 public:
  Select(const StagePtr& input, int axis, Selection selection)
      : Stage(selected(input->layout(), axis, selection), {input}),
        input_(*input),
        axis_(axis),
        selection_(std::move(selection)),
        skips_gaps_(axis < layout().ndim() - (layout().has_color() ? 3 : 2)) {}

  std::vector<Need> needs(const Box& box) const override {
    std::vector<Need> all;
    for (Piece& piece : pieces_of(box)) all.push_back({&input_, std::move(piece.source)});
    return all;
  }

  /// The pieces are fetched one after the other.
  Cost cost(const Box& box) const override {
    Cost total{0, 3e-10 * static_cast<double>(box.count())};
    for (const Piece& piece : pieces_of(box)) {
      const Cost one = input_.cost(piece.source);
      total = {std::max(total.bytes, one.bytes), total.core_seconds + one.core_seconds};
    }
    return {total.bytes + box.count() * size_of(layout().dtype), total.core_seconds};
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    for (const auto& [first, end, source] : pieces_of(box)) {
      check_cancelled();
      const Array target = out.slice(axis_, first - box.start[axis_], end - box.start[axis_]);
      Shape own(selection_.indices.begin() + first, selection_.indices.begin() + end);
      if (target.contiguous() && own == index_range(source.start[axis_], source.size[axis_])) {
        input_.compute(queue, source, target);
        continue;
      }
      for (int64_t& index : own) index -= index < 0 ? 0 : source.start[axis_];
      const Array in = source.count() > 0 ? input_.fetch(queue, source) : queue.empty(layout().dtype, source.size);
      const TimedStage timed(queue, "select");
      select_along(queue, in, target, axis_, own, selection_.fill);
    }
  }

 private:
  /// Positions [first, end) of the result, and the box of the input that holds them.
  struct Piece {
    int64_t first, end;
    Box source;
  };

  std::vector<Piece> pieces_of(const Box& box) const {
    std::vector<Piece> pieces;
    // Chunks that are kept are computed one at a time anyway.
    const int64_t batch = input_.kept() ? INT64_MAX : selection_.batch;
    for (int64_t first = box.start[axis_], end = first; first < box.end(axis_); first = end) {
      int64_t low = INT64_MAX, high = -1;
      for (; end < box.end(axis_) && end - first < batch; ++end) {
        const int64_t index = selection_.indices[end];
        if (index < 0) continue;
        if (skips_gaps_ && high >= 0 && (index > high + 1 || index < low - 1)) break;
        low = std::min(low, index);
        high = std::max(high, index);
      }
      pieces.push_back({first, end, box});
      pieces.back().source.set_range(axis_, low, high + 1, input_.layout().shape[axis_]);
    }
    return pieces;
  }

  const Stage& input_;
  int axis_;
  Selection selection_;
  bool skips_gaps_;  ///< Within a frame, one large read is quicker than many small ones.
};

}  // namespace

void select_along(Queue& queue, const Array& in, const Array& out, int axis, const Shape& indices, double fill) {
  // Each run that counts up, counts down or stands still is one strided copy.
  for (int64_t first = 0, end = 1; first < std::ssize(indices); first = end++) {
    const int64_t index = indices[first];
    const auto follows = [&](int64_t step) {
      return end < std::ssize(indices) && indices[end] == indices[end - 1] + step && (indices[end] < 0) == (index < 0);
    };
    const int64_t step = follows(0) ? 0 : follows(-1) ? -1 : 1;
    while (follows(step)) ++end;
    const Array target = out.slice(axis, first, end);
    if (index < 0) {
      const Array value = fill_value(queue, fill, out.dtype());
      queue.copy({value.memory(), out.dtype(), target.shape(), Shape(out.ndim(), 0)}, target);
    } else if (step == 0) {
      const Array slice = in.slice(axis, index, index + 1), own = queue.empty(in.dtype(), slice.shape());
      queue.copy(slice, own);
      Shape strides = own.strides();
      strides[axis] = 0;
      queue.copy({own.memory(), own.dtype(), target.shape(), strides}, target);
    } else {
      queue.copy(step > 0 ? in.slice(axis, index, index + end - first)
                          : in.slice(axis, indices[end - 1], index + 1).flip(axis),
                 target);
    }
  }
}

StagePtr select_along(StagePtr input, int axis, Selection selection) {
  const Layout& layout = input->layout();
  const int64_t length = layout.shape[axis];
  const bool is_all = std::ssize(selection.indices) == length && selection.indices == index_range(0, length);
  if (is_all && selection.batch >= length) return input;
  if (axis == layout.view_axis()) return std::make_shared<Select>(input, axis, std::move(selection));
  return with_references(input,
                         [&](const StagePtr& frames) { return std::make_shared<Select>(frames, axis, selection); });
}

}  // namespace voxelmill
