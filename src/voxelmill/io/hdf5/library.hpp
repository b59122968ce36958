#pragma once
// libhdf5's identifiers, lock and types, for the hdf5_*.cpp files only.

#include <hdf5.h>

#include <mutex>
#include <optional>

#include "voxelmill/io/io.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill::hdf5 {

/// Held around every use of the library, which may be built without thread safety. Also keeps it from printing errors.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::lock_guard<std::recursive_mutex> held_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// A shared identifier of any kind. A negative one, which is how the library fails, is "none".
class Id {
 public:
  Id() = default;
  explicit Id(hid_t id);
  bool valid() const { return id_ != nullptr; }
  operator hid_t() const { return id_ ? *id_ : H5I_INVALID_HID; }  // NOLINT(google-explicit-constructor)

 private:
  std::shared_ptr<const hid_t> id_;
};

/// The innermost message of the failure that just happened.
std::string last_error();
/// Properties that switch file locks off, which fail on many network file systems.
Id file_access();
Id open_file(const std::string& path);
/// An object, or none if no link has that name. Throws if a link on the way leads nowhere.
Id find(const Id& from, const std::string& name, int depth = 0);
/// The file that holds an object.
std::string file_of(const Id& object);
/// Where a file that the file of `object` names is: as named if that is absolute, or else beside it. Throws if missing.
std::string locate(const Id& object, const std::string& name);

/// The little-endian type of an element, with h5py's layouts for halves and complex numbers.
Id type_of(DType dtype);
/// The type that holds a file type's values, if they are numbers.
std::optional<DType> dtype_of(const Id& type);
Shape shape_of(const Id& space);
std::vector<hsize_t> sizes(const Shape& shape);

/// `what` names the dataset in errors. Without `salvage`, a file that its writer has not closed is refused.
Stored open_dataset(const Id& dataset, const std::string& what, bool salvage, int depth = 0);
/// Checks that every source is there. If the mappings are regular, we decode the chunks, and else `by_library` reads.
Stored open_virtual(const Id& dataset, Stored by_library, const std::string& what, bool salvage, int depth);

std::unique_ptr<Sink> create(const std::string& path, const Layout& layout, const WriteOptions& options);

}  // namespace voxelmill::hdf5
