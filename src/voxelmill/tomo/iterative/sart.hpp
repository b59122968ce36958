#pragma once

#include "voxelmill/tomo/iterative/iterative.hpp"

namespace voxelmill {

struct SartOptions {
  GridOptions grid;
  int sweeps = 3;
  double relaxation = 1;
  std::optional<int> subsets;
  Shape order;
  Bounds bounds;
  IterationOptions iteration;

  void describe(OptionList& list);
};

struct SirtOptions {
  GridOptions grid;
  int iterations = 100;
  double relaxation = 1;
  Bounds bounds;
  IterationOptions iteration;

  void describe(OptionList& list);
};

/// The simultaneous algebraic reconstruction technique (Andersen and Kak, Ultrasonic Imaging 6, 1984). For each subset
/// of views, with its projector A and data b: x ← clamp(x + relaxation · Aᵀ((b − A x) / A 1) / Aᵀ 1). A ray or pixel of
/// no weight takes no part. Subset k of n holds places ⌊k · views / n⌋ up to ⌊(k + 1) · views / n⌋ of the order.
StagePtr sart(const StagePtr& sinogram, const Geometry& geometry, const SartOptions& options = {});
Image sart(const Image& sinogram, const Geometry& geometry, const SartOptions& options = {},
           const Execution& execution = {});

/// SART with all views in one subset.
StagePtr sirt(const StagePtr& sinogram, const Geometry& geometry, const SirtOptions& options = {});
Image sirt(const Image& sinogram, const Geometry& geometry, const SirtOptions& options = {},
           const Execution& execution = {});

/// What the backward pass needs of a run of SART: one bit for each pixel and update, on the device that ran it.
struct SartTape;

struct TapedSart {
  Image image;
  std::shared_ptr<const SartTape> tape;
};

struct SartGradients {
  Image sinogram;
  Image initial;
};

/// As sart, in one piece, saving where the bounds took hold. It takes no mask, tolerance or callback.
TapedSart taped_sart(const Image& sinogram, const Geometry& geometry, const SartOptions& options = {},
                     const Execution& execution = {});
/// From the gradient of a loss with respect to the result, those with respect to the inputs, in the same place. The
/// updates are undone in reverse order; nothing flows through a pixel that a bound changed.
SartGradients sart_backward(const SartTape& tape, const Image& gradient, const Execution& execution = {});

}  // namespace voxelmill
