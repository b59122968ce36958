#include "voxelmill/color/pixelwise.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

Layout mapped(Layout layout, const ColorMap& map) {
  layout.dtype = map.dtype.value_or(layout.dtype);
  if (map.drops_color) layout.remove_axis(layout.ndim() - 1);
  return layout;
}

class ColorStep : public Step {
 public:
  ColorStep(const StagePtr& input, ColorMap map)
      : Step(map.name, input, mapped(input->layout(), map)),
        map_(std::move(map)),
        samples_(input->layout().shape.back()) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    if (!map_.drops_color) wide.set_range(box.ndim() - 1, 0, samples_, samples_);
    return wide;
  }

  Box input_box(const Box& box) const override {
    Box source = box;
    if (map_.drops_color) {
      source.start.push_back(0);
      source.size.push_back(samples_);
    }
    return source;
  }

  Cost own_cost(const Box& box) const override {
    const int64_t pixels = box.count() / (map_.drops_color ? 1 : samples_);
    return {0, 1e-9 * map_.nanoseconds_per_pixel * static_cast<double>(pixels)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Array pixels = in.data.reshape({-1, samples_});
    map_.run(queue, pixels, out.data.reshape({pixels.shape(0), -1}));
  }

  ColorMap map_;
  int64_t samples_;
};

}  // namespace

StagePtr apply_color_map(StagePtr input, ColorMap map) {
  input = as_color(std::move(input), map.name);
  const Layout layout = input->layout();
  const int color = layout.axis('S');
  require(layout.shape[color] == 3 || layout.shape[color] == 4,
          "{} needs 3 or 4 colour samples, but the image has shape {} and axes '{}'", map.name, to_text(layout.shape),
          layout.axes);
  std::vector<int> order;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    if (axis != color) order.push_back(axis);
  }
  order.push_back(color);
  const DType dtype = map.dtype.value_or(layout.dtype);
  const StagePtr native = to_native(transpose(std::move(input), order), map.name);
  return cast(std::make_shared<ColorStep>(native, std::move(map)), dtype);
}

}  // namespace voxelmill
