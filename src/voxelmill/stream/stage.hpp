#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "voxelmill/core/execution.hpp"
#include "voxelmill/core/image.hpp"

namespace voxelmill {

class KeptChunks;
class Queue;

/// What one region takes to compute, upstream stages included. Tiles and devices are chosen from it.
struct Cost {
  int64_t bytes = 0;        ///< Working memory, the result included. Never understate it.
  double core_seconds = 0;  ///< A rough time on one CPU core.
};

class Stage;
using StagePtr = std::shared_ptr<Stage>;

/// A box of one of a stage's inputs.
struct Need {
  const Stage* input;
  Box box;
};

/// An image of which any region can be computed on request: an array, a file, or an operation on other stages.
/// Making a stage only checks its arguments; evaluate() and pump() pull the work through, tile by tile.
class Stage {
 public:
  virtual ~Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  const Layout& layout() const { return layout_; }
  /// None for an array or a file. The first is the image that the operation works on.
  const std::vector<StagePtr>& inputs() const { return inputs_; }
  /// The regions of its inputs that a box is computed from.
  virtual std::vector<Need> needs(const Box& /*box*/) const { return {}; }
  /// By default, that of all its needs together.
  virtual Cost cost(const Box& box) const;
  /// The stage at the head of the chain of first inputs.
  const Stage& origin() const { return inputs_.empty() ? *this : inputs_.front()->origin(); }
  /// The device that holds this stage's elements, or null if none does.
  virtual Device* holder() const { return nullptr; }
  /// Whether this stage, or any before it, has elements in the memory of `array`.
  virtual bool reads(const Array& array) const;
  /// Whether this stage, or any before it, is a Source.
  virtual bool reads_storage() const;

  /// Called on one thread before any region is asked for. `execution` names the queue's device. By default it
  /// prepares the inputs.
  virtual void prepare(Queue& queue, const Execution& execution);
  /// Fills `out`, which is contiguous, on the queue's device and of the box's size. The box is not empty.
  /// Called from several threads at once, each with its own queue.
  virtual void compute(Queue& queue, const Box& box, const Array& out) const = 0;
  /// The region as a contiguous array on the queue's device. It may be the user's own data: do not write to it.
  virtual Array fetch(Queue& queue, const Box& box) const;

  /// The piece that must be decoded or computed whole to get any of it. Empty if there is none.
  virtual Shape chunk() const { return {}; }
  /// As compute, but never from chunks that are kept.
  virtual void compute_afresh(Queue& queue, const Box& box, const Array& out) const { compute(queue, box, out); }
  /// Null unless this stage's chunks are being kept for later tiles.
  std::shared_ptr<KeptChunks> kept() const;
  /// Keeps them there for as long as the caller holds the pointer.
  void keep_in(const std::shared_ptr<KeptChunks>& chunks) const;

 protected:
  explicit Stage(Layout layout, std::vector<StagePtr> inputs = {});

 private:
  Layout layout_;
  std::vector<StagePtr> inputs_;
  mutable std::mutex kept_mutex_;
  mutable std::weak_ptr<KeptChunks> kept_;
};

/// The smallest box of `source` that holds all that `box` of `stage` needs of it. It is empty if nothing is needed.
Box needed_of(const Stage& source, const Stage& stage, const Box& box);

/// An image in memory, on the host or on a device, as a stage.
StagePtr stage_of(Image image);
/// Throws if it is none.
StagePtr stage_of_lazy(const LazyImage& image);

/// A stage that is read into host memory, such as a file.
class Source : public Stage {
 public:
  /// Fills `into`, a contiguous host array of the box's size. Called from several threads at once.
  virtual void read(const Box& box, const Array& into) const = 0;

  /// Counts the bytes, each separate run and each chunk, so that tiling avoids decoding a chunk twice.
  Cost cost(const Box& box) const final;
  bool reads_storage() const final { return true; }
  void compute(Queue& queue, const Box& box, const Array& out) const final;
  void compute_afresh(Queue& queue, const Box& box, const Array& out) const final;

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
  /// Runs `body` once those of all earlier tiles have run.
  using Turn = std::function<void(const std::function<void()>& body)>;
  /// What pump calls. A sink of which only a part of the work has to be in order takes its turn for that part: once
  /// for every tile, or never.
  virtual void write_in_turn(const Box& box, const Array& tile, const Turn& turn);
  /// Makes the whole output visible. A sink destroyed before this leaves nothing behind.
  virtual void commit() = 0;
};

}  // namespace voxelmill
