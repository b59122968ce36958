#include "voxelmill/io/scan/scanner_folder.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/parts.hpp"

namespace voxelmill::scan_file {

NumberedViews::NumberedViews(const std::filesystem::path& folder, const std::vector<std::string>& prefixes,
                             std::string settings)
    : settings_(std::move(settings)), prefix_(folder / prefixes.front()) {
  std::vector<std::filesystem::path> tiffs;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder.empty() ? "." : folder, ignored)) {
    const std::string ending = lower_case(entry.path().extension().string());
    if (ending == ".tif" || ending == ".tiff") tiffs.push_back(folder / entry.path().filename());
  }
  for (const std::string& prefix : prefixes) {
    for (const std::filesystem::path& path : tiffs) {
      // The scanner's own file system does not tell cases apart.
      const std::string name = lower_case(path.stem().string());
      if (!name.starts_with(lower_case(prefix))) continue;
      const std::string digits = name.substr(prefix.size());
      if (digits.size() < 4 || digits.find_first_not_of("0123456789") != std::string::npos) continue;
      const std::optional<int64_t> number = parse_count(digits);
      if (!number) continue;
      if (has(*number))
        fail(ErrorCode::kFormat, "{} and {} are both view {} of {}", paths_[*number], path.string(), *number,
             settings_);
      paths_[*number] = path, digits_ = digits.size(), prefix_ = folder / prefix;
    }
    if (!paths_.empty()) return;
  }
}

Stored NumberedViews::open(int64_t first, int64_t count, double white_level, bool salvage) const {
  std::vector<std::string> paths;
  while (std::ssize(paths) < count && has(first + std::ssize(paths)))
    paths.push_back(paths_.at(first + std::ssize(paths)));
  if (std::ssize(paths) < count) {
    const std::string lack = fmt::format("{} counts {} projections, but {}{:0{}}.tif is missing", settings_, count,
                                         prefix_, first + std::ssize(paths), digits_);
    if (!salvage || paths.empty())
      fail(ErrorCode::kFile, "{}{}", lack, paths.empty() ? "" : "; --salvage reads those before it");
    warn(fmt::format("{}; only the {} before it are read", lack, paths.size()));
  }
  Stored views = joined_parts(
      paths, [paths](int64_t index, bool salvages) { return open_file(paths[index], {.salvage = salvages}); }, salvage);
  Layout& layout = views.layout;
  if (layout.ndim() != 3 || layout.shape[0] > std::ssize(paths))
    fail(ErrorCode::kFormat, "{} is no single gray frame, as a view of {} must be", paths[0], settings_);
  // A view's own tags say nothing true of its scale.
  layout = Layout(layout.dtype, layout.shape, "IYX");
  const Array flat = Array::empty(DType::kF32, {1, layout.shape[1], layout.shape[2]});
  std::fill_n(flat.data<float>(), flat.count(), static_cast<float>(white_level));
  layout.scan = Scan{.angle_unit = "deg", .flats = stage_of(Image(flat, "IYX"))};
  return views;
}

void check_view_size(const Layout& views, const Settings& settings, const char* rows_key, const char* bins_key,
                     const std::string& path) {
  for (const auto& [key, length] : {std::pair{rows_key, views.shape[1]}, {bins_key, views.shape[2]}}) {
    if (const std::optional<double> stated = settings.find(key); stated && *stated != static_cast<double>(length))
      fail(ErrorCode::kFormat, "{} has {}={}, but its views are {}x{}", path, key, *stated, views.shape[1],
           views.shape[2]);
  }
}

void set_even_angles(Layout& views, double first_deg, double step_deg) {
  for (int64_t view = 0; view < views.shape[0]; ++view)
    views.scan->angles.push_back(first_deg + static_cast<double>(view) * step_deg);
}

void set_distances(Scan& scan, double to_axis_mm, double to_detector_mm, const std::string& path) {
  if (to_detector_mm < to_axis_mm)
    fail(ErrorCode::kFormat, "{} puts the detector {} mm from the source, before the sample at {} mm", path,
         to_detector_mm, to_axis_mm);
  scan.source_distance_mm = to_axis_mm;
  scan.distance_mm = to_detector_mm - to_axis_mm;
}

}  // namespace voxelmill::scan_file
