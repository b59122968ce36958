#include <algorithm>

#include "voxelmill/core/job.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/axis_fit.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill::tomo {

Center center_of_turn(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution) {
  constexpr int64_t kMostViews = 360, kBands = 16;
  const int64_t all = geometry.views(), count = std::min(all, kMostViews), rows = rows_of(sinogram->layout().shape);
  const int64_t bands = std::min(rows, kBands), bins = geometry.bins;
  std::vector<double> angles;
  for (int64_t i = 0; i < count; ++i) angles.push_back(geometry.angles_deg[i * all / count]);
  const std::vector<double> shares = coverage_of(angles, 360).shares;
  Queue& queue = prepared_queue(*sinogram, execution);
  const Array pair = Array::zeros(DType::kF32, {2, bands, bins});
  for (int64_t i = 0; i < count; ++i) {
    check_cancelled();
    const Array view = scan_part(queue, *sinogram, i * all / count, 1, 0, rows);
    for (int64_t row = 0; row < rows; ++row) {
      const float* line = view.data<float>() + row * bins;
      float* sum = pair.data<float>() + row * bands / rows * bins;
      std::transform(line, line + bins, sum, sum, [share = static_cast<float>(shares[i])](float value, float before) {
        return before + share * value;
      });
    }
  }
  std::copy_n(pair.data<float>(), bands * bins, pair[1].data<float>());
  return fit_axis(stage_of(pair), {.angles_deg = {0, 180}, .bins = geometry.bins}, false, {.device = "cpu"}).found;
}

}  // namespace voxelmill::tomo
