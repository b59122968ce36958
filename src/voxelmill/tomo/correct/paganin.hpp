#pragma once

#include <optional>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct PaganinOptions {
  std::optional<double> delta_beta;
  std::optional<double> energy_kev;
  std::optional<double> distance_mm;
  std::optional<double> pixel_size_um;

  void describe(OptionList& list);
};

/// Phase retrieval for a sample of one material (Paganin et al., J. Microsc. 206, 2002). From frames of transmission
/// (..., y, x) to attenuation, in float32: −log of each frame filtered by 1 / (1 + π λ z (δ/β) f²), with f in cycles
/// for each length. Borders repeat the edge. Along y, the kernel is cut where it has fallen by e¹⁰.
StagePtr paganin(StagePtr transmission, const PaganinOptions& options);
Image paganin(const Image& transmission, const PaganinOptions& options, const Execution& execution = {});

}  // namespace voxelmill
