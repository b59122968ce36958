#pragma once
// The stages that run an iterative method.

#include "voxelmill/tomo/iterative/iterative.hpp"
#include "voxelmill/tomo/project/operator.hpp"

namespace voxelmill::tomo {

/// Stands between a method and whoever watches it.
class Monitor {
 public:
  Monitor(const Operator& projector, const Array& data, const IterationOptions& options);
  /// Whether anyone wants the residual. If not, a method need not compute it.
  bool is_watched() const { return !squares_.empty(); }
  /// Call it after each iteration, with data − project(image) if watched. True means stop.
  bool ends_after(const Array& misfit);
  /// Tells the weight that a method chose for each problem.
  void note_weights(std::vector<double> weights) { weights_ = std::move(weights); }
  /// Passes all that on to the options' log, if there is one.
  void conclude(const Slab& slab) const;

 private:
  const Operator& projector_;
  const IterationOptions& options_;
  std::vector<double> squares_, weights_;
};

struct Method {
  std::string name;
  std::vector<int> order;  ///< Of the views.
  int64_t iterations = 0;
  int images = 0, sinograms = 0;  ///< Arrays that `solve` allocates.
  bool is_coupled = false;        ///< Whether it must see all slices at once, in the device's memory.
  /// Improves `image`. It may overwrite `data`.
  std::function<void(const Operator& projector, const Array& data, const Array& image, Monitor& monitor)> solve;
};

StagePtr solve(const StagePtr& sinogram, const ScanGrid& scan_grid, bool mask, const IterationOptions& options,
               Method method);

}  // namespace voxelmill::tomo
