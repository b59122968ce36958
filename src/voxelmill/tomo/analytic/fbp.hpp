#pragma once

#include "voxelmill/stream/stage.hpp"
#include "voxelmill/tomo/geometry/geometry.hpp"

namespace voxelmill {

/// The ramp |f|, and the ramp times sinc(f), cos(πf) or cos²(πf), for f up to half a cycle a bin.
enum class FbpFilter { kRamp, kSheppLogan, kCosine, kHann };

struct FbpOptions {
  GridOptions grid;
  FbpFilter filter = FbpFilter::kRamp;
  double pad = 0.25;

  void describe(OptionList& list);
};

/// Filtered backprojection with linear interpolation; for a cone, that of Feldkamp, Davis and Kress (J. Opt. Soc. Am. A
/// 1, 1984). Values are attenuation for each unit of the geometry. redundancy.hpp says how the views are weighted.
/// Pixels of over one and a half bins take the mean of the bins that they cover.
///
/// The views of a vector beam must turn about one axis, on a circle or a helix, and may cross it at a slant as in
/// laminography. vector_fbp.hpp gives the formulas.
StagePtr fbp(const StagePtr& sinogram, const Geometry& geometry, const FbpOptions& options = {});
Image fbp(const Image& sinogram, const Geometry& geometry, const FbpOptions& options = {},
          const Execution& execution = {});

/// The transpose of fbp without its mask: from the gradient of a loss with respect to the result, that with respect to
/// the sinogram. It works in one piece.
Image fbp_backward(const Image& gradient, const Geometry& geometry, const FbpOptions& options = {},
                   const Execution& execution = {});

/// As fbp for a parallel beam, in N² log N operations: the spectra of the filtered views are spread onto a grid twice
/// as fine as the image's, which is then transformed back (O'Sullivan, IEEE Trans. Med. Imaging 4, 1985). It leaves out
/// the frequencies past half a cycle a bin or a pixel, which fbp aliases.
StagePtr gridrec(const StagePtr& sinogram, const Geometry& geometry, const FbpOptions& options = {});
Image gridrec(const Image& sinogram, const Geometry& geometry, const FbpOptions& options = {},
              const Execution& execution = {});

}  // namespace voxelmill
