#pragma once
// Deflate streams as inputs that can be read by offset.

#include "voxelmill/io/bytes/file.hpp"

namespace voxelmill {

bool is_gzip(const Input& file);
/// What a gzip file holds. One pass checks it and notes places to resume from. With `salvage` it may be truncated.
InputPtr gunzipped(InputPtr file, bool salvage);
/// The same for a bare deflate stream whose content has the checksum `crc`.
InputPtr inflated(InputPtr stream, uint32_t crc);
/// The first `bytes` of a bare deflate stream, or all there are, unchecked.
InputPtr inflated_start(InputPtr stream, int64_t bytes);

/// A stretch of an input.
InputPtr stretch_of(InputPtr whole, int64_t offset, int64_t bytes);

}  // namespace voxelmill
