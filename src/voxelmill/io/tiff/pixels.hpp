#pragma once

#include <memory>
#include <mutex>

#include "voxelmill/io/tiff/directory.hpp"

namespace voxelmill {

/// Reads regions of the pages of one TIFF file, from any thread. libtiff decodes whatever is not a plain array.
class TiffPixels {
 public:
  TiffPixels(InputPtr input, bool big_endian, bool big);
  ~TiffPixels();
  TiffPixels(const TiffPixels&) = delete;
  TiffPixels& operator=(const TiffPixels&) = delete;

  /// `box` and the contiguous `into` have the axes of the page's layout.
  void read(const TiffPage& page, const Box& box, const Array& into) const;

 private:
  class Handle;
  std::unique_ptr<Handle> take(const TiffPage& page) const;

  InputPtr input_;
  bool big_endian_;
  bool big_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Handle>> idle_;
};

/// Throws if this build of libtiff cannot decode the page.
void check_codec(const TiffPage& page, const std::string& path);

}  // namespace voxelmill
