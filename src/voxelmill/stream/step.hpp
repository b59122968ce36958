#pragma once

#include <span>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// A region and its elements: contiguous, and on the queue's device.
struct Tile {
  Box box;
  Array data;
};

/// An operation on one or more stages. It says which box of each an output box needs, and computes the one from the
/// others. Since it makes new values, the result has no invalid value but NaN, and no flats or darks; see
/// references.hpp.
class MultiStep : public Stage {
 public:
  std::vector<Need> needs(const Box& box) const final;
  Cost cost(const Box& box) const override;
  void prepare(Queue& queue, const Execution& execution) final;
  void compute(Queue& queue, const Box& box, const Array& out) const final;
  void compute_afresh(Queue& queue, const Box& box, const Array& out) const final;
  Array fetch(Queue& queue, const Box& box) const override;

 protected:
  /// `name` appears in the profile.
  MultiStep(std::string name, std::vector<StagePtr> inputs, Layout output);

  /// The box that is computed when `box` is asked for; the rest is cut off afterwards. A step that needs whole frames
  /// returns whole frames, and is then not split within them.
  virtual Box widen(const Box& box) const { return box; }
  /// What a widened box needs of an input, within that input's shape. It may be empty.
  virtual Box box_of_input(size_t input, const Box& box) const = 0;
  /// Scratch memory, apart from the inputs and the output, and the time of this step alone, for a widened box.
  virtual Cost own_cost(const Box& box) const = 0;
  /// Called once for a device, after the inputs are prepared: the place to upload tables, or to look at an input.
  virtual void set_up(Queue& /*queue*/, const Execution& /*execution*/) {}
  /// Gets a tile of each input. Called from several threads at once, each with its own queue.
  virtual void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const = 0;

 private:
  void compute_widened(Queue& queue, const Tile& out) const;

  std::string name_;
  const Device* prepared_for_ = nullptr;
};

/// A step with one input.
class Step : public MultiStep {
 protected:
  Step(std::string name, StagePtr input, Layout output)
      : MultiStep(std::move(name), {std::move(input)}, std::move(output)) {}
  const StagePtr& input() const { return inputs().front(); }

  /// The input that a widened box needs, within the input's shape. It may be empty.
  virtual Box input_box(const Box& box) const { return box; }
  /// Called from several threads at once, each with its own queue.
  virtual void run(Queue& queue, const Tile& in, const Tile& out) const = 0;

 private:
  Box box_of_input(size_t, const Box& box) const final { return input_box(box); }
  void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const final { run(queue, in.front(), out); }
};

}  // namespace voxelmill
