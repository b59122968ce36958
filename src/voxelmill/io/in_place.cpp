#include "voxelmill/io/in_place.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/folder.hpp"
#include "voxelmill/io/zarr/zarr.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

/// An array or a file of `folder` that is not among those `read`, or "".
std::string unread_in_folder(const fs::path& folder, const std::set<fs::path>& read) {
  if (is_zarr(folder)) return unread_zarr_array(folder, read);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!read.contains(fs::weakly_canonical(entry.path())) && !is_desktop_litter(name)) return name;
  }
  return "";
}

}  // namespace

void check_in_place(const std::string& path, const Stage& stage, const Layout& result) {
  std::error_code failed;
  const fs::path target = fs::canonical(names_frames(path) ? frames_folder(path) : path, failed);
  if (failed) return;
  const auto refuse_if = [&](const std::string& unread) {
    if (unread.empty()) return;
    fail(ErrorCode::kFile,
         "cannot write {}: it is the input, and also holds {}, which would be lost; choose another name", path, unread);
  };
  std::set<fs::path> read;
  bool is_input = false;
  for (const Stored* source : sources_of(stage)) {
    bool is_within = false;
    for (const FileStamp& stamp : source->stamps) {
      const fs::path file = fs::weakly_canonical(stamp.path, failed);
      read.insert(file);
      is_within = is_within || lies_in(file, target);
    }
    if (is_within && source->unread) refuse_if(source->unread(result));
    is_input = is_input || is_within;
  }
  if (is_input && fs::is_directory(target)) refuse_if(unread_in_folder(target, read));
}

}  // namespace voxelmill
