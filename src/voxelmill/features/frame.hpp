#pragma once
// For functions that take single frames, and return something other than an image.

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// One gray frame of a native type. Throws, naming `argument`, unless the image has rows, columns and perhaps colour.
StagePtr single_frame(const LazyImage& image, std::string_view argument);
/// Colour as one value a pixel: gray for 3 or 4 samples, and otherwise the first.
StagePtr without_color(StagePtr input);
/// The queue that `execution` selects for work of `seconds_per_pixel` on one core.
Queue& queue_for_frames(const Stage& frame, double seconds_per_pixel, const Execution& execution);
/// The whole of a stage from single_frame, as (y, x).
Array fetch_frame(Queue& queue, Stage& frame, const Execution& execution);
/// `result`, which is on the queue's device, moved to `holder`, which holds the input (null for the host).
Array returned_to(Device* holder, Queue& queue, const Array& result, const Execution& execution);
/// A mask of any type as uint8 on the queue's device, 0 where it is 0. None stays none. Throws unless it has `shape`.
Array frame_mask(Queue& queue, const Array& mask, const Shape& shape);

}  // namespace voxelmill
