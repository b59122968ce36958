#include "voxelmill/stream/region.hpp"

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

class Region : public Stage {
 public:
  Region(StagePtr input, Layout layout, Shape start)
      : Stage(std::move(layout)), input_(std::move(input)), start_(std::move(start)) {}

  Cost cost(const Box& box) const override { return input_->cost(moved(box)); }
  const Stage& origin() const override { return input_->origin(); }
  void prepare(Queue& queue, const Execution& execution) override { input_->prepare(queue, execution); }
  void compute(Queue& queue, const Box& box, const Array& out) const override {
    input_->compute(queue, moved(box), out);
  }
  Array fetch(Queue& queue, const Box& box) const override { return input_->fetch(queue, moved(box)); }

 private:
  Box moved(Box box) const {
    for (int axis = 0; axis < box.ndim(); ++axis) box.start[axis] += start_[axis];
    return box;
  }

  StagePtr input_;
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
  layout.shape = box.size;
  return std::make_shared<Region>(std::move(input), std::move(layout), std::move(box.start));
}

}  // namespace voxelmill
