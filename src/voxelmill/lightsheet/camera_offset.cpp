#include "voxelmill/lightsheet/camera_offset.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/resample/sample_windows.hpp"

namespace voxelmill {
namespace {

/// Up to 4×4 pixels.
struct DarkPatch {
  double mean = 0, variance = 0, lowest = INFINITY;
};

void add_patches(const Array& window, std::vector<DarkPatch>& patches) {
  const int64_t height = window.shape(1), width = window.shape(2), rows = std::min<int64_t>(height, 4),
                columns = std::min<int64_t>(width, 4), step = height * width > 65536 ? 8 : 4;
  const auto count = static_cast<double>(rows * columns);
  for (int64_t y = 0; y + rows <= height; y += step) {
    for (int64_t x = 0; x + columns <= width; x += step) {
      DarkPatch patch;
      int64_t zeros = 0;
      for (int64_t i = 0; i < rows * columns; ++i) {
        const double value = window.data<float>()[(y + i / columns) * width + x + i % columns];
        patch.mean += value / count, patch.variance += value * value / count;
        patch.lowest = std::min(patch.lowest, value);
        zeros += value == 0 ? 1 : 0;
      }
      patch.variance = std::max(patch.variance - patch.mean * patch.mean, 0.0);
      if (std::isfinite(patch.mean) && zeros < std::min(rows, columns)) patches.push_back(patch);
    }
  }
}

}  // namespace

double find_camera_offset(Stage& image, const Execution& execution) {
  std::vector<DarkPatch> patches;
  for (const Array& window : sample_windows(image, 1, execution)) add_patches(window, patches);
  if (patches.empty()) return 0;
  std::ranges::sort(patches, {}, &DarkPatch::mean);
  const size_t count = patches.size();
  const double darkest = patches[count / 100].mean, range = patches.back().mean - darkest;
  patches.resize(count / 10 + 1);
  const double rise = patches.back().mean - darkest;
  std::ranges::sort(patches, {}, &DarkPatch::variance);
  const double noise = std::sqrt(patches[patches.size() / 2].variance);
  if (rise > std::max(noise / 2, range / 500)) return 0;
  std::ranges::sort(patches, {}, &DarkPatch::lowest);
  return std::max(patches[patches.size() / 10].lowest, 0.0);
}

}  // namespace voxelmill
