#pragma once
// Formats that hold one frame, which is decoded and encoded whole.

#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/io.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// YX, or YXS if there are several samples.
Layout picture_layout(DType dtype, int64_t height, int64_t width, int64_t samples);
/// `decode` returns rows, columns and samples, with any strides. Throws at once if the file cannot hold that much.
Stored picture_source(const Input& file, const Layout& layout, std::function<Array()> decode);

struct PictureRules {
  std::string_view format;
  std::vector<DType> types;
  std::vector<int64_t> samples;
  int64_t longest_side;
};

/// Throws unless the image is one frame that meets the rules. `encode` gets contiguous rows, columns and samples.
std::unique_ptr<Sink> picture_sink(const std::string& path, const Layout& layout, const WriteOptions& options,
                                   const PictureRules& rules, std::function<std::string(const Array&)> encode);

}  // namespace voxelmill
