#pragma once
// The directories of a TIFF or BigTIFF file. They are walked here rather than by libtiff, which takes quadratic time
// over many pages and guesses at damaged ones.

#include <map>
#include <vector>

#include "voxelmill/core/image.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/tiff/imagej_tags.hpp"

namespace voxelmill {

struct TiffPage {
  int64_t directory = 0;  ///< Its offset.
  int64_t next = 0;       ///< The offset of the following directory.
  /// The offset of the pixels if they lie in one stretch, just as in an array; otherwise -1.
  int64_t raw = -1;
  /// For an uncompressed LSM with several channels, the offset of each.
  Shape raw_samples;
  int64_t height = 0;
  int64_t width = 0;
  int64_t chunk_height = 0;  ///< Of a strip or tile.
  int64_t chunk_width = 0;
  int samples = 1;
  int bits = 1;
  int sample_format = 1;
  int compression = 1;
  bool planar = false;
  bool tiled = false;
  bool is_frame = true;     ///< False for a thumbnail, a pyramid level or a mask.
  bool subsampled = false;  ///< YCbCr with fewer colour samples than pixels.
  bool mixed_samples = false;

  /// YX or YXS. Throws for samples of a kind that no array holds.
  Layout layout(const std::string& path) const;
};

struct TiffFile {
  InputPtr input;
  bool big_endian = false;
  bool big = false;
  /// The pages whose pixels are all there.
  std::vector<TiffPage> pages;
  bool truncated = false;  ///< Whether the file ends before the chain of pages does.

  /// These come from the first page, or else from the first frame.
  std::vector<std::string> descriptions;
  std::string software, lsm_info;
  std::string makers_text;  ///< FEI's settings, or Micro-Manager's.
  std::map<char, double> pixels_per_unit;
  int resolution_unit = 2;
  ImageJBlocks imagej_blocks;
  int64_t stk_planes = 0;  ///< MetaMorph stores a stack under one directory.
};

TiffFile read_tiff_directories(InputPtr input);

}  // namespace voxelmill
