#pragma once

#include <optional>
#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct GaussianOptions {
  std::vector<double> sigma{1};
  bool volume = false;
  std::optional<DType> dtype;

  void describe(OptionList& list);
};

/// Separable Gaussian blur, with weights exp(-d² / 2σ²) normalised over |d| <= floor(4σ + 0.5), as in SciPy.
/// Borders clamp; colour samples are blurred apart. Within 1e-6 of the value range in float32.
StagePtr gaussian(StagePtr input, const GaussianOptions& options);
Image gaussian(const Image& image, const GaussianOptions& options, const Execution& execution = {});

/// The weights at distances 0, 1, ... up to floor(cut_sigmas · σ + 0.5), normalised over both sides.
std::vector<float> gaussian_weights(double sigma, double cut_sigmas = 4);
/// Any symmetric separable filter, by its weights at distances 0, 1, ... along (y, x) or (z, y, x).
StagePtr separable_filter(StagePtr input, std::string name, std::vector<std::vector<float>> weights,
                          std::optional<DType> dtype = {});
/// Blurs frames of shape (n, y, x) with symmetric weights. The arrays may differ in their native types. An integer
/// result is rounded as stream/rounding.hpp says, from `place` on.
void blur_frames(Queue& queue, const Array& in, const Array& out, const std::vector<float>& weights_y,
                 const std::vector<float>& weights_x, int64_t place = 0);

}  // namespace voxelmill
