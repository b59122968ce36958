#pragma once
// What an iterative method needs of a scan: the projector, its transpose, and a way through their arrays.

#include <functional>
#include <limits>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill::tomo {

/// Consecutive views, in the projector's order.
struct Views {
  int first = 0, count = 0;
};

/// What becomes of a ray's sum. The arrays are whole sinograms, or none.
struct RayRule {
  Array data;               ///< If set, the value is this minus the sum.
  bool per_length = false;  ///< Divides the value by the ray's length within the grid.
  Array misfit;             ///< Receives the value before that division.
};

constexpr float kUnbounded = std::numeric_limits<float>::infinity();
constexpr PixelRule kPlainSum{.gain = 1, .lower = -kUnbounded, .upper = kUnbounded};

/// An array that a step reads, writes or both.
struct Operand {
  enum Use { kRead, kWritten, kChanged };
  Array array;
  Use use = kRead;
};

/// Its arrays have four axes, in an order of its own. The first counts packs of separate problems.
class Operator {
 public:
  using PartWork = std::function<void(const std::vector<Array>& parts)>;

  virtual ~Operator() = default;

  virtual Queue& queue() const = 0;
  virtual Views all() const = 0;
  virtual int bins() const = 0;
  /// Whether the last three axes of an image are one volume. If not, the last counts separate problems.
  virtual bool crosses_slices() const = 0;

  /// `count` images, one after the other along the first axis.
  virtual Array new_image(int64_t count = 1) const = 0;
  virtual Array new_sinogram() const = 0;
  /// One view of a sinogram, on the host as (rows, bins). Rows of zeros may follow the last.
  virtual Array view_of(const Array& sinogram, int view) const = 0;

  /// Writes only the given views of `sinogram`.
  virtual void project(const Array& image, Views views, const Array& sinogram, const RayRule& rule = {}) const = 0;
  /// `masks` is none, or uint8 of the image's shape.
  virtual void backproject(const Array& sinogram, Views views, const Array& image, const PixelRule& rule = kPlainSum,
                           const Array& masks = {}) const = 0;

  /// Calls `work` with contiguous parts of the operands on the queue's device, which together cover their second axis.
  /// A part reaches up to `halo` places further on both sides, and what is written there is dropped.
  virtual void for_each_part(const std::vector<Operand>& operands, int halo, const PartWork& work) const = 0;
};

}  // namespace voxelmill::tomo
