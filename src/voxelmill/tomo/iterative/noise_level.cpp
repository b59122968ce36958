#include "voxelmill/tomo/iterative/noise_level.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// `lines` have `bins` values each, which are summed in groups of `width`.
double noise_of_lines(const std::vector<const float*>& lines, int64_t bins, int64_t width) {
  const int64_t span = 5 * width;
  const double normal_median = 0.6745 * std::sqrt(70.0 * static_cast<double>(width));
  double mean = 0;
  for (const float* line : lines) {
    for (int64_t bin = 0; bin < bins; ++bin)
      mean += std::abs(line[bin]) / static_cast<double>(bins * std::ssize(lines));
  }
  std::vector<double> differences;
  double level = 0;
  for (const float* line : lines) {
    for (int64_t bin = 0; bin + span <= bins; bin += width) {
      const auto group = [&](int64_t i) {
        return std::accumulate(line + bin + width * i, line + bin + width * (i + 1), 0.0);
      };
      const double around = std::abs(group(0) + group(1) + group(2) + group(3) + group(4)) / static_cast<double>(span);
      if (!(around > mean / 2)) continue;
      differences.push_back(std::abs(group(0) - 4 * group(1) + 6 * group(2) - 4 * group(3) + group(4)));
      level += around;
    }
  }
  if (differences.empty()) return 0;
  return median_of(differences) / normal_median / (level / static_cast<double>(differences.size()));
}

}  // namespace

std::vector<double> relative_noise(const Operator& projector, const Array& sinogram) {
  constexpr int64_t kViews = 64, kRowsOfVolume = 16;
  const int64_t all = projector.all().count, count = std::min(all, kViews);
  std::vector<Array> views;
  for (int64_t i = 0; i < count; ++i) {
    const Array view = projector.view_of(sinogram, static_cast<int>(i * all / count));
    const int64_t rows = view.shape(0), kept = projector.crosses_slices() ? std::min(rows, kRowsOfVolume) : rows;
    views.push_back(Array::empty(DType::kF32, {kept, view.shape(1)}));
    for (int64_t row = 0; row < kept; ++row)
      std::copy_n(view[(2 * row + 1) * rows / (2 * kept)].data<float>(), view.shape(1),
                  views.back()[row].data<float>());
  }
  const int64_t rows = views[0].shape(0), rows_each = projector.crosses_slices() ? rows : 1;
  std::vector<double> levels(rows / rows_each);
  parallel_for(std::ssize(levels), 1, [&](int64_t problem, int64_t) {
    std::vector<const float*> lines;
    for (const Array& view : views) {
      for (int64_t row = 0; row < rows_each; ++row) lines.push_back(view[problem * rows_each + row].data<float>());
    }
    // A detector's blur hides the noise between single bins. Pairs show it, but more of the sample too.
    const int64_t bins = views[0].shape(1);
    levels[problem] = std::max(noise_of_lines(lines, bins, 1), noise_of_lines(lines, bins, 2) / 2);
  });
  return levels;
}

}  // namespace voxelmill::tomo
