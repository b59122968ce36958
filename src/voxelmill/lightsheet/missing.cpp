#include "voxelmill/lightsheet/missing.hpp"

#include "voxelmill/device/pointwise.hpp"

namespace voxelmill {
namespace {

struct MissingSteps : Pointwise {
  static constexpr const char* kFile = "lightsheet/missing";
#include "voxelmill/lightsheet/missing.kernel"
};

/// The levels that judge_lines gives the rows or the columns of one plane, from one edge inwards.
class LinesFromEdge {
 public:
  LinesFromEdge(std::span<const float> levels, bool from_end) : levels_(levels), from_end_(from_end) {
    while (empty_ < count() && at(empty_) == 0) ++empty_;
  }

  bool are_all_empty() const { return empty_ == count(); }
  /// The first line after the empty ones may be too faint to be lit.
  bool end_at_light() const { return at(empty_) > 0 || at(empty_ + 1) > 0; }
  bool have_margin() const { return empty_ > 0 && end_at_light(); }

  /// The empty lines, and those after them that interpolation has mixed with the fill, so that they rise.
  int32_t margin() const {
    constexpr int32_t kWidestBlend = 8;
    if (are_all_empty()) return count();
    if (!end_at_light()) return 0;
    int32_t end = empty_;
    while (end < empty_ + kWidestBlend && at(end + 1) > 0 && at(end) < 0.98F * at(end + 1)) ++end;
    return end;
  }

 private:
  int32_t count() const { return static_cast<int32_t>(levels_.size()); }
  float at(int32_t index) const { return index >= count() ? 0 : levels_[from_end_ ? count() - 1 - index : index]; }

  std::span<const float> levels_;
  bool from_end_;
  int32_t empty_ = 0;
};

std::vector<int32_t> frames_within_margins(Queue& queue, const Array& planes) {
  const int64_t count = planes.shape(0);
  const auto height = static_cast<int32_t>(planes.shape(1)), width = static_cast<int32_t>(planes.shape(2));
  const Array judged = queue.empty(DType::kF32, {count * (height + width)});
  FOR_EACH_POINT(queue, MissingSteps, judge_lines, {judged.count()}, planes, judged, height, width, judged.count());
  const std::vector<float> levels = queue.download<float>(judged);

  std::vector<int32_t> frames(4 * count);
  for (const int axis : {0, 1}) {
    const int32_t length = axis == 0 ? height : width;
    std::vector<LinesFromEdge> edges;
    for (int64_t plane = 0; plane < count; ++plane) {
      const std::span lines = std::span(levels).subspan(plane * (height + width) + int64_t{axis} * height, length);
      for (const bool from_end : {false, true}) edges.emplace_back(lines, from_end);
    }
    // If any plane has a margin along this axis, the others may have just its blend, or nothing else.
    const bool has_margins = std::ranges::any_of(edges, &LinesFromEdge::have_margin);
    for (int64_t plane = 0; plane < count; ++plane) {
      frames[4 * plane + 2L * axis] = has_margins ? edges[2 * plane].margin() : 0;
      frames[4 * plane + 2L * axis + 1] = length - (has_margins ? edges[2 * plane + 1].margin() : 0);
    }
  }
  return frames;
}

}  // namespace

Light light_of(Queue& queue, const Array& data, float background) {
  const Array planes = data.reshape({-1, data.shape(-2), data.shape(-1)}), any = queue.zeros(DType::kI32, {1});
  Light light{queue.empty(DType::kF32, data.shape())};
  FOR_EACH_POINT(queue, MissingSteps, take_light, {data.count()}, data,
                 queue.upload(frames_within_margins(queue, planes)), light.values, any, planes.shape(1),
                 planes.shape(2), background, data.count());
  if (queue.download<int32_t>(any)[0] == 0) return light;
  light.mask = queue.empty(DType::kF32, data.shape());
  FOR_EACH_POINT(queue, MissingSteps, mask_of_light, {data.count()}, light.values, light.mask, data.count());
  return light;
}

void give_back_rest(Queue& queue, const Array& data, const Light& light, const Array& estimate, float background) {
  FOR_EACH_POINT(queue, MissingSteps, give_back, {data.count()}, data, light.values, estimate, background,
                 data.count());
}

}  // namespace voxelmill
