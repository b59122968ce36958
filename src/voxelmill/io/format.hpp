#pragma once

#include <string_view>

#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/io.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// One format that is kept in a single file, as io.cpp lists it.
struct Format {
  std::string_view name;
  std::vector<std::string_view> endings;  ///< In lower case, with the dot.
  /// Judges a file by `head`, its first kilobyte.
  bool (*recognises)(std::string_view head, const Input& file);
  Stored (*open)(const InputPtr& file, const ReadOptions& options);
  /// Null for a format that is only read.
  std::unique_ptr<Sink> (*create)(const std::string& path, const Layout& layout, const WriteOptions& options);
};

Format czi_format();
Format dm_format();
Format edf_format();
Format exr_format();
Format hdf5_format();
Format jpeg_format();
Format lif_format();
Format mrc_format();
Format nd2_format();
Format npy_format();
Format npz_format();
Format png_format();
Format tiff_format();
Format txrm_format();

/// Opens one file, gzipped or not, in whichever format it has.
Stored open_file(const std::string& path, const ReadOptions& options);
/// Creates one file in the format that its ending names.
std::unique_ptr<Sink> create_file(const std::string& path, const Layout& layout, const WriteOptions& options);
/// Whether a file has the content of a known format.
bool has_known_content(const std::string& path);
/// Whether a name ends as the files of a known format do.
bool has_known_ending(const std::string& path);

}  // namespace voxelmill
