#pragma once

#include "voxelmill/tomo/geometry/opposite_views.hpp"

namespace voxelmill::tomo {

/// Refines the centre of a scan of about half a turn, so that it rests on up to 24 views at each end.
///
/// The mirror images of the last views must lead smoothly into the first ones. At each frequency along the detector,
/// the views are taken as a Gaussian process in the angle, with the covariance that a random sample filling the field
/// has, plus the noise that their second differences show. The result is the likeliest centre within `reach` bins
/// of the geometry's. Low frequencies thus draw on many views, and high ones on those near the seam. Views that shake
/// are first put back on their mean course. For a steady sample that is wider than the detector, the centre stays.
double center_at_seam(Bands& bands, const Directions& scan, const Geometry& geometry, double reach);

}  // namespace voxelmill::tomo
