#include "voxelmill/io/hdf5/library.hpp"

#include <pthread.h>

#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill::hdf5 {
namespace {

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex mutex;
  // The library's own clean-up at exit crashes after a failed write, and we close what we open.
  [[maybe_unused]] static const herr_t kOnce = H5dont_atexit();
  [[maybe_unused]] static const int kAtFork = [] {
    // Memory is taken under our lock, so a fork must take the pool's lock last: handlers run in reverse.
    host_pool();
    // A fork waits until no thread is within the library. The child's thread is not the one that holds the lock.
    return pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { std::construct_at(&mutex); });
  }();
  return mutex;
}

/// Follows links itself: the library would also look in the working folder, and might find another scan's file.
Id follow(const Id& group, const std::string& name, int depth) {
  H5L_info_t link{};
  if (H5Iget_type(group) != H5I_GROUP || H5Lexists(group, name.c_str(), H5P_DEFAULT) <= 0) return {};
  if (H5Lget_info(group, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) {
    Id object(H5Oopen(group, name.c_str(), H5P_DEFAULT));
    const std::string cause = last_error();
    if (!object.valid()) fail(ErrorCode::kFormat, "{} is damaged at {}: {}", file_of(group), name, cause);
    return object;
  }
  std::string value(link.u.val_size, '\0');
  H5Lget_val(group, name.c_str(), value.data(), value.size(), H5P_DEFAULT);
  const char *file = nullptr, *target = value.c_str();
  if (link.type == H5L_TYPE_EXTERNAL) H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &target);
  const Id start = file == nullptr ? group : open_file(locate(group, file));
  Id object = find(start, target, depth + 1);
  if (!object.valid()) {
    fail(ErrorCode::kFormat, "{} links {} to {} in {}, which is missing", file_of(group), name, target, file_of(start));
  }
  return object;
}

}  // namespace

Lock::Lock() : held_(library_mutex()) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Lock::~Lock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

Id::Id(hid_t id) {
  if (id < 0) return;
  id_.reset(new hid_t(id), [](const hid_t* held) {
    const Lock lock;
    H5Idec_ref(*held);
    delete held;
  });
}

std::string last_error() {
  std::string message;
  const auto first = [](unsigned, const H5E_error2_t* error, void* into) {
    std::string& text = *static_cast<std::string*>(into);
    if (text.empty() && error->desc != nullptr) text = error->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, first, &message);
  // Of a failed system call, only the system's own words help.
  constexpr std::string_view kSystem = "error message = '";
  const size_t start = message.find(kSystem);
  if (start == std::string::npos) return message;
  message.erase(0, start + kSystem.size());
  return message.substr(0, message.find('\''));
}

Id file_access() {
  Id access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(access, false, true);
  return access;
}

Id open_file(const std::string& path) {
  const Id access = file_access();
  Id file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  const std::string cause = last_error();
  // A file that h5py has open in this process can only be opened in the way that it was.
  if (!file.valid()) file = Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
  // So can one that a SWMR writer has not closed.
  if (!file.valid() && !cause.starts_with("truncated"))
    file = Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access));
  if (file.valid()) return file;
  if (cause.starts_with("truncated")) fail(ErrorCode::kFormat, "{} is truncated; copy it again", path);
  fail(ErrorCode::kFormat, "{} is damaged, or still being written: {}", path, cause);
}

Id find(const Id& from, const std::string& name, int depth) {
  if (depth > kDeepestNesting) fail(ErrorCode::kFormat, "{} has a loop of links at {}", file_of(from), name);
  Id object = name.starts_with('/') || H5Iget_type(from) == H5I_FILE ? Id(H5Oopen(from, "/", H5P_DEFAULT)) : from;
  for (const std::string& step : split(name, "/")) {
    if (step != "." && object.valid()) object = follow(object, step, depth);
  }
  return object;
}

std::string file_of(const Id& object) {
  std::string name(std::max<ssize_t>(H5Fget_name(object, nullptr, 0), 0), '\0');
  H5Fget_name(object, name.data(), name.size() + 1);
  return name;
}

std::string locate(const Id& object, const std::string& name) {
  const std::filesystem::path owner = file_of(object), target = name;
  std::error_code ignored;
  for (const auto& folder : {owner.parent_path(), std::filesystem::canonical(owner, ignored).parent_path()}) {
    if (std::filesystem::exists(folder / target, ignored)) return folder / target;
    if (target.is_absolute() && std::filesystem::exists(folder / target.filename(), ignored))
      return folder / target.filename();
  }
  fail(ErrorCode::kFile, "{} needs {}, which is missing; copy it too", owner.string(), name);
}

Id type_of(DType dtype) {
  if (is_complex(dtype)) {
    const Id part = type_of(dtype == DType::kC64 ? DType::kF32 : DType::kF64);
    Id pair(H5Tcreate(H5T_COMPOUND, size_of(dtype)));
    H5Tinsert(pair, "r", 0, part);
    H5Tinsert(pair, "i", size_of(dtype) / 2, part);
    return pair;
  }
  // In the order of DType.
  const std::array kinds{H5T_STD_U8LE,  H5T_STD_I8LE,  H5T_STD_U16LE,  H5T_STD_I16LE,  H5T_STD_U32LE, H5T_STD_I32LE,
                         H5T_STD_U64LE, H5T_STD_I64LE, H5T_IEEE_F32LE, H5T_IEEE_F32LE, H5T_IEEE_F64LE};
  Id type(H5Tcopy(kinds[static_cast<size_t>(dtype)]));
  if (dtype == DType::kF16) {
    H5Tset_fields(type, 15, 10, 5, 0, 10);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, 15);
  }
  return type;
}

std::optional<DType> dtype_of(const Id& type) {
  const size_t size = H5Tget_size(type);
  switch (H5Tget_class(type)) {
    case H5T_ENUM:
      return size == 1 && H5Tget_nmembers(type) == 2 ? DType::kU8 : dtype_of(Id(H5Tget_super(type)));
    case H5T_INTEGER:
      if (size > 8) return std::nullopt;
      return parse_dtype(fmt::format("{}int{}", H5Tget_sign(type) == H5T_SGN_NONE ? "u" : "", 8 * std::bit_ceil(size)));
    case H5T_FLOAT:
      return size == 2 && H5Tget_ebias(type) == 15 ? DType::kF16 : size <= 4 ? DType::kF32 : DType::kF64;
    case H5T_COMPOUND:
      for (const DType pair : {DType::kC64, DType::kC128}) {
        if (H5Tequal(type, type_of(pair)) > 0) return pair;
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

Shape shape_of(const Id& space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  std::vector<hsize_t> lengths(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, lengths.data(), nullptr);
  return {lengths.begin(), lengths.end()};
}

std::vector<hsize_t> sizes(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace voxelmill::hdf5
