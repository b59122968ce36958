#pragma once
// What the iterative methods have in common.

#include <functional>
#include <map>
#include <mutex>

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

/// From the squared norms of the misfit and the sinogram. For an empty sinogram, the misfit's own norm.
double relative_residual(double misfit_square, double data_square);

/// Gathers the residuals of a reconstruction that may go through in slabs. Safe from any thread.
class ResidualLog {
 public:
  /// ‖sinogram − project(image)‖ / ‖sinogram‖ after each iteration, over all slabs so far.
  std::vector<double> residuals() const;
  /// `squares` holds a slab's ‖sinogram‖², then its squared misfit after each iteration.
  void record(int64_t first_slice, std::vector<double> squares, const std::vector<double>& weights);
  /// Those that tv chose: one for each slice, or one for a cone. Empty if it chose none.
  std::vector<double> weights() const;

 private:
  mutable std::mutex mutex_;
  std::map<int64_t, std::vector<double>> slabs_;
  std::map<int64_t, double> weights_;
};

/// Where an iterative method starts, and who watches it. The residual is ‖sinogram − project(image)‖ / ‖sinogram‖.
///
/// The slices of a parallel or fan beam are separate problems, and go through in slabs; a tolerance or a callback makes
/// them one piece of work, which must fit in memory. A cone or a vector beam is one problem of any size: what does not
/// fit the device streams through it, from the host's memory or from files in TMPDIR.
struct IterationOptions {
  Image initial;
  double tolerance = 0;
  /// Called on the calling thread after each iteration, which count from 1. True ends the method with that image.
  std::function<bool(int iteration, double residual)> callback;
  std::shared_ptr<ResidualLog> log;

  void describe(OptionList& list);
};

/// The range that pixels are held in after every update.
struct Bounds {
  bool nonnegative = true;
  std::optional<double> lower;
  std::optional<double> upper;

  void describe(OptionList& list);
  /// As numbers, which may be infinite. Throws if they cross.
  std::pair<float, float> range() const;
};

}  // namespace voxelmill
