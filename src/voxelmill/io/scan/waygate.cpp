// Waygate's, formerly GE phoenix's, .pca.
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/scan/scanner_folder.hpp"

namespace voxelmill::scan_file {

Stored open_waygate(const std::string& text, const std::string& path, bool salvage) {
  const Settings geometry(text, path, "Geometry"), turn(text, path, "CT"), image(text, path, "Image");
  const double to_axis = geometry.positive("FOD"), to_detector = geometry.positive("FDD");
  const double voxel_mm = geometry.positive("VoxelSizeX"), sector = turn.number("RotationSector");
  const int64_t count = turn.count("NumberImages");
  const std::string stem = std::filesystem::path(path).stem();
  const NumberedViews files(std::filesystem::path(path).parent_path(), {stem, stem + "_"}, path);
  Stored views = files.open(1, count, image.positive("FreeRay"), salvage);

  Layout& layout = views.layout;
  Scan& scan = *layout.scan;
  check_view_size(layout, image, "DimY", "DimX", path);
  layout.voxel_size_um = {{'Y', 1000 * (geometry.find("VoxelSizeY") ? geometry.positive("VoxelSizeY") : voxel_mm)},
                          {'X', 1000 * voxel_mm}};
  scan.pixel_is_at_sample = true;
  set_distances(scan, to_axis, to_detector, path);
  set_even_angles(layout, 0, sector / static_cast<double>(count));
  if (const std::optional<double> faced = geometry.find("cx"))
    scan.center = *faced + geometry.find("CalibValue").value_or(0);
  scan.center_row = geometry.find("cy");
  if (Settings(text, path, "Trajectory").find("Active").value_or(0) != 0)
    scan.problem = fmt::format(
        "{} has an active [Trajectory], which is not read; give recon its TIFFs, with --pitch or --vectors", path);
  return views;
}

}  // namespace voxelmill::scan_file
