#pragma once
// How bright the beam was in each view, from the air beside the sample.

#include "voxelmill/tomo/correct/survey.hpp"

namespace voxelmill::tomo {

/// The attenuation that air seems to have in each view, and the noise of that figure.
struct Air {
  std::vector<double> levels;
  double noise = 0;
};

/// Looks at both ends of each sampled row. An end is air in a view if it is level and nothing is brighter, and if its
/// slope varies from view to view only as noise does. There is none if fewer than a quarter of the views have such an
/// end, or if the ends slope as those of a sample that is wider than the detector.
std::optional<Air> find_air(const Survey& survey);
/// From the bins that were named as open beam.
Air named_air(const Survey& survey);

/// For each view, the beam's brightness over the flats'. A view's own level counts only if the beam flickers by more
/// than the noise, and otherwise the trend does. None if even that stays within 0.3% and the noise.
std::vector<double> gains_from(const Air& air);

}  // namespace voxelmill::tomo
