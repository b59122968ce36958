#include "voxelmill/report/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <span>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/region.hpp"

namespace voxelmill {
namespace {

/// Along one axis, the samples that lie in a tile: their offsets in it, and where they go. All are in bytes.
struct SampleRunInTile {
  Shape from;
  int64_t first_to, to_stride;
};

template <size_t kBytes>
void gather(std::span<const SampleRunInTile> runs, const std::byte* from, std::byte* to) {
  to += runs[0].first_to;
  for (const int64_t offset : runs[0].from) {
    if (runs.size() == 1) {
      std::memcpy(to, from + offset, kBytes);
    } else {
      gather<kBytes>(runs.subspan(1), from + offset, to);
    }
    to += runs[0].to_stride;
  }
}

template <class Real>
void store_sizes(const Array& numbers, float* to) {
  const auto* first = numbers.data<std::complex<Real>>();
  std::transform(first, first + numbers.count(), to,
                 [](std::complex<Real> z) { return static_cast<float>(std::abs(z)); });
}

}  // namespace

Shape spread_indices(int64_t first, int64_t length, int64_t count) {
  if (length <= count) return index_range(first, length);
  Shape indices(count);
  const double step = static_cast<double>(length) / static_cast<double>(count);
  for (int64_t i = 0; i < count; ++i) indices[i] = first + static_cast<int64_t>((static_cast<double>(i) + 0.5) * step);
  return indices;
}

Sampler::Sampler(Layout layout, std::vector<Shape> indices) : layout_(std::move(layout)), indices_(std::move(indices)) {
  Shape shape;
  for (const Shape& along : indices_) shape.push_back(std::ssize(along));
  kept_ = Array::zeros(layout_.dtype, shape);
}

void Sampler::add(const Box& box, const Array& tile) const {
  std::vector<SampleRunInTile> runs;
  int64_t start = 0, target = 0;
  for (int axis = 0; axis < box.ndim(); ++axis) {
    const Shape& along = indices_[axis];
    const auto first = std::ranges::lower_bound(along, box.start[axis]),
               end = std::ranges::lower_bound(along, box.end(axis));
    if (first == end) return;
    SampleRunInTile run{{first, end}, (first - along.begin()) * kept_.strides()[axis], kept_.strides()[axis]};
    for (int64_t& index : run.from) index = (index - box.start[axis]) * tile.strides()[axis];
    if (run.from.size() > 1) {
      runs.push_back(std::move(run));
    } else {
      start += run.from[0];
      target += run.first_to;
    }
  }
  if (runs.empty()) runs.push_back({{0}, 0, 0});
  const int bytes = size_of(layout_.dtype);
  const auto copy = bytes == 1   ? gather<1>
                    : bytes == 2 ? gather<2>
                    : bytes == 4 ? gather<4>
                    : bytes == 8 ? gather<8>
                                 : gather<16>;
  copy(runs, tile.data() + start, kept_.data() + target);
}

Box Sampler::bounds() const {
  Box box;
  for (const Shape& along : indices_) {
    box.start.push_back(along.empty() ? 0 : along.front());
    box.size.push_back(along.empty() ? 0 : along.back() + 1 - along.front());
  }
  return box;
}

void Sampler::read(const StagePtr& stage, const Execution& execution) const {
  const Box all = bounds();
  const StagePtr part = region(stage, all);
  for_each_tile(part, {}, execution, [&](Queue& queue, Box box) {
    const Array tile = queue.to_host(part->fetch(queue, box));
    for (int axis = 0; axis < box.ndim(); ++axis) box.start[axis] += all.start[axis];
    add(box, tile);
  });
}

Array Sampler::values() const {
  Array floats = Array::empty(DType::kF32, kept_.shape());
  float* first = floats.data<float>();
  if (layout_.dtype == DType::kC64) {
    store_sizes<float>(kept_, first);
  } else if (layout_.dtype == DType::kC128) {
    store_sizes<double>(kept_, first);
  } else {
    cast(open_device("cpu").queue(), kept_, floats);
  }
  if (layout_.invalid_value)
    std::replace(first, first + floats.count(), static_cast<float>(*layout_.invalid_value), NAN);
  return floats;
}

}  // namespace voxelmill
