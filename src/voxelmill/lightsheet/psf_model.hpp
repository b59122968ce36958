#pragma once

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

enum class Microscope { kNone, kWidefield, kConfocal, kLightSheet };
/// How a light sheet's voxels lie against the objective: as deskew takes them, or as it gives them when it rotates.
enum class SheetFrame { kUpright, kSkewed, kDeskewed };

struct PsfModelOptions {
  Microscope microscope = Microscope::kNone;
  std::optional<double> aperture;
  std::vector<double> wavelength_nm, excitation_nm;
  double index = 1.33;
  double pinhole_airy = 1;
  std::optional<double> sheet_um;
  SheetFrame frame = SheetFrame::kUpright;
  std::optional<double> angle_deg;
  bool skew_x = false;
  bool reverse = false;

  void describe(OptionList& list);
};

/// The PSF of one channel of an image of this layout, at its voxel size, with the axes ZYX, or YX if it has no Z.
///
/// The objective's is the scalar Debye integral |∫ √cos θ · J0(k r sin θ) · exp(i k w cos θ) · sin θ dθ|² up to the
/// aperture's angle, with k = 2π · index / wavelength, at the distance r from the axis and w from the focus. A confocal
/// multiplies that of the excitation by that of the emission averaged over the pinhole, and a light sheet multiplies
/// the emission's by a Gaussian in w. Each pixel is the mean over its area.
Image model_psf(const Layout& image, const PsfModelOptions& options, int64_t channel);
/// The same for all channels, along a first axis C if there are several.
StagePtr model_psf(StagePtr image, const PsfModelOptions& options);

}  // namespace voxelmill
