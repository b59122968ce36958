#include "voxelmill/stream/region.hpp"

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

class Region : public Stage {
 public:
  Region(const StagePtr& input, Layout layout, Shape start)
      : Stage(std::move(layout), {input}), input_(*input), start_(std::move(start)) {}

  std::vector<Need> needs(const Box& box) const override { return {{&input_, moved(box)}}; }
  void compute(Queue& queue, const Box& box, const Array& out) const override {
    input_.compute(queue, moved(box), out);
  }
  Array fetch(Queue& queue, const Box& box) const override { return input_.fetch(queue, moved(box)); }

 private:
  Box moved(Box box) const {
    for (int axis = 0; axis < box.ndim(); ++axis) box.start[axis] += start_[axis];
    return box;
  }

  const Stage& input_;
  Shape start_;
};

}  // namespace

StagePtr region(StagePtr input, Box box) {
  Layout layout = input->layout();
  bool inside = box.start.size() == layout.shape.size() && box.size.size() == layout.shape.size();
  for (int axis = 0; inside && axis < box.ndim(); ++axis) {
    inside = box.start[axis] >= 0 && box.size[axis] >= 0 && box.size[axis] <= layout.shape[axis] - box.start[axis];
  }
  require(inside, "a region of {} at {} does not lie within {}", to_text(box.size), to_text(box.start),
          to_text(layout.shape));
  layout.scan.reset();
  for (int axis = 0; axis < box.ndim(); ++axis) {
    layout.resample_axis(axis, box.size[axis], {.first = static_cast<double>(box.start[axis])});
  }
  return std::make_shared<Region>(std::move(input), std::move(layout), std::move(box.start));
}

}  // namespace voxelmill
