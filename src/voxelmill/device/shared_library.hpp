#pragma once

#include <string>
#include <vector>

namespace voxelmill {

/// A library opened at run time and never closed.
class SharedLibrary {
 public:
  /// Opens the first of `patterns` that loads. A pattern is a name for the loader to search, or a path with wildcards.
  explicit SharedLibrary(const std::vector<std::string>& patterns);

  explicit operator bool() const { return handle_ != nullptr; }
  const std::string& path() const { return path_; }
  /// Throws if the library lacks `name`.
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string path_;
};

/// What a pattern stands for: itself if it is a bare name, and else the paths that match it.
std::vector<std::string> library_names(const std::string& pattern);

/// The folder of the program or Python module that this code is part of.
std::string own_folder();

}  // namespace voxelmill
