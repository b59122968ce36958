#include "voxelmill/io/bytes/limits.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {

void check_shape(const std::string& path, const Shape& shape, DType dtype) {
  if (std::ssize(shape) > kMostAxes) {
    fail(ErrorCode::kFormat, "{} claims {} axes; the limit is {}", path, shape.size(), kMostAxes);
  }
  double bytes = size_of(dtype);
  for (const int64_t length : shape) {
    bytes *= static_cast<double>(std::max<int64_t>(length, 1));
    if (length < 0 || length > kLongestAxis || bytes > static_cast<double>(kLargestImage)) {
      fail(ErrorCode::kFormat, "{} is damaged: it claims a shape of {}, which is negative or too large", path,
           to_text(shape));
    }
  }
}

int64_t check_chunk(const std::string& path, const Shape& chunk, DType dtype) {
  check_shape(path, chunk, dtype);
  const int64_t bytes = element_count(chunk) * size_of(dtype);
  if (bytes == 0 || bytes > kLargestChunk) {
    fail(ErrorCode::kFormat, "{} claims pieces of {} elements; a piece must hold something, and at most {}", path,
         to_text(chunk), bytes_text(kLargestChunk));
  }
  return bytes;
}

void check_claim(const std::string& path, int64_t decoded, int64_t stored) {
  // Zstandard reaches 32,768 to 1. Image codecs do better on a blank frame, so small pieces pass.
  constexpr int64_t kBestRatio = 40'000, kAlwaysAllowed = 64 << 20;
  if (decoded > kAlwaysAllowed && decoded / kBestRatio > stored) {
    fail(ErrorCode::kFormat, "{} is truncated or damaged: it claims {} of pixels, but stores only {}", path,
         bytes_text(decoded), bytes_text(stored));
  }
}

}  // namespace voxelmill
