#include "voxelmill/tomo/geometry/frames.hpp"

#include <algorithm>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill::tomo {
namespace {

/// Consecutive frames of one input.
struct Run {
  StagePtr input;
  int64_t first, count;
};

Layout layout_of(const std::vector<Run>& runs) {
  Layout layout = runs.front().input->layout();
  layout.shape[0] = 0;
  for (const Run& run : runs) layout.shape[0] += run.count;
  return layout;
}

class Frames : public Stage {
 public:
  Frames(std::vector<Run> runs, int64_t batch) : Stage(layout_of(runs)), runs_(std::move(runs)), batch_(batch) {}

  const Stage& origin() const override { return runs_.front().input->origin(); }
  void prepare(Queue& queue, const Execution& execution) override {
    for (const Run& run : runs_) run.input->prepare(queue, execution);
  }

  Cost cost(const Box& box) const override {
    Cost total;
    for_each_piece(box, [&](const Stage& input, const Box& piece, int64_t) {
      const Cost cost = input.cost(piece);
      total = {std::max(total.bytes, cost.bytes), total.core_seconds + cost.core_seconds};
    });
    return {total.bytes + box.count() * size_of(layout().dtype), total.core_seconds};
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    for_each_piece(box, [&](const Stage& input, const Box& piece, int64_t place) {
      check_cancelled();
      input.compute(queue, piece, out.slice(0, place, place + piece.size[0]));
    });
  }

 private:
  void for_each_piece(const Box& box, const std::function<void(const Stage&, const Box&, int64_t place)>& visit) const {
    int64_t start = 0;
    for (const Run& run : runs_) {
      const int64_t end = std::min(start + run.count, box.end(0));
      Box piece = box;
      for (int64_t frame = std::max(start, box.start[0]); frame < end; frame += piece.size[0]) {
        piece.start[0] = run.first + frame - start;
        piece.size[0] = std::min(batch_, end - frame);
        visit(*run.input, piece, frame - box.start[0]);
      }
      start += run.count;
    }
  }

  std::vector<Run> runs_;
  int64_t batch_;
};

}  // namespace

StagePtr take_frames(const StagePtr& input, const std::vector<int64_t>& indices, int64_t batch) {
  std::vector<Run> runs;
  for (const int64_t index : indices) {
    if (runs.empty() || index != runs.back().first + runs.back().count) runs.push_back({input, index, 0});
    ++runs.back().count;
  }
  if (runs.empty()) runs.push_back({input, 0, 0});
  return std::make_shared<Frames>(std::move(runs), batch);
}

StagePtr join_frames(const std::vector<StagePtr>& inputs) {
  std::vector<Run> runs;
  runs.reserve(inputs.size());
  for (const StagePtr& input : inputs) runs.push_back({input, 0, input->layout().shape[0]});
  return std::make_shared<Frames>(std::move(runs), INT64_MAX);
}

std::vector<int64_t> index_range(int64_t first, int64_t end) {
  std::vector<int64_t> indices(end - first);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

void check_scan(const Layout& layout, std::string_view operation) {
  require((layout.ndim() == 2 || layout.ndim() == 3) && layout.bytes() > 0 && !layout.has_color() &&
              !is_complex(layout.dtype),
          "{} takes a real scan of shape (views, bins) or (views, rows, bins); this is {} {} with axes {}", operation,
          to_text(layout.shape), name_of(layout.dtype), layout.axes);
}

Array scan_part(Queue& queue, const Stage& scan, int64_t first_view, int64_t views, int64_t first_row, int64_t rows) {
  Box box = Box::whole(scan.layout().shape);
  box.start[0] = first_view, box.size[0] = views;
  if (box.ndim() == 3) box.start[1] = first_row, box.size[1] = rows;
  return queue.to_host(resident_as(queue, scan.fetch(queue, box), DType::kF32)).reshape({views, rows, box.size.back()});
}

}  // namespace voxelmill::tomo
