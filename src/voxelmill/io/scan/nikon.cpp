// Nikon's .xtekct, with the angles of a _ctdata.txt or an .ang beside it.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/scanner_folder.hpp"
#include "voxelmill/io/text/angles.hpp"
#include "voxelmill/io/text/text_file.hpp"

namespace voxelmill::scan_file {
namespace {

/// Its table of projections follows one of the scan's totals.
std::vector<double> angles_in_ctdata(const std::string& path) {
  const std::string text = read_text(path);
  const size_t title = lower_case(text).find("angle");
  if (title == std::string::npos) fail(ErrorCode::kFormat, "{} has no column of angles", path);
  return angles_in(parse_table(text.substr(text.rfind('\n', title) + 1), path), path);
}

/// Gives false if there is no such list.
bool read_listed_angles(const std::filesystem::path& folder, const std::vector<std::string>& names, Stored& views) {
  for (const std::string& name : names) {
    for (const std::string_view ending : {"_ctdata.txt", ".ang"}) {
      const std::string path = folder / (name + std::string(ending));
      std::error_code ignored;
      if (!std::filesystem::is_regular_file(path, ignored)) continue;
      views.stamps.push_back(FileStamp::of(path));
      std::vector<double>& angles = views.layout.scan->angles =
          ending == ".ang" ? read_angles(path) : angles_in_ctdata(path);
      const int64_t count = views.layout.shape[0];
      if (std::ssize(angles) < count)
        fail(ErrorCode::kFormat, "{} has {} angles, but there are {} projections", path, angles.size(), count);
      // The scanner takes one more view, at the end of the turn.
      angles.resize(count);
      return true;
    }
  }
  return false;
}

/// Newer files place the axis at the sample, and older ones by its ends on the detector. Zeros mean that it was not
/// found.
void read_axis(const Settings& keys, double bin_size, double row_size, Layout& views) {
  Scan& scan = *views.scan;
  const auto given = [&](const char* key) { return keys.find(key).value_or(0); };
  const auto rows = static_cast<double>(views.shape[1]), bins = static_cast<double>(views.shape[2]);
  const double top = given("CentreOfRotationTop"), bottom = given("CentreOfRotationBottom");
  const double magnification = 1 + *scan.distance_mm / *scan.source_distance_mm;
  const double aside = given("DetectorOffsetX") +
                       (keys.find("ObjectOffsetX") ? given("ObjectOffsetX") * magnification : (top + bottom) / 2);
  const double roll =
      keys.find("ObjectRoll").value_or(std::atan2(bottom - top, rows * row_size) * 180 / std::numbers::pi);
  if (aside != 0) scan.center = (bins - 1) / 2 + aside / bin_size;
  if (given("DetectorOffsetY") != 0) scan.center_row = (rows - 1) / 2 + given("DetectorOffsetY") / row_size;
  if (roll != 0) scan.lean_deg = roll;
  if (given("ObjectTilt") != 0) scan.laminography_deg = -given("ObjectTilt");
}

}  // namespace

Stored open_nikon(const std::string& text, const std::string& path, bool salvage) {
  const Settings keys(text, path, "XTekCT");
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  const std::string stem = std::filesystem::path(path).stem(), separator = keys.text("InputSeparator", "_");
  const std::string name = keys.text("InputName", keys.text("Name", stem)), units = keys.text("Units", "mm");
  const double unit_um = micrometres_in(units);
  if (unit_um == 0) fail(ErrorCode::kFormat, "{} has Units={}; it must be one of length", path, printable(units));
  const double to_axis = keys.positive("SrcToObject"), to_detector = keys.positive("SrcToDetector");
  const double bin_size = keys.positive("DetectorPixelSizeX"), row_size = keys.positive("DetectorPixelSizeY");

  // The folder of the views is often a path on the scanner's own computer.
  const std::vector<std::string> parts = split(keys.text("InputFolderName"), "\\/");
  std::error_code ignored;
  const bool has_own_folder = !parts.empty() && std::filesystem::is_directory(folder / parts.back(), ignored);
  const NumberedViews files(has_own_folder ? folder / parts.back() : folder, {name + separator, stem + separator},
                            path);
  const auto first = static_cast<int64_t>(std::clamp(keys.find("InputFirstIndex").value_or(1), 0.0, 1e7));
  Stored views = files.open(first, keys.count("Projections"), keys.positive("WhiteLevel"), salvage);

  Layout& layout = views.layout;
  check_view_size(layout, keys, "DetectorPixelsY", "DetectorPixelsX", path);
  layout.voxel_size_um = {{'Y', row_size * unit_um}, {'X', bin_size * unit_um}};
  set_distances(*layout.scan, to_axis * unit_um / 1000, to_detector * unit_um / 1000, path);
  if (!read_listed_angles(folder, {name, stem}, views))
    set_even_angles(layout, keys.find("InitialAngle").value_or(0), keys.number("AngularStep"));
  layout.scan->turns_back = true;
  read_axis(keys, bin_size, row_size, layout);
  return views;
}

}  // namespace voxelmill::scan_file
