#pragma once
// What a few rows of every view show, from which the views are judged before the scan is read in full.

#include <array>
#include <span>

#include "voxelmill/tomo/correct/references.hpp"

namespace voxelmill::tomo {

/// A figure for which nothing was measured is NaN.
struct ViewSurvey {
  /// Of the transmission; or of the values as they are, without references.
  double mean = NAN, deviation = NAN;
  /// For each sampled row, the attenuation in each of up to 64 blocks of bins.
  std::vector<std::vector<float>> blocks;
  /// For each sampled row, the mean attenuation, which a turning sample keeps.
  std::vector<double> masses;
  /// The attenuation in the bins that were named as open beam.
  double open_beam = NAN;

  /// As if the beam had been `gain` times as bright.
  void divide_by(double gain);
};

using Survey = std::vector<ViewSurvey>;

/// Without `references` the views are attenuation already. `open_beam` is a range of bins, or empty.
Survey survey_of(const StagePtr& views, const References* references, const Shape& open_beam,
                 const Execution& execution);

/// The attenuation at the detector's first and last bins, in the rows and views where it is high, over that in the
/// sample's densest part. Both are near 0 if the sample stays within the detector.
std::array<double, 2> truncation_of(const Survey& survey);

/// For a survey without references: whether the values are counts, and not differences from their mean.
bool is_of_counts(const Survey& survey);

}  // namespace voxelmill::tomo
