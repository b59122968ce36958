#pragma once
// How well a geometry explains a scan: each view is compared with what the others say it should show.

#include "voxelmill/jobs/recon/correction.hpp"
#include "voxelmill/tomo/geometry/straighten.hpp"
#include "voxelmill/tomo/geometry/view_match.hpp"

namespace voxelmill {

/// A scan's views, binned and held on the host. Arguments and results are in the bins and rows of the scan itself.
class BinnedScan {
 public:
  /// Reads the views, binned by the least power of two that leaves at most `most_bins` and fits the memory.
  BinnedScan(const StagePtr& views, const ScanCorrection::Sinograms& about, bool crosses_slices, int most_bins,
             const Execution& execution);

  int factor() const { return factor_; }
  int64_t bins() const { return views_.shape(2); }
  /// None if that would leave too little to see.
  std::optional<BinnedScan> halved() const;
  /// Faded out towards a circle, so that the views can be turned and keep their content.
  BinnedScan within_circle() const;

  /// Every other view is reconstructed on `grid`, and projected onto the rest, and then the other way round. Gives how
  /// far each view, moved back by `misplacement`, lies from its projection. `reach` is in binned cells.
  std::vector<tomo::ViewMatch> against_projections(const Geometry& geometry, const GridOptions& grid,
                                                   const tomo::Misplacement& misplacement, int reach) const;
  /// How far each view of `order` lies from the one before it.
  std::vector<tomo::ViewMatch> against_neighbours(const Shape& order, const tomo::Misplacement& misplacement,
                                                  int reach) const;

 private:
  Array moved_back(tomo::Misplacement misplacement) const;
  /// Smooth, and without the slow changes that a sample wider than the detector leaves in doubt.
  Array comparable(const Array& views) const;
  tomo::ViewMatch unbinned(tomo::ViewMatch match) const;

  Array views_;
  int factor_ = 1, row_factor_ = 1;
  bool crosses_slices_, is_truncated_, is_signed_;
  Execution execution_;
};

/// The views of a geometry in the order of their angles; those of a helix turn by turn.
Shape by_angle(const Geometry& geometry);
/// What the views' correlations lack, on average.
double mean_mismatch(const std::vector<tomo::ViewMatch>& matches);

}  // namespace voxelmill
