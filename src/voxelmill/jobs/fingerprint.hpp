#pragma once
// What made an output, so that a rerun can tell finished work from stale.

#include <optional>

#include "voxelmill/jobs/pipeline.hpp"

namespace voxelmill {

/// Three digests.
struct Fingerprint {
  std::string input;       ///< Of the way from the output to the input.
  std::string side_files;  ///< Of the ways to those.
  /// Of the release, the steps, their options, and the size and times of every file that is read.
  std::string work;

  static Fingerprint of(const Pipeline& pipeline, const std::string& input, const std::string& output);
  /// The one that an output holds, if any.
  static std::optional<Fingerprint> in(const std::string& output);

  /// For WriteOptions::fingerprint.
  std::string text() const;
};

/// A digest of the state of all that a path stands for: a file and those that it links, a Zarr's chunks, or the frames
/// of a folder or a glob.
std::string state_of_files(const std::string& path, const ReadOptions& options = {});
/// A digest of the files that a stage has opened, as they were then. It is the same on every host.
std::string state_of_sources(const Stage& stage);

/// The file or folder that an output's name stands for.
std::string place_of_output(const std::string& output);

}  // namespace voxelmill
