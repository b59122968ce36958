#pragma once
// What a file may claim. Past these it is refused before anything is allocated.

#include <cstdint>
#include <string>

#include "voxelmill/core/image.hpp"

namespace voxelmill {

constexpr int kMostAxes = 32;
constexpr int64_t kLongestAxis = int64_t{1} << 40;
/// Of one image, in bytes.
constexpr int64_t kLargestImage = int64_t{1} << 56;
/// Of a piece that must be decoded whole (a strip, a tile, a chunk, a PNG), in bytes.
constexpr int64_t kLargestChunk = int64_t{1} << 33;
/// Of a header, a description or a text file, in bytes.
constexpr int64_t kLargestText = int64_t{1} << 28;
/// Of a table of numbers, such as a list of angles.
constexpr int64_t kLargestTable = int64_t{1} << 23, kMostTableLines = 500'000;
/// Of a recipe or a pipeline. Each step is a few calls deeper on the stack.
constexpr size_t kMostSteps = 256;
/// Of JSON, of groups and links, and of codecs within codecs.
constexpr int kDeepestNesting = 32;

/// Throws a format error unless the shape is within the limits.
void check_shape(const std::string& path, const Shape& shape, DType dtype);
/// The same, and unless a piece of that shape may be decoded whole. Returns its bytes.
int64_t check_chunk(const std::string& path, const Shape& chunk, DType dtype);
/// Throws if `decoded` bytes are more than any codec could have packed into `stored` bytes.
void check_claim(const std::string& path, int64_t decoded, int64_t stored);

}  // namespace voxelmill
