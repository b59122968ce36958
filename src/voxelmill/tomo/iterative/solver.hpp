#pragma once
// The stage that runs an iterative method, slab by slab.

#include "voxelmill/tomo/iterative/iterative.hpp"
#include "voxelmill/tomo/project/projector.hpp"

namespace voxelmill::tomo {

/// Stands between a method and whoever watches it.
class Monitor {
 public:
  Monitor(const Projector& projector, const Array& data, const IterationOptions& options);
  /// Whether anyone wants the residual. If not, a method need not compute it.
  bool is_watched() const { return !squares_.empty(); }
  /// Call it after each iteration, with data − project(image) if watched. True means stop.
  bool ends_after(const Array& misfit);
  const std::vector<double>& squares() const { return squares_; }

 private:
  const Projector& projector_;
  const IterationOptions& options_;
  std::vector<double> squares_;
};

struct Method {
  std::string name;
  std::vector<int> order;  ///< Of the views.
  int64_t iterations = 0;
  int images = 0, sinograms = 0;  ///< Packed arrays that `solve` allocates.
  bool is_coupled = false;        ///< Whether it must see all slices at once.
  /// Improves the packed `image`. It may overwrite `data`.
  std::function<void(const Projector& projector, const Array& data, const Array& image, Monitor& monitor)> solve;
};

StagePtr solve(const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask, const IterationOptions& options,
               Method method);

}  // namespace voxelmill::tomo
