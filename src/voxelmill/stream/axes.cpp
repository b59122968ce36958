#include "voxelmill/stream/axes.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

Layout transposed(const Layout& input, const std::vector<int>& order) {
  Layout output = input;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    output.shape[axis] = input.shape[order[axis]];
    output.axes[axis] = input.axes[order[axis]];
  }
  return output;
}

class Transpose : public Step {
 public:
  Transpose(const StagePtr& input, std::vector<int> order)
      : Step("transpose", input, transposed(input->layout(), order)), order_(std::move(order)) {}

 private:
  Box input_box(const Box& box) const override {
    Box source = box;
    for (int axis = 0; axis < box.ndim(); ++axis) {
      source.start[order_[axis]] = box.start[axis];
      source.size[order_[axis]] = box.size[axis];
    }
    return source;
  }
  Cost own_cost(const Box& box) const override { return {0, 1e-9 * static_cast<double>(box.count())}; }
  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    queue.copy(in.data.transpose(order_), out.data);
  }

  std::vector<int> order_;
};

class Relabel : public Stage {
 public:
  Relabel(StagePtr input, Layout layout) : Stage(std::move(layout)), input_(std::move(input)) {}

  Cost cost(const Box& box) const override { return input_->cost(box); }
  const Stage& origin() const override { return input_->origin(); }
  void prepare(Queue& queue, const Execution& execution) override { input_->prepare(queue, execution); }
  void compute(Queue& queue, const Box& box, const Array& out) const override { input_->compute(queue, box, out); }
  Array fetch(Queue& queue, const Box& box) const override { return input_->fetch(queue, box); }

 private:
  StagePtr input_;
};

}  // namespace

StagePtr transpose(StagePtr input, std::vector<int> order) {
  const int ndim = input->layout().ndim();
  require(std::ssize(order) == ndim, "an order of {} axes does not fit an image of {}", order.size(), ndim);
  for (int axis = 0; axis < ndim; ++axis) {
    require(std::count(order.begin(), order.end(), axis) == 1, "an order of axes must name axis {} once", axis);
  }
  if (std::is_sorted(order.begin(), order.end())) return input;
  return std::make_shared<Transpose>(input, std::move(order));
}

StagePtr relabel(StagePtr input, std::string axes, VoxelSize voxel_size_um) {
  Layout layout{input->layout().dtype, input->layout().shape, std::move(axes), std::move(voxel_size_um)};
  return std::make_shared<Relabel>(std::move(input), std::move(layout));
}

StagePtr as_color(StagePtr input, std::string_view operation) {
  const Layout layout = input->layout();
  if (layout.has_color()) return input;
  require(layout.ndim() > 0 && layout.axes == default_axes(layout.ndim()) && layout.voxel_size_um.empty(),
          "{} needs colour samples (an axis S), but the image has axes '{}' and shape {}", operation, layout.axes,
          to_text(layout.shape));
  return relabel(std::move(input), default_axes(layout.ndim(), true), {});
}

std::vector<int> spatial_axes(const Layout& layout, int count, std::string_view operation) {
  std::vector<int> positions(count);
  for (int i = 0; i < count; ++i) positions[i] = layout.axis("ZYX"[3 - count + i]);
  for (int i = count - 1; i >= 0; --i) {
    const bool is_depth = count == 3 && i == 0;
    for (int axis = layout.ndim() - 1; axis >= 0 && positions[i] < 0; --axis) {
      const bool taken = std::find(positions.begin(), positions.end(), axis) != positions.end();
      if (!taken && layout.axes[axis] != 'S' && !(is_depth && layout.axes[axis] == 'C')) positions[i] = axis;
    }
    if (positions[i] < 0) {
      fail(ErrorCode::kArgument, "{} needs {}, but the image has shape {} and axes '{}'", operation,
           count == 3 ? "a volume of planes, rows and columns" : "rows and columns", to_text(layout.shape),
           layout.axes);
    }
  }
  return positions;
}

StagePtr with_axes_last(StagePtr input, const std::vector<int>& positions, const Build& build) {
  const int ndim = input->layout().ndim();
  std::vector<int> order, back(ndim);
  for (int axis = 0; axis < ndim; ++axis) {
    if (std::find(positions.begin(), positions.end(), axis) == positions.end()) order.push_back(axis);
  }
  order.insert(order.end(), positions.begin(), positions.end());
  for (int axis = 0; axis < ndim; ++axis) back[order[axis]] = axis;
  return transpose(build(transpose(std::move(input), order)), back);
}

}  // namespace voxelmill
