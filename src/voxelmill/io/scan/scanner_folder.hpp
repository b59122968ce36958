#pragma once
// What the readers of scanners' settings share.

#include <filesystem>

#include "voxelmill/io/io.hpp"
#include "voxelmill/io/scan/settings.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill::scan_file {

/// The TIFFs of a folder whose names are one prefix and a number.
class NumberedViews {
 public:
  /// Takes the first of `prefixes` that any file has, since files are often renamed without their settings. `settings`
  /// is the path that errors name.
  NumberedViews(const std::filesystem::path& folder, const std::vector<std::string>& prefixes, std::string settings);

  bool has(int64_t number) const { return paths_.contains(number); }
  /// The views numbered from `first` on, as a scan whose flat is `white_level` everywhere. Throws, naming it, if one is
  /// missing; with `salvage`, the views before that one are the scan.
  Stored open(int64_t first, int64_t count, double white_level, bool salvage) const;

 private:
  std::string settings_, prefix_;
  size_t digits_ = 4;
  std::map<int64_t, std::string> paths_;
};

/// Throws unless the views have the size that these keys give, where the settings have them.
void check_view_size(const Layout& views, const Settings& settings, const char* rows_key, const char* bins_key,
                     const std::string& path);
/// Gives each view its angle in even steps.
void set_even_angles(Layout& views, double first_deg, double step_deg);
/// Both are from the source.
void set_distances(Scan& scan, double to_axis_mm, double to_detector_mm, const std::string& path);

/// `text` is that of the file at `path`.
Stored open_nikon(const std::string& text, const std::string& path, bool salvage);
Stored open_bruker(const std::string& text, const std::string& path, bool salvage);
Stored open_waygate(const std::string& text, const std::string& path, bool salvage);

}  // namespace voxelmill::scan_file
