#pragma once

#include <filesystem>

#include "voxelmill/io/zarr/zarr.hpp"

namespace voxelmill {

/// An OME-Zarr that many processes write. Each chunk appears only when it is whole, so the chunks that exist are the
/// work that is done.
class SharedStore : public Sink {
 public:
  SharedStore(StagePtr stage, const std::string& folder, const WriteOptions& options);

  Shape granule() const override { return writer_.chunk(); }
  void write(const Box& box, const Array& tile) override { writer_.write(box, tile); }
  void commit() override { writer_.finish(); }

  /// The tiles that are not finished, and how many there are in all.
  std::pair<std::vector<Box>, int64_t> unfinished(const Execution& execution) const;

 private:
  void write_file(const std::string& name, std::string_view content) const;

  StagePtr stage_;
  std::filesystem::path folder_;
  ZarrWriter writer_;
};

}  // namespace voxelmill
