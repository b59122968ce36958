#include "voxelmill/align/pair/pyramid.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/align/pair/pyramid_simd.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/features/value_range.hpp"
#include "voxelmill/resample/mean_frame.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

/// The mean of an image's frames on the host, or `absent` everywhere if there is no image.
std::vector<float> mean_or(float absent, const LazyImage& image, const Shape& shape, std::string_view name) {
  std::vector<float> mean(element_count(shape), absent);
  if (!image) return mean;
  StagePtr frames = without_color(stage_of_lazy(image));
  const Shape all = frames->layout().shape;
  require(all.size() >= 2 && Shape(all.end() - 2, all.end()) == shape && element_count(all) > 0,
          "{} has shape {}; it must be one or more frames of {}", name, to_text(all), to_text(shape));
  while (frames->layout().ndim() > 2) frames = stage_of(mean_frame(frames));
  evaluate(cast(frames, DType::kF32), {.device = "cpu", .out = Array::borrow(mean.data(), shape)});
  return mean;
}

int64_t rows_at_once(int64_t width) { return std::max<int64_t>(16, (1 << 15) / width); }

int64_t frames_in(const Array& frames) { return frames.ndim() == 3 ? frames.shape(0) : 1; }

Array cleaned(Queue& queue, const Array& frame, bool rescale) {
  Array out = queue.empty(DType::kF32, frame.shape());
  despike_into(queue, frame, robust_range(queue, frame), rescale, out);
  return out;
}

Array halved(Queue& queue, const Array& frame) {
  Shape half = frame.shape();
  half.end()[-2] /= 2, half.back() /= 2;
  Array out = queue.empty(DType::kF32, half);
  if (queue.on_cpu()) {
    parallel_for(out.shape(0), rows_at_once(frame.shape(1)),
                 [&](int64_t first, int64_t end) { halve_rows(frame, out, first, end); });
  } else {
    queue.launch(queue.kernel("align/pair/pyramid", "halve", {{"T", DType::kF32}}),
                 Grid::cover({out.shape(-1), out.shape(-2), frames_in(frame)}, {32, 8}),
                 {frame, out, frame.shape(-2), frame.shape(-1)});
  }
  return out;
}

}  // namespace

Correction::Correction(Queue& queue, const Shape& shape, const LazyImage& flat, const LazyImage& dark,
                       const Image& mask) {
  if (!flat && !dark && !mask.data) return;
  const std::vector<float> offset = mean_or(0, dark, shape, "dark");
  std::vector<float> gain = mean_or(1, flat, shape, "flat");
  const Array allowed = queue.to_host(frame_mask(queue, mask.data, shape));
  int64_t usable = 0;
  for (size_t p = 0; p < gain.size(); ++p) {
    const float span = flat ? gain[p] - offset[p] : 1;
    const bool good = span > 0 && std::isfinite(span) && (!allowed || allowed.data<uint8_t>()[p] != 0);
    gain[p] = good ? 1 / span : NAN;
    usable += good ? 1 : 0;
  }
  require(usable > 0, "no pixel is usable: everywhere the mask is 0, or the flat is no brighter than the dark");
  offset_ = queue.upload(offset).reshape(shape);
  gain_ = queue.upload(gain).reshape(shape);
}

Correction::Correction(Queue& queue, const Array& pattern, bool is_gain) {
  const std::vector<float> one{1};
  const Array ones = queue.resident(Array(queue.upload(one).memory(), DType::kF32, pattern.shape(), {0, 0}));
  Accumulator inverse(queue, pattern.shape(), Accumulator::Kind::kRatio);
  if (is_gain) inverse.add(ones, pattern);
  offset_ = is_gain ? queue.zeros(DType::kF32, pattern.shape()) : pattern;
  gain_ = is_gain ? inverse.result() : ones;
}

Array Correction::apply(Queue& queue, const Array& frame) const {
  if (!gain_) return frame;
  require(frame.shape() == gain_.shape(), "a frame has shape {}, but the flat, dark or mask has {}",
          to_text(frame.shape()), to_text(gain_.shape()));
  Array out = queue.empty(DType::kF32, frame.shape());
  if (!queue.on_cpu()) {
    queue.launch(queue.kernel("align/pair/pyramid", "correct_frame", {{"T", frame.dtype()}}),
                 Grid::cover({frame.count()}, {256}), {frame, offset_, gain_, out, frame.count()});
    return out;
  }
  parallel_for(frame.count(), 1 << 14, [&](int64_t first, int64_t end) {
    float* values = out.data<float>();
    const float *offset = offset_.data<float>(), *gain = gain_.data<float>();
    load_row(frame.data() + first * size_of(frame.dtype()), frame.dtype(), values + first, end - first);
    for (int64_t p = first; p < end; ++p) values[p] = (values[p] - offset[p]) * gain[p];
  });
  return out;
}

void despike_into(Queue& queue, const Array& frame, const Array& range, bool rescales, const Array& out) {
  const int64_t height = frame.shape(-2), width = frame.shape(-1);
  if (queue.on_cpu()) {
    parallel_for(height, rows_at_once(width), [&](int64_t first, int64_t end) {
      despike_rows(frame, range.data<float>(), rescales, out, first, end);
    });
  } else {
    queue.launch(queue.kernel("align/pair/pyramid", "despike", {{"T", frame.dtype()}}),
                 Grid::cover({width, ceil_div(height, 4), frames_in(frame)}, {64, 4}),
                 {frame, range, rescales, out, height, width});
  }
}

Array despiked(Queue& queue, const Array& frame) { return cleaned(queue, frame, false); }

Pyramid::Pyramid(Queue& queue, const Array& frame) : shape_{frame.shape(-2), frame.shape(-1)} {
  // References to levels must stay valid as more are made.
  levels_.reserve(32);
  levels_.push_back(cleaned(queue, frame, true));
}

const Array& Pyramid::level(Queue& queue, int index) {
  while (std::ssize(levels_) <= index) levels_.push_back(halved(queue, levels_.back()));
  return levels_[index];
}

int Pyramid::last_level() const {
  int level = 0;
  while (std::min(shape()[0], shape()[1]) >> (level + 1) >= 32) ++level;
  return level;
}

int Pyramid::level_within(int64_t pixels) const {
  int level = 0;
  while (level < last_level() && std::max(shape()[0], shape()[1]) >> level > pixels) ++level;
  return level;
}

Matrix Pyramid::to_frame(int level) {
  const double spacing = std::ldexp(1.0, level);
  return Matrix::translation((spacing - 1) / 2, (spacing - 1) / 2) * Matrix::scaling(spacing);
}

}  // namespace voxelmill
