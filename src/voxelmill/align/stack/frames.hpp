#pragma once

#include <map>

#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/align/stack/series.hpp"

namespace voxelmill {

/// The frames of a series as they are estimated on: on one device, and corrected. A copy shares the frames that are
/// kept, and may be corrected further.
class Frames {
 public:
  /// The series must be prepared, and outlive this.
  Frames(const Series& series, Queue& queue, const RegisterOptions& options, const Execution& execution);

  int64_t length() const { return series_->length(); }
  const Shape& shape() const { return series_->frame_shape(); }
  Extent extent() const { return {shape()[0], shape()[1]}; }
  Queue& queue() const { return *queue_; }

  /// Pass the raw frame if it is at hand. Safe from any thread.
  Array at(Queue& queue, int64_t index, const Array& raw = {}) const;
  /// The same for `count` frames from `first`, as (n, y, x).
  Array run_at(Queue& queue, int64_t first, int64_t count, const Array& raw = {}) const;
  /// Another image, such as a given reference, under the same corrections.
  Array corrected(Queue& queue, Array image) const;
  bool is_corrected() const { return given_ || !found_.empty(); }
  /// These frames with one more correction after the others.
  Frames with(Correction correction) const;

  /// Reads these frames once and holds them, as far as memory allows, in place of any held before.
  void keep(const std::vector<int64_t>& indices);
  /// Calls `body(queue, i)` for each i below `count`, as many at a time as memory allows.
  void in_parallel(int64_t count, const std::function<void(Queue&, int64_t)>& body,
                   const std::function<void()>& while_waiting = {}) const;

 private:
  const Series* series_;
  Queue* queue_;
  int64_t budget_bytes_;
  Correction given_;
  std::vector<Correction> found_;
  std::map<int64_t, Array> kept_;
};

/// Of reading and registering one frame.
Cost cost_of_registering(const Series& series);

/// At most `count` indices spread evenly through `length` frames, in order, with the first and the last.
std::vector<int64_t> spread_indices(int64_t length, int64_t count);

/// A float32 frame through a matrix, with NaN where it does not reach.
Array warped_frame(Queue& queue, const Array& frame, const Matrix& matrix);

/// A frame, by its index, and its transform.
using Placed = std::pair<int64_t, Matrix>;
/// The mean of frames, without their spikes, after each is brought onto the reference. None if there are none.
Array aligned_mean(Queue& queue, const std::vector<Placed>& placed, const std::function<Array(int64_t)>& frame_of);

}  // namespace voxelmill
