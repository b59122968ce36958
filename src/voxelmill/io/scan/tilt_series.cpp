#include "voxelmill/io/scan/tilt_series.hpp"

#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/text/angles.hpp"

namespace voxelmill {

void add_tilt_angles(const std::string& path, Layout& frames) {
  if (frames.ndim() != 3 || frames.view_axis() != 0 || frames.has_color()) return;
  for (const char* ending : {".tlt", ".rawtlt"}) {
    const std::filesystem::path list = std::filesystem::path(path).replace_extension(ending);
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(list, ignored)) continue;
    try {
      std::vector<double> angles = read_angles(list);
      // A tomogram often has the name of its series.
      if (std::ssize(angles) != frames.shape[0]) continue;
      frames.scan = Scan{.holds = "tilt-series", .angles = std::move(angles), .angle_unit = "deg"};
      return;
    } catch (const Error& error) {
      warn(fmt::format("the angles beside {} are passed over: {}", path, error.what()));
    }
  }
}

}  // namespace voxelmill
