#pragma once

#include "voxelmill/align/elastic/elastic.hpp"
#include "voxelmill/align/stack/tracker.hpp"

namespace voxelmill {

/// The fields of a series of frames, on top of the global motion that a tracker finds.
///
/// Where frames go to one reference, that is the frame or image that was named, or else the elastic mean of a sample.
/// In a scene that changes it is an earlier frame, aligned. A serial section goes to the mean of its neighbours.
class Bending {
 public:
  /// The tracker must be prepared, and outlive this.
  Bending(Tracker& tracker, const AlignOptions& options, const Execution& execution);

  /// Adds their fields to the frames from `first` on. Unless the frames are independent, they must be all.
  void add_fields(int64_t first, std::span<Registration> frames, const std::function<void(int64_t)>& on_done) const;
  /// Whether the anchor was itself so bent that the frames take the shape of their mean.
  bool has_mean_shape() const { return has_mean_shape_; }

 private:
  using Fields = std::vector<elastic::FieldFinding>;
  struct Member;

  const Frames& frames() const { return tracker_.survey().trial.frames; }
  int64_t anchor() const { return tracker_.survey().trial.target.anchor; }
  std::unique_ptr<elastic::ElasticReference> reference_of(Queue& queue, const Array& frame) const;
  Array batch_of(Queue& queue, std::span<const int64_t> indices) const;
  Array aligned_frame(Queue& queue, int64_t index, const Transform& transform) const;
  Fields find_fields(const elastic::ElasticReference& reference, const std::vector<int64_t>& indices,
                     const std::vector<Matrix4>& matrices, const std::function<void(int64_t)>& on_done = {}) const;
  void bend_members(const Array& reference, std::vector<Member>& members) const;
  Array mean_of(const std::vector<Member>& members) const;
  Array in_anchors_shape(const Array& mean, const std::vector<Member>& members);
  Array elastic_mean();
  void take(Registration& frame, int64_t index, elastic::FieldFinding found, double inherited_px) const;
  void follow(std::span<Registration> all, int step, const std::function<void()>& on_frame) const;
  void bend_sections(std::span<Registration> all, const std::function<void(int64_t)>& on_done) const;

  Tracker& tracker_;
  AlignOptions options_;
  int64_t budget_bytes_;
  Array range_;
  std::unique_ptr<elastic::ElasticReference> reference_;
  double anchor_uncertainty_px_ = 0;
  bool has_mean_shape_ = false;
};

}  // namespace voxelmill
