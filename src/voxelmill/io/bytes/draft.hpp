#pragma once

#include <string>
#include <string_view>

namespace voxelmill {

/// A hidden file or folder beside a target, `.NAME.0.part`, which is never more open than the target.
///
/// `.NAME.0.owner` names its host and process. The next writer of the target removes a draft only if that process is
/// known to have ended, which it can know only on the same host: on shared file systems, locks may not reach further.
class Draft {
 public:
  Draft(std::string target, bool folder);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  /// Whether the name still stands for what this object made.
  bool intact() const;
  /// Whether it lies within a folder's draft, which flushes it and clears it away.
  bool is_nested() const { return owner_ < 0; }

 private:
  bool claim(int slot);
  void create(bool folder);
  void release();

  std::string target_, path_, owner_path_;
  int descriptor_ = -1, owner_ = -1;
};

/// Whether a writer of `target` has begun and not finished.
bool has_draft(const std::string& target);
/// Such as `.NAME.0.part`, in the target's folder.
std::string hidden_beside(const std::string& target, int slot, std::string_view ending);
/// The folder that holds a path.
std::string folder_of(const std::string& path);
/// What a path names, if its last part is a link, whether that leads anywhere or not.
std::string without_links(const std::string& path);

/// Gives `draft` the owner, group, mode and access lists of `target`, if that exists. If the group cannot be given, the
/// draft's own gets no more rights than everyone had.
void copy_permissions(const std::string& target, const std::string& draft);

/// Throws a file error such as "cannot write PATH: No space left on device".
[[noreturn]] void fail_with_errno(std::string_view action, const std::string& path);

}  // namespace voxelmill
