#pragma once

#include <memory>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// Room on a disk for arrays that memory cannot hold. The file has no name, so it goes with the process however that
/// ends. It lies in $TMPDIR, or else in /var/tmp, since /tmp is often memory. Safe from any thread.
class ScratchFile {
 public:
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  static std::string folder();
  /// What may be taken of that folder's disk: half of what is free.
  static int64_t room_bytes();
  /// Null if the folder cannot be written.
  static std::unique_ptr<ScratchFile> make();

  /// For mapping the file into memory.
  int descriptor() const { return descriptor_; }
  /// Stores a contiguous host array. False if the disk is full.
  bool write(int64_t offset, const Array& array) const;
  /// Fills `into`, which may be strided, with `part` of the array of `shape` that was stored at `offset`.
  void read(int64_t offset, const Shape& shape, const Box& part, const Array& into) const;

 private:
  explicit ScratchFile(int descriptor) : descriptor_(descriptor) {}
  void read_run(int64_t offset, const Array& into) const;

  int descriptor_;
};

}  // namespace voxelmill
