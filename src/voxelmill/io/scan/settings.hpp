#pragma once

#include <map>
#include <optional>
#include <string>

namespace voxelmill::scan_file {

/// One section of a file of `key=value` lines under `[section]` headings. Names match in any case.
class Settings {
 public:
  /// `text` is that of the file at `path`.
  Settings(const std::string& text, std::string path, std::string section);

  bool is_empty() const { return values_.empty(); }
  std::string text(const std::string& key, const std::string& usual = "") const;
  /// None if the key is absent. Throws if it is no finite number.
  std::optional<double> find(const std::string& key) const;
  /// These throw, naming the key, if it is absent or its value is not of that kind.
  double number(const std::string& key) const;
  double positive(const std::string& key) const;
  int64_t count(const std::string& key) const;

 private:
  [[noreturn]] void refuse(const std::string& key, const char* wanted) const;

  std::string path_, section_;
  std::map<std::string, std::string> values_;
};

}  // namespace voxelmill::scan_file
