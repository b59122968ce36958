#include "voxelmill/device/shared_library.hpp"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <filesystem>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

const link_map* link_map_of(void* handle) {
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map;
}

}  // namespace

std::vector<std::string> library_names(const std::string& pattern) {
  if (pattern.find('/') == std::string::npos) return {pattern};
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    for (const std::string& name : library_names(pattern)) {
      handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ == nullptr) continue;
      path_ = link_map_of(handle_)->l_name;
      return;
    }
  }
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail(ErrorCode::kDevice, "{} has no {}; install a newer version of it", path_, name);
  return address;
}

std::string own_folder() {
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  const bool in_program = map == nullptr || map->l_name[0] == '\0';
  std::error_code ignored;
  return (in_program ? std::filesystem::read_symlink("/proc/self/exe", ignored) : map->l_name).parent_path();
}

}  // namespace voxelmill
