#pragma once

#include <string>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct ReadOptions {
  std::string dataset;
  std::string axes;
  bool salvage = false;

  void describe(OptionList& list);
};

/// kAuto is Zstandard for Zarr and none for TIFF and HDF5. Other formats have no choice.
enum class Compression { kAuto, kNone, kDeflate, kZstd };

struct WriteOptions {
  bool overwrite = false;
  Compression compression = Compression::kAuto;
  int quality = 95;
  int zarr_version = 2;
  /// How the data was made, for formats that can record it. Not an option: the command and recipes fill it in.
  std::string history;
  /// Recorded beside the history, for a rerun to recognise the output by.
  std::string fingerprint;

  void describe(OptionList& list);
};

/// Opens a file, a folder or a glob without loading it. The format is told by content; values come as stored.
StagePtr open(const std::string& path, const ReadOptions& options = {});
Image read(const std::string& path, const ReadOptions& options = {}, const Execution& execution = {});

/// A sink in the format that the path's ending names. It writes beside the target, and renames on commit.
std::unique_ptr<Sink> create(const std::string& path, const Layout& layout, const WriteOptions& options = {});
/// Computes a stage into a file, tile by tile. The path may be the one that the stage reads, unless that holds more.
void write(const std::string& path, const StagePtr& stage, const WriteOptions& options = {},
           const Execution& execution = {});
void write(const std::string& path, const Image& image, const WriteOptions& options = {},
           const Execution& execution = {});

}  // namespace voxelmill
