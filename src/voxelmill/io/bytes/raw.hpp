#pragma once
// Images whose elements lie in C order in one stretch of a file, after a header.

#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// Fills the contiguous `into` with a box of the image that starts at `offset`.
void read_raw(const Input& file, int64_t offset, const Layout& layout, bool big_endian, const Box& box,
              const Array& into);
void write_raw(const PendingFile& file, int64_t offset, const Layout& layout, const Box& box, const Array& tile);

/// Throws at once if the file is too short, unless `salvage` is set and it holds a whole frame.
Stored raw_source(InputPtr file, int64_t offset, Layout layout, bool big_endian, bool salvage);
/// Writes `header`, then the elements in little-endian order, then `trailer`.
std::unique_ptr<Sink> raw_sink(const std::string& path, bool overwrite, Layout layout, std::string_view header,
                               std::string_view trailer = {});

/// Reverses the bytes of each number in a contiguous host array.
void swap_bytes(const Array& array);

}  // namespace voxelmill
