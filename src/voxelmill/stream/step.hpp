#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// A region and its elements: contiguous, and on the queue's device.
struct Tile {
  Box box;
  Array data;
};

/// An operation on one other stage. It says which input an output box needs, and computes the one from the other.
class Step : public Stage {
 public:
  Cost cost(const Box& box) const override;
  const Stage& origin() const final { return input_->origin(); }
  void prepare(Queue& queue, const Execution& execution) final;
  void compute(Queue& queue, const Box& box, const Array& out) const final;
  Array fetch(Queue& queue, const Box& box) const override;

 protected:
  /// `name` appears in the profile.
  Step(std::string name, StagePtr input, Layout output);
  const StagePtr& input() const { return input_; }

  /// The box that is computed when `box` is asked for; the rest is cut off afterwards. A step that needs whole frames
  /// returns whole frames, and is then not split within them.
  virtual Box widen(const Box& box) const { return box; }
  /// The input that a widened box needs, within the input's shape. It may be empty.
  virtual Box input_box(const Box& box) const { return box; }
  /// Scratch memory, apart from the input and the output, and the time of this step alone, for a widened box.
  virtual Cost own_cost(const Box& box) const = 0;
  /// Called once for a device, after the input is prepared: the place to upload tables, or to look at the input.
  virtual void set_up(Queue& /*queue*/, const Execution& /*execution*/) {}
  /// Called from several threads at once, each with its own queue.
  virtual void run(Queue& queue, const Tile& in, const Tile& out) const = 0;

 private:
  void compute_widened(Queue& queue, const Tile& out) const;

  std::string name_;
  StagePtr input_;
  const Device* prepared_for_ = nullptr;
};

}  // namespace voxelmill
