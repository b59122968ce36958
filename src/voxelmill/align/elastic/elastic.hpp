#pragma once

#include <span>

#include "voxelmill/align/elastic/ladder.hpp"
#include "voxelmill/align/elastic/modes.hpp"
#include "voxelmill/align/pair/registration.hpp"

namespace voxelmill::elastic {

/// A frame or a volume as it is estimated on: contiguous (n, z, y, x) of a native type on the device, perhaps binned.
struct Scene {
  Array pixels;
  int dimensions = 2;
  Triple base{1, 1, 1};    ///< The blocks that `pixels` are means of.
  Point3 aspect{1, 1, 1};  ///< The true length of an unbinned pixel along each axis; the least is 1.
};

/// A frame with NaN outside a region of x, y, width and height; or the frame itself if that is empty.
Array within_region(Queue& queue, const Array& frame, const Shape& region);

/// The blur, in its own pixels, under which the first frame of a conditioned batch is best compared.
double blur_for(Queue& queue, const Array& batch, int dimensions);

struct FieldFinding {
  DisplacementField field;
  std::string reason;  ///< Why it cannot be trusted, or "".
  double uncertainty_px = NAN;
  double residual_px = NAN;
  double correlation = 0;      ///< Of the gradients, once they are aligned.
  double significance = 0;     ///< Of that, in standard deviations of chance.
  bool is_unfinished = false;  ///< Whether more steps might change it.
};

/// Adds the uncertainty of what the frame was registered to.
void inherit_uncertainty(FieldFinding& found, double uncertainty_px);

/// A reference that is prepared once, against which the fields of many frames are found. Safe from any thread.
class ElasticReference {
 public:
  /// The frames' fields will span `size` unbinned pixels. They are compared under a blur of at least `least_sigma`.
  ElasticReference(Queue& queue, const Scene& reference, const Triple& size, double least_sigma = 0);

  /// For each frame of a batch that is binned as the reference is, the field d in aligned(p) = frame(M (p + d(p))).
  /// `range` is from conditioning_range. `starts` is empty, or has an earlier field, or none, for each frame.
  ///
  /// The whole batch goes from coarse to fine in the same launches, and the host waits only for the result. Frames
  /// that are then unfinished go round again.
  std::vector<FieldFinding> find(Queue& queue, const Array& batch, const Array& range,
                                 std::span<const Matrix4> matrices,
                                 std::span<const DisplacementField> starts = {}) const;

  /// A field that is `uncertainty_px` from none.
  DisplacementField still_field(float uncertainty_px) const;
  /// Of finding the field of one frame.
  int64_t bytes_of_one() const;

 private:
  std::vector<FieldFinding> find_once(Queue& queue, const Array& batch, const Array& range,
                                      std::span<const Matrix4> matrices,
                                      std::span<const DisplacementField> starts) const;

  NodeGrid grid_;
  Modes modes_;
  Triple base_;
  Ladder ladder_;
  std::vector<Array> rungs_;
};

/// Puts a field on top of a global motion, and gives the verdict on both. A global fit that failed does not count
/// against a field that matches closely, unless it `is_in_doubt`: others would fit as well.
void add_field(Registration& found, bool is_in_doubt, FieldFinding elastic, const RegisterOptions& options);

/// The options of the global motion under a field.
RegisterOptions global_part_of(RegisterOptions options);

}  // namespace voxelmill::elastic
