#include "voxelmill/filter/window/footprint.hpp"

#include <algorithm>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/square_windows.hpp"
#include "voxelmill/filter/window/wide_windows.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

/// Copies `box` (z, y, x) of a volume, which may overhang it along x, into rows of float32 or of its own type.
void copy_padded(const Array& volume, const Box& box, const Array& padded) {
  const int64_t height = volume.shape(1), width = volume.shape(2), left = box.start[2], count = box.size[2];
  with_native_type(volume.dtype(), [&]<class T>(T) {
    for (int64_t row = 0; row < box.size[0] * box.size[1]; ++row) {
      const T* line =
          volume.data<T>() + ((box.start[0] + row / box.size[1]) * height + box.start[1] + row % box.size[1]) * width;
      if (padded.dtype() == DType::kF32) {
        load_row_clamped(line, volume.dtype(), width, left, padded.data<float>() + row * count, count);
        continue;
      }
      T* target = std::fill_n(padded.data<T>() + row * count, std::max<int64_t>(-left, 0), line[0]);
      target = std::copy(line + std::max<int64_t>(left, 0), line + std::min(left + count, width), target);
      std::fill_n(target, std::max<int64_t>(left + count - width, 0), line[width - 1]);
    }
  });
}

/// One plane's part `block` (z, y, x) of a volume. No tap is further off than `reach`.
void merge_block(const Array& in, const Array& out, const Footprint& taps, Merge merge, const Neighbour& reach,
                 const Box& block, int64_t place) {
  const int64_t depth = in.shape(0), height = in.shape(1), width = in.shape(2), z = block.start[0],
                left = block.start[2];
  const DType type = merge == Merge::kWeightedSum ? DType::kF32 : in.dtype();
  Box held = Box::whole(in.shape());
  Array source = in;
  if (reach.dx > 0 || type != in.dtype()) {
    held.set_range(0, z - reach.dz, z + reach.dz + 1, depth);
    held.set_range(1, block.start[1] - reach.dy, block.end(1) + reach.dy, height);
    held.start[2] = left - reach.dx;
    held.size[2] = block.size[2] + 2 * reach.dx;
    source = Array::empty(type, held.size);
    copy_padded(in, held, source);
  }
  const int64_t size = size_of(type);
  std::vector<WeightedRow> rows(taps.size());
  for (int64_t y = block.start[1]; y < block.end(1); ++y) {
    std::transform(taps.begin(), taps.end(), rows.begin(), [&](const Neighbour& tap) {
      const int64_t plane = std::clamp<int64_t>(z + tap.dz, 0, depth - 1) - held.start[0];
      const int64_t row = plane * held.size[1] + std::clamp<int64_t>(y + tap.dy, 0, height - 1) - held.start[1];
      return WeightedRow{source.data() + (row * held.size[2] + left + tap.dx - held.start[2]) * size, tap.weight};
    });
    const int64_t first = (z * height + y) * width + left;
    merge_rows(merge, rows, type, out.data() + first * size_of(out.dtype()), out.dtype(), block.size[2], place + first);
  }
}

void merge_on_gpu(Queue& queue, const Array& in, const Array& out, const Footprint& taps, Merge merge,
                  const Neighbour& reach, int64_t place) {
  const int radius = std::max(reach.dy, reach.dx), side = 2 * radius + 1;
  if (reach.dz == 0 && radius > 0 && radius <= kLargestSquareRadius && std::ssize(taps) > side * side / 3 &&
      suits_square_windows(in)) {
    return merge_square(queue, in, out, taps, radius, merge, place);
  }
  const int64_t depth = in.shape(1), height = in.shape(2), width = in.shape(3);
  const Array table = queue.resident(Array::borrow(&taps.data()->dz, {4 * std::ssize(taps)}));
  const int64_t threads = in.shape(0) * depth * ceil_div(height, 8) * width;
  queue.launch(queue.kernel("filter/window/footprint", "merge_footprint",
                            {{"T", in.dtype()}, {"MERGE", static_cast<int>(merge)}}),
               Grid::cover({threads}, {256}), {in, out, table, taps.size(), depth, height, width, threads, place});
}

}  // namespace

void merge_footprint(Queue& queue, const Array& in, const Array& out, const Footprint& taps, Merge merge,
                     int64_t place) {
  if (is_wide(in.dtype())) return wide_extremes(queue, in, out, taps, merge);
  Neighbour reach{};
  for (const Neighbour& tap : taps) {
    reach = {std::max(reach.dz, std::abs(tap.dz)), std::max(reach.dy, std::abs(tap.dy)),
             std::max(reach.dx, std::abs(tap.dx)), 0};
  }
  if (!queue.on_cpu()) return merge_on_gpu(queue, in, out, taps, merge, reach, place);
  // Under a large window blocks are small, which bounds their copies and keeps every thread busy.
  const bool is_large = (2 * reach.dz + 1) * (2 * reach.dy + 1) > 256 || taps.size() > 4096;
  const TileGrid blocks(in.shape(), is_large ? Shape{1, 1, 4, 256} : Shape{1, 1, 32, 4096 / size_of(in.dtype())});
  const int64_t grain = ceil_div(1 << 17, blocks[0].count() * std::ssize(taps));
  parallel_for(blocks.count(), grain, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const auto [start, size] = blocks[i];
      merge_block(in[start[0]], out[start[0]], taps, merge, reach,
                  {{start.begin() + 1, start.end()}, {size.begin() + 1, size.end()}},
                  place + start[0] * (out.count() / out.shape(0)));
    }
  });
}

}  // namespace voxelmill
