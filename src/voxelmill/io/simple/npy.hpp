#pragma once

#include <optional>

#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill {

struct NpyHeader {
  Shape shape;
  std::string type;  ///< Such as "<u2".
  bool fortran = false;
  int64_t bytes = 0;  ///< Its own length.
};

NpyHeader read_npy_header(const Input& file);
Stored open_npy(const InputPtr& file, bool salvage);

/// The type that NumPy and Zarr write as "<u2", if it is a plain number. Booleans are bytes.
std::optional<DType> numpy_type(std::string_view description);
/// Such as "<u2".
std::string numpy_description(DType type);

}  // namespace voxelmill
