#pragma once

#include "voxelmill/device/early_compile.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/analytic/redundancy.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

/// The bins that filtered views hold. They may reach past the detector, where a filtered view is not zero.
struct Span {
  int first = 0, count = 0;
};

/// The weights, at distances 0, 1 and so on, of the bins that a pixel covers. Up to one and a half bins, interpolation
/// averages enough, and there is only one.
std::vector<float> footprint_of(double bins_per_pixel);

/// Weights, pads and filters the rows of a sinogram, so that a plain backprojection of them is the image. The filter is
/// a true convolution with the band-limited kernel: nothing wraps around, and the mean is right.
class RampFilter {
 public:
  RampFilter(Queue& queue, const ScanGrid& scan_grid, const FbpOptions& options, Span span, bool transposed = false)
      : RampFilter(queue, scan_grid, options, span, Redundancy(scan_grid.geometry), transposed) {}
  RampFilter(Queue& queue, const ScanGrid& scan_grid, const FbpOptions& options, Span span,
             const Redundancy& redundancy, bool transposed);
  /// The most that a call needs besides its arguments and result.
  static int64_t scratch_bytes(const ScanGrid& scan_grid, const FbpOptions& options, const Slab& slab);
  void compile(EarlyCompile& early, Queue& queue) const;

  /// From (views, rows, bins) to (views, rows, span). The views are those from `first_view` on.
  Array apply(Queue& queue, const Slab& slab, const Array& sinogram, int64_t first_view = 0) const;
  /// The reverse way, for a filter made `transposed`.
  void apply_transposed(Queue& queue, const Array& filtered, const Array& sinogram) const;

 private:
  Span span_;
  int margin_;
  float center_, center_row_, slant_;
  Array view_weights_, bin_weights_, ray_weights_, response_;
};

}  // namespace voxelmill::tomo
