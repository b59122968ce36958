#pragma once
// Images whose elements lie in C order in one stretch of a file, after a header.

#include "voxelmill/io/file.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Throws at once if the file is too short.
StagePtr raw_source(std::shared_ptr<InputFile> file, int64_t offset, Layout layout, bool big_endian);
/// Writes `header`, then the elements in little-endian order, then `trailer`.
std::unique_ptr<Sink> raw_sink(const std::string& path, bool overwrite, Layout layout, std::string_view header,
                               std::string_view trailer = {});

/// Reverses the bytes of each number in a contiguous host array.
void swap_bytes(const Array& array);

}  // namespace voxelmill
