#include "voxelmill/align/volume/shared_patches.hpp"

#include <algorithm>

#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/align/still/stuck_pixels.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {

Array without_shared_patches(Queue& queue, const Array& reference, const Array& other) {
  if (reference.shape() != other.shape()) return reference;
  const int64_t planes = reference.shape(1);
  const std::array pair{reference[0], other[0]};
  const auto patches_in = [&](int64_t z) {
    return find_stuck_pixels(queue, {0, 1}, [&](int64_t which) { return pair[which][z]; });
  };
  const auto is_empty = [&](int64_t z) {
    return std::ranges::all_of(pair, [&](const Array& volume) { return is_blank_frame(queue, volume[z], {}); });
  };
  // Planes at either end that are empty in both are padding.
  int64_t first = 0, end = planes;
  while (first < end && is_empty(first)) ++first;
  while (first < end && is_empty(end - 1)) --end;
  const bool has_patches = first < end && (patches_in(first) || patches_in((first + end) / 2) || patches_in(end - 1));
  if (first == end || (!has_patches && end - first == planes)) return reference;

  const Array out = queue.empty(DType::kF32, reference.shape());
  const Array nothing(queue.upload(std::vector<float>{NAN}).memory(), DType::kF32, pair[0][0].shape(), {0, 0});
  for (int64_t z = 0; z < planes; ++z) {
    if (z < first || z >= end) {
      queue.copy(nothing, out[0][z]);
      continue;
    }
    const std::optional<Correction> patches = has_patches ? patches_in(z) : std::nullopt;
    cast(queue, patches ? patches->apply(queue, pair[0][z]) : pair[0][z], out[0][z]);
  }
  return out;
}

}  // namespace voxelmill
