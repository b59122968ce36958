#include "voxelmill/stream/axes.hpp"

#include <algorithm>
#include <cctype>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/references.hpp"

namespace voxelmill {
namespace {

Layout transposed(const Layout& input, const std::vector<int>& order) {
  Layout output = input;
  if (order[0] != 0) output.frame_numbers.clear();
  for (size_t axis = 0; axis < order.size(); ++axis) {
    output.shape[axis] = input.shape[order[axis]];
    output.axes[axis] = input.axes[order[axis]];
  }
  return output;
}

class Transpose : public Stage {
 public:
  Transpose(const StagePtr& input, std::vector<int> order)
      : Stage(transposed(input->layout(), order), {input}), order_(std::move(order)) {}

  std::vector<Need> needs(const Box& box) const override { return {{inputs()[0].get(), input_box(box)}}; }

  Cost cost(const Box& box) const override {
    const Cost upstream = Stage::cost(box);
    return {upstream.bytes + box.count() * size_of(layout().dtype),
            upstream.core_seconds + 1e-9 * static_cast<double>(box.count())};
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    const Array in = inputs()[0]->fetch(queue, input_box(box));
    const TimedStage timed(queue, "transpose");
    queue.copy(in.transpose(order_), out);
  }

 private:
  Box input_box(const Box& box) const {
    Box source = box;
    for (int axis = 0; axis < box.ndim(); ++axis) {
      source.start[order_[axis]] = box.start[axis];
      source.size[order_[axis]] = box.size[axis];
    }
    return source;
  }

  std::vector<int> order_;
};

class Relabel : public Stage {
 public:
  Relabel(const StagePtr& input, Layout layout) : Stage(std::move(layout), {input}), input_(*input) {}

  std::vector<Need> needs(const Box& box) const override { return {{&input_, box}}; }
  void compute(Queue& queue, const Box& box, const Array& out) const override { input_.compute(queue, box, out); }
  Array fetch(Queue& queue, const Box& box) const override { return input_.fetch(queue, box); }

 private:
  const Stage& input_;
};

Layout layout_without(Layout layout, int axis) {
  layout.remove_axis(axis);
  return layout;
}

class WithoutAxis : public Stage {
 public:
  WithoutAxis(const StagePtr& input, int axis) : Stage(layout_without(input->layout(), axis), {input}), axis_(axis) {}

  std::vector<Need> needs(const Box& box) const override { return {{inputs()[0].get(), input_box(box)}}; }
  void compute(Queue& queue, const Box& box, const Array& out) const override {
    const Box source = input_box(box);
    inputs()[0]->compute(queue, source, out.reshape(source.size));
  }

 private:
  Box input_box(Box box) const {
    box.start.insert(box.start.begin() + axis_, 0);
    box.size.insert(box.size.begin() + axis_, 1);
    return box;
  }

  int axis_;
};

}  // namespace

StagePtr transpose(StagePtr input, std::vector<int> order) {
  const int ndim = input->layout().ndim();
  require(std::ssize(order) == ndim, "an order of {} axes does not fit an image of {}", order.size(), ndim);
  for (int axis = 0; axis < ndim; ++axis) {
    require(std::count(order.begin(), order.end(), axis) == 1, "an order of axes must name axis {} once", axis);
  }
  if (std::is_sorted(order.begin(), order.end())) return input;
  const Layout& layout = input->layout();
  if (layout.scan && order[transposed(layout, order).view_axis()] != layout.view_axis()) {
    Metadata plain = layout;
    plain.scan.reset();
    input = relabel(input, std::move(plain));
  }
  return with_references(input, [&](const StagePtr& frames) { return std::make_shared<Transpose>(frames, order); });
}

StagePtr relabel(StagePtr input, Metadata metadata) {
  return std::make_shared<Relabel>(input, Layout(input->layout().dtype, input->layout().shape, std::move(metadata)));
}

StagePtr without_axis(StagePtr input, int axis) {
  return with_references(std::move(input),
                         [&](const StagePtr& frames) { return std::make_shared<WithoutAxis>(frames, axis); });
}

StagePtr as_color(StagePtr input, std::string_view operation) {
  const Layout layout = input->layout();
  if (layout.has_color()) return input;
  require(layout.ndim() > 0 && layout.axes == default_axes(layout.ndim()) && layout.voxel_size_um.empty(),
          "{} needs colour samples (an axis S), but the image has axes '{}' and shape {}", operation, layout.axes,
          to_text(layout.shape));
  return relabel(std::move(input), {default_axes(layout.ndim(), true)});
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

int axis_named(const Layout& layout, char letter, std::string_view option) {
  const char capital = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  require(layout.axis(capital) >= 0, "{} names axis {}, but the image has axes '{}'", option, letter, layout.axes);
  return layout.axis(capital);
}

std::vector<int> listed_axes(const Layout& layout, size_t count, std::string_view operation) {
  return spatial_axes(layout, count == 3 ? 3 : 2, operation);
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
