#include "voxelmill/lightsheet/quick_look.hpp"

#include <algorithm>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/lightsheet/volume_axes.hpp"

namespace voxelmill {
namespace {

/// A stage that fetches from its input as it sees fit.
class View : public Stage {
 public:
  const Stage& origin() const override { return input_->origin(); }
  void prepare(Queue& queue, const Execution& execution) override { input_->prepare(queue, execution); }

 protected:
  View(StagePtr input, Layout layout) : Stage(std::move(layout)), input_(std::move(input)) {}
  StagePtr input_;
};

Layout reduced(Layout layout, const Shape& factors) {
  for (int axis = 0; axis < 3; ++axis) {
    layout.shape[layout.ndim() - 3 + axis] /= factors[axis];
    const auto spacing = layout.voxel_size_um.find("ZYX"[axis]);
    if (spacing != layout.voxel_size_um.end()) spacing->second *= static_cast<double>(factors[axis]);
  }
  return layout;
}

class Blocks : public View {
 public:
  /// A maximum is gathered along the volume's axis `projected`; without one, blocks are averaged.
  Blocks(const StagePtr& input, Shape factors, std::optional<int> projected)
      : View(input, reduced(input->layout(), factors)),
        factors_(std::move(factors)),
        maximum_(projected.has_value()),
        slab_axis_(layout().ndim() - 3 + projected.value_or(0)),
        // Within a plane, thin slabs would read the same raw rows many times.
        thickness_(projected == 0 ? 32 : 1024) {}

  Cost cost(const Box& box) const override {
    const TileGrid slabs = slabs_of(box);
    Cost cost;
    for (int64_t index = 0; index < slabs.count(); ++index) {
      const Box source = source_of(box, slabs[index]);
      const Cost upstream = input_->cost(source);
      cost.bytes = std::max(cost.bytes, upstream.bytes);
      cost.core_seconds += upstream.core_seconds + 2e-10 * static_cast<double>(source.count());
    }
    cost.bytes += box.count() * size_of(layout().dtype);
    return cost;
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    const TileGrid slabs = slabs_of(box);
    for (int64_t index = 0; index < slabs.count(); ++index) {
      check_cancelled();
      const Array from = as_volumes(input_->fetch(queue, source_of(box, slabs[index]))), to = as_volumes(out);
      const TimedStage timed(queue, maximum_ ? "projection" : "bin");
      for (int64_t volume = 0; volume < to.shape(0); ++volume) reduce(queue, from[volume], to[volume], index > 0);
    }
  }

 private:
  Shape enlarged(Shape lengths) const {
    for (size_t axis = 0; axis < 3; ++axis) lengths[lengths.size() - 3 + axis] *= factors_[axis];
    return lengths;
  }

  TileGrid slabs_of(const Box& box) const {
    Shape all = enlarged(box.size), slab = all;
    if (maximum_) slab[slab_axis_] = std::min(thickness_, all[slab_axis_]);
    return {std::move(all), std::move(slab)};
  }

  Box source_of(const Box& box, Box slab) const {
    std::ranges::transform(slab.start, enlarged(box.start), slab.start.begin(), std::plus<>());
    return slab;
  }

  void reduce(Queue& queue, const Array& in, const Array& out, bool merge) const {
    if (queue.on_cpu()) return reduce_blocks_on_cpu(in, out, maximum_, merge);
    queue.launch(queue.kernel("lightsheet/quick_look", "quick_look_blocks", {{"T", in.dtype()}, {"MAXIMUM", maximum_}}),
                 Grid::cover({out.count()}, {256}),
                 {in, out, out.count(), out.shape(1), out.shape(2), in.shape(0) / out.shape(0),
                  in.shape(1) / out.shape(1), in.shape(2) / out.shape(2), merge});
  }

  Shape factors_;
  bool maximum_;
  int slab_axis_;
  int64_t thickness_;
};

Layout squeezed(Layout layout, int axis) {
  layout.shape.erase(layout.shape.begin() + axis);
  layout.axes.erase(axis, 1);
  return layout;
}

class WithoutAxis : public View {
 public:
  WithoutAxis(const StagePtr& input, int axis) : View(input, squeezed(input->layout(), axis)), axis_(axis) {}

  Cost cost(const Box& box) const override { return input_->cost(restored(box)); }
  void compute(Queue& queue, const Box& box, const Array& out) const override {
    input_->compute(queue, restored(box), out.reshape(restored(box).size));
  }

 private:
  Box restored(Box box) const {
    box.start.insert(box.start.begin() + axis_, 0);
    box.size.insert(box.size.begin() + axis_, 1);
    return box;
  }

  int axis_;
};

}  // namespace

StagePtr binned_volume(StagePtr input, const Shape& factors) {
  const Shape volume(input->layout().shape.end() - 3, input->layout().shape.end());
  require(std::ranges::equal(factors, volume, std::less_equal<>()), "bin is {}; it must fit in the output, of {}",
          to_text(factors), to_text(volume));
  if (element_count(factors) == 1) return input;
  return std::make_shared<Blocks>(input, factors, std::nullopt);
}

StagePtr maximum_projection(const StagePtr& input, int axis) {
  Shape factors(3, 1);
  factors[axis] = input->layout().shape[input->layout().ndim() - 3 + axis];
  return std::make_shared<Blocks>(input, std::move(factors), axis);
}

StagePtr without_axis(const StagePtr& input, int axis) { return std::make_shared<WithoutAxis>(input, axis); }

}  // namespace voxelmill
