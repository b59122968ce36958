#pragma once

#include <string_view>

#include "voxelmill/io/file.hpp"
#include "voxelmill/io/io.hpp"

namespace voxelmill {

/// One file format, as io.cpp lists it.
struct Format {
  std::string_view name;
  std::vector<std::string_view> endings;  ///< In lower case, with the dot.
  /// Judges the first bytes of a file.
  bool (*recognises)(std::string_view head);
  StagePtr (*open)(const std::shared_ptr<InputFile>& file, const ReadOptions& options);
  std::unique_ptr<Sink> (*create)(const std::string& path, const Layout& layout, const WriteOptions& options);
};

Format npy_format();

}  // namespace voxelmill
