// Bruker SkyScan's .log.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/scanner_folder.hpp"

namespace voxelmill::scan_file {

Stored open_bruker(const std::string& text, const std::string& path, bool salvage) {
  const Settings keys(text, path, "Acquisition");
  if (keys.is_empty())
    fail(ErrorCode::kFormat, "{} is no image, and no log of a Bruker scan: it has no [Acquisition]", path);
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  const std::string stem = std::filesystem::path(path).stem(), prefix = keys.text("Filename Prefix", stem);
  const double step = keys.number("Rotation Step (deg)"), to_axis = keys.positive("Object to Source (mm)");
  const double pixel_um = keys.positive("Image Pixel Size (um)");
  const std::string direction = lower_case(keys.text("Rotation Direction", "CC"));
  if (direction != "cc" && direction != "cw")
    fail(ErrorCode::kFormat, "{} has Rotation Direction={}; it must be CC or CW", path, printable(direction));

  const NumberedViews files(folder, {prefix, stem}, path);
  // The count may take in the view at 360°, or an overview, neither of which a scan needs.
  int64_t count = keys.count("Number of Files");
  std::error_code ignored;
  const bool ends_turn = std::abs(static_cast<double>(count - 1) * std::abs(step) - 360) < std::abs(step) / 2;
  const bool has_overview = std::filesystem::exists(folder / (prefix + "_arc.tif"), ignored) ||
                            std::filesystem::exists(folder / (prefix + "arc.tif"), ignored);
  if (count > 1 && (ends_turn || (has_overview && !files.has(count - 1)))) --count;
  // The views are corrected to a beam that is just under the largest count.
  Stored views = files.open(0, count, std::exp2(std::min(keys.find("Depth (bits)").value_or(16), 32.0)) - 1, salvage);

  Layout& layout = views.layout;
  Scan& scan = *layout.scan;
  check_view_size(layout, keys, "Number of Rows", "Number of Columns", path);
  layout.voxel_size_um = {{'Y', pixel_um}, {'X', pixel_um}};
  scan.pixel_is_at_sample = true;
  // With the pixel known at the sample, the detector's distance only scales it.
  set_distances(scan, to_axis, keys.find("Camera to Source (mm)").value_or(to_axis), path);
  set_even_angles(layout, 0, step);
  scan.turns_back = direction == "cw";
  scan.center_row = keys.find("Optical Axis (line)");
  if (lower_case(keys.text("Flat Field Correction")) == "off")
    scan.lose_references(fmt::format("{} has Flat Field Correction=OFF", path));
  if (const std::string course = keys.text("Scanning Trajectory", "ROUND"); lower_case(course) != "round")
    scan.problem =
        fmt::format("{} has Scanning Trajectory={}, whose pitch is not read; give recon its TIFFs, with --pitch", path,
                    printable(course));
  return views;
}

}  // namespace voxelmill::scan_file
