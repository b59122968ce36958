#pragma once

#include <memory>
#include <string>

#include "voxelmill/core/execution.hpp"
#include "voxelmill/core/image.hpp"

namespace voxelmill {

class Queue;

/// What one region takes to compute, upstream stages included. Tiles and devices are chosen from it.
struct Cost {
  int64_t bytes = 0;        ///< Working memory, the result included. Never understate it.
  double core_seconds = 0;  ///< A rough time on one CPU core.
};

/// An image of which any region can be computed on request: an array, a file, or an operation on another stage.
/// Making a stage only checks its arguments; evaluate() and pump() pull the work through, tile by tile.
class Stage {
 public:
  virtual ~Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  const Layout& layout() const { return layout_; }
  virtual Cost cost(const Box& box) const = 0;
  /// The stage at the head of the chain.
  virtual const Stage& origin() const { return *this; }
  /// The device that holds this stage's elements, or null if none does.
  virtual Device* holder() const { return nullptr; }
  /// Whether this stage's elements lie in the memory of `array`.
  virtual bool reads(const Array& /*array*/) const { return false; }

  /// Called on one thread before any region is asked for. `execution` names the queue's device.
  virtual void prepare(Queue& /*queue*/, const Execution& /*execution*/) {}
  /// Fills `out`, which is contiguous, on the queue's device and of the box's size. The box is not empty.
  /// Called from several threads at once, each with its own queue.
  virtual void compute(Queue& queue, const Box& box, const Array& out) const = 0;
  /// The region as a contiguous array on the queue's device. It may be the user's own data: do not write to it.
  virtual Array fetch(Queue& queue, const Box& box) const;

 protected:
  explicit Stage(Layout layout);

 private:
  Layout layout_;
};

using StagePtr = std::shared_ptr<Stage>;

/// An image in memory, on the host or on a device, as a stage.
StagePtr stage_of(Image image);

/// A stage that is read into host memory, such as a file.
class Source : public Stage {
 public:
  /// Fills `into`, a contiguous host array of the box's size. Called from several threads at once.
  virtual void read(const Box& box, const Array& into) const = 0;

  /// Counts the bytes and each separate run. Override it where a small box means decoding a large chunk.
  Cost cost(const Box& box) const override;
  void compute(Queue& queue, const Box& box, const Array& out) const final;

 protected:
  using Stage::Stage;
};

/// Where pump() puts tiles.
class Sink {
 public:
  virtual ~Sink() = default;
  /// If true, tiles are single runs of the C-ordered image and arrive in order, one at a time. If false, they are any
  /// boxes, in any order, from several threads at once.
  virtual bool ordered() const { return false; }
  /// Tiles start at multiples of this shape, such as a chunk or a whole frame. Empty allows any start.
  virtual Shape granule() const { return {}; }
  /// `tile` is a contiguous host array, valid during the call.
  virtual void write(const Box& box, const Array& tile) = 0;
  /// Makes the whole output visible. A sink destroyed before this leaves nothing behind.
  virtual void commit() = 0;
};

}  // namespace voxelmill
