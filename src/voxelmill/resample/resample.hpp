#pragma once
// Operations that merge neighbours along an axis. They work one axis after another, and round once. Long sums do
// not drift, and minima and maxima are exact for every type.
// `dtype` replaces the type that each gives.

#include <optional>
#include <string>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

enum class Reduction { kMean, kSum, kMinimum, kMaximum };
enum class ResizeFilter { kNearest, kLinear, kCubic };

struct ResizeOptions {
  Shape shape;
  ResizeFilter interpolation = ResizeFilter::kLinear;
  bool antialias = true;
  std::optional<DType> dtype;
  void describe(OptionList& list);
};

struct BinOptions {
  Shape factor{2};
  Reduction method = Reduction::kMean;
  std::optional<DType> dtype;
  void describe(OptionList& list);
};

struct ReduceOptions {
  std::string along;
  Reduction method = Reduction::kMaximum;
  std::optional<DType> dtype;
  void describe(OptionList& list);
};

/// The image's outer edges stay where they are, so result pixel i is centred on (i + 0.5) · scale - 0.5. Borders clamp.
/// With `antialias`, the kernel widens by the scale when shrinking. The type is kept, and the voxel size follows.
StagePtr resize(StagePtr input, const ResizeOptions& options);
/// Merges blocks; pixels that fill no block are dropped. Sums are float32, and otherwise the type is kept.
/// Minima and maxima pass over NaN.
StagePtr bin(StagePtr input, const BinOptions& options);
/// A projection along one axis, which the result lacks. Sums and means are float32.
StagePtr reduce(StagePtr input, const ReduceOptions& options);

}  // namespace voxelmill
