#pragma once
// Operations on each element by itself, in float32; or for the types that it cannot hold, exactly or in float64.
// Unless one says otherwise it keeps the input's type, rounding and saturating. A second image is one number, or has
// the shape of the input's last axes and repeats along the others.

#include <array>
#include <optional>
#include <vector>

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class OptionList;

struct OperandOptions {
  LazyImage other;
  void describe(OptionList& list);
};

struct SumOptions {
  LazyImage other;
  std::optional<DType> dtype;
  void describe(OptionList& list);
};

struct BlendOptions {
  LazyImage other;
  double fraction = 0.5;
  std::optional<DType> dtype;
  void describe(OptionList& list);
};

struct ThresholdOptions {
  std::optional<double> level;
  std::optional<double> top;
  void describe(OptionList& list);
};

struct InvertOptions {
  std::optional<double> top;
  void describe(OptionList& list);
};

struct FlatFieldOptions {
  LazyImage flat;
  LazyImage dark;
  void describe(OptionList& list);
};

struct RescaleOptions {
  std::optional<DType> dtype;
  std::vector<double> in_range;
  std::vector<double> out_range;
  void describe(OptionList& list);
};

/// Without `dtype`, the result's type holds every result: float32, unless it takes int64 or float64. Computing throws
/// if 64-bit integers overflow.
StagePtr add(StagePtr input, const SumOptions& options);
StagePtr subtract(StagePtr input, const SumOptions& options);
/// NaN in either gives NaN, as in NumPy.
StagePtr minimum(StagePtr input, const OperandOptions& options);
StagePtr maximum(StagePtr input, const OperandOptions& options);
/// (1 - fraction) · input + fraction · other.
StagePtr blend(StagePtr input, const BlendOptions& options);
/// `top` where a value is above `level`, and 0 elsewhere. Alpha, the fourth of four colour samples, is kept.
StagePtr threshold(StagePtr input, const ThresholdOptions& options);
/// `top` less each value. Alpha is kept.
StagePtr invert(StagePtr input, const InvertOptions& options);
/// (input - dark) / (flat - dark) as float32, and 0 where the flat is no brighter than the dark. A flat or dark with
/// one more axis than a frame is averaged along it.
StagePtr flat_field(StagePtr input, const FlatFieldOptions& options);
/// Maps one range linearly onto another, in another type. A type's own range is 0 to its largest value, or 0 to 1.
StagePtr rescale(StagePtr input, const RescaleOptions& options);

/// What stands for white: an integer type's largest value, or 1.
double white_of(DType type);

/// What combine does with a value a, operands b and c, and numbers p and q. arithmetic.kernel counts them alike.
enum class Formula {
  kLinear,     ///< p · a + q · b
  kMinimum,    ///< of a and b
  kMaximum,    ///< of a and b
  kThreshold,  ///< c if a > b, else 0
  kFlatField,  ///< (a - c) / (b - c)
  kOutlier,    ///< b if a - b > p or b - a > q, else a
};

struct Combination {
  Formula formula = Formula::kLinear;
  double p = 1;
  double q = 0;
  bool keeps_alpha = false;  ///< Every fourth element passes as it is.
  bool must_fit = false;     ///< A 64-bit result is refused, not saturated.
};

/// `a` and `out` are contiguous, of native types. `b` and `c` are float32, and repeat as often as it takes; `c` may be
/// none.
void combine(Queue& queue, const Combination& how, const Array& a, const Array& b, const Array& c, const Array& out);

}  // namespace voxelmill
