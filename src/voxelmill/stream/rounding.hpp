#pragma once
// How an average is stored as a whole number.
//
// Rounding to the nearest would lose sparse counts: a blur of 0.2 counts a pixel is nearly all zeros. So a value under
// kFewCounts in size is rounded up with a chance equal to its fraction, which keeps the mean. The draw is a hash of the
// element's place, its index in the whole result, so tiles equal the whole. The value goes into the hash too, or else
// a second operation would meet the draws that made its input. Whole numbers stay, and larger values go to the nearest.
// rounding.kernel and rounding-inl.hpp have the rule.

#include <optional>

#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {

constexpr float kFewCounts = 8;

/// The help of an averaging operation's option `dtype`.
constexpr const char* kResultTypeHelp = "The result's type; the input's if not given";

/// The index of the element at `start` in a C-ordered array of `shape`.
int64_t place_of(const Shape& start, const Shape& shape);
/// Whether the elements of a box follow each other in such an array.
bool is_one_run(const Box& box, const Shape& shape);

/// As store_row, for averages whose first has this place.
void store_averages(const float* from, void* to, DType type, int64_t count, int64_t place);

/// Has `compute` fill a tile of an image of `shape`. It gets a contiguous array of a native type, and the place of its
/// first element, from which the others count up. Where a tile's places do not, that array is float32, and is rounded
/// afterwards.
void compute_averages(Queue& queue, const Tile& out, const Shape& shape,
                      const std::function<void(const Array& target, int64_t place)>& compute);
/// Whether compute_averages needs such an array.
bool rounds_afterwards(const Box& box, const Layout& layout);

/// Averages that are float32, in another real type.
StagePtr round_averages(StagePtr input, DType dtype);

/// Builds an averaging operation whose result has type `dtype`, or else the input's. `build` gets a native type, and
/// keeps it.
StagePtr averaged(StagePtr input, std::optional<DType> dtype, std::string_view operation, const Build& build);

}  // namespace voxelmill
