#include "voxelmill/tomo/geometry/row_sample.hpp"

#include <algorithm>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill::tomo {
namespace {

/// Fetches the rows one by one, or the box around them if that is cheaper.
class RowSample : public Stage {
 public:
  RowSample(const StagePtr& scan, Shape rows)
      : Stage({scan->layout().dtype, {scan->layout().shape[0], std::ssize(rows), scan->layout().shape[2]}, "IYX"},
              {scan}),
        rows_(std::move(rows)) {
    const Box frame{{0, 0, 0}, {1, layout().shape[1], layout().shape[2]}};
    const double apart = static_cast<double>(rows_.size()) * scan->cost(around(frame, 0, 1)).core_seconds;
    together_ = scan->cost(around(frame, 0, frame.size[1])).core_seconds < apart ? frame.size[1] : 1;
  }

  std::vector<Need> needs(const Box& box) const override {
    std::vector<Need> all;
    for (int64_t first = box.start[1]; first < box.end(1); first += together_)
      all.push_back({inputs()[0].get(), around(box, first, std::min(first + together_, box.end(1)))});
    return all;
  }

  Cost cost(const Box& box) const override {
    const Cost reading = Stage::cost(box);
    // The rows are fetched in turn.
    return {reading.bytes / ceil_div(std::max<int64_t>(box.size[1], 1), together_) + 12 * box.count(),
            reading.core_seconds + 1e-8 * static_cast<double>(box.count())};
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    int64_t done = 0;
    for (const Need& need : needs(box)) {
      const int64_t count = std::min(together_, box.size[1] - done);
      Shape own(rows_.begin() + box.start[1] + done, rows_.begin() + box.start[1] + done + count);
      for (int64_t& row : own) row -= need.box.start[1];
      select_along(queue, need.input->fetch(queue, need.box), out.slice(1, done, done + count), 1, own);
      done += count;
    }
  }

 private:
  Box around(Box box, int64_t first, int64_t end) const {
    box.start[1] = rows_[first];
    box.size[1] = rows_[end - 1] + 1 - rows_[first];
    return box;
  }

  Shape rows_;
  int64_t together_ = 1;
};

}  // namespace

Shape sampled_rows(const Shape& scan) {
  const int64_t all = rows_of(scan), count = std::min<int64_t>(all, 8);
  Shape rows;
  for (int64_t i = 0; i < count; ++i) rows.push_back((2 * i + 1) * all / (2 * count));
  return rows;
}

void for_each_sampled_frame(const StagePtr& scan, const Execution& execution,
                            const std::function<void(int64_t, const Array&)>& visit) {
  const Shape& shape = scan->layout().shape;
  const Shape rows = sampled_rows(shape);
  const StagePtr sample = shape.size() == 3 ? std::make_shared<RowSample>(scan, rows) : scan;
  Execution looking = execution;
  looking.out = {};
  looking.on_progress = nullptr;
  // What is only read from the host or a file need not travel to a device and back.
  const Stage& origin = scan->origin();
  const double reading = origin.cost(Box::whole(origin.layout().shape)).core_seconds;
  if (origin.holder() == nullptr && scan->cost(Box::whole(shape)).core_seconds < 8 * reading) looking.device = "cpu";
  Shape frame = sample->layout().shape;
  frame[0] = 1;
  for_each_tile(sample, frame, looking, [&](Queue& queue, const Box& box) {
    const Array tile = scan_part(queue, *sample, box.start[0], box.size[0], 0, std::ssize(rows));
    for (int64_t index = 0; index < box.size[0]; ++index) {
      check_cancelled();
      visit(box.start[0] + index, tile[index]);
    }
  });
}

}  // namespace voxelmill::tomo
