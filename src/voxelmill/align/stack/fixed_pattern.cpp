#include "voxelmill/align/stack/fixed_pattern.hpp"

#include <algorithm>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/align/pair/reference.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/value_range.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kSampled = 12;

/// The signs of the finest detail in a frame's middle, which a few hot pixels cannot dominate.
std::vector<int8_t> finest_detail(Queue& queue, const Array& frame) {
  const Shape size{std::min<int64_t>(frame.shape(0), 192), std::min<int64_t>(frame.shape(1), 192)};
  const Array middle = frame.view({{(frame.shape(0) - size[0]) / 2, (frame.shape(1) - size[1]) / 2}, size});
  const std::vector<float> v = queue.download<float>(resident_as(queue, middle, DType::kF32));
  const auto curvature = [&](int64_t p) { return v[p - 1] - 2 * v[p] + v[p + 1]; };
  std::vector<int8_t> signs;
  for (int64_t p = size[1] + 1; p + size[1] + 1 < std::ssize(v); ++p) {
    const float response = curvature(p - size[1]) - 2 * curvature(p) + curvature(p + size[1]);
    signs.push_back(static_cast<int8_t>(response > 0 ? 1 : response < 0 ? -1 : 0));
  }
  return signs;
}

/// Whether most pairs of frames share their finest detail, by several times what chance allows.
bool shares_finest_detail(const std::vector<std::vector<int8_t>>& details) {
  int pairs = 0, sharing = 0;
  for (size_t one = 0; one < details.size(); ++one) {
    for (size_t other = 0; other < one; ++other, ++pairs) {
      int sum = 0;
      for (size_t p = 0; p < details[one].size(); ++p) sum += details[one][p] * details[other][p];
      sharing += sum > 7 * std::sqrt(details[one].size()) ? 1 : 0;
    }
  }
  return 4 * sharing > 3 * pairs;
}

Array warped(Queue& queue, const Array& frame, const Matrix& matrix) {
  const Array out = queue.empty(DType::kF32, {1, frame.shape(0), frame.shape(1)});
  warp_frames(queue, frame.reshape(out.shape()), out, matrix, {Interpolation::kCubic, NAN});
  return out[0];
}

/// Whether most frames were registered, and some lie far enough from the first to tell the scene from the detector.
bool shows_motion(const std::vector<Registration>& found, const Shape& shape) {
  const Extent extent(shape[0], shape[1]);
  const auto count = [&](double least_px) {
    return std::count_if(found.begin(), found.end(), [&](const Registration& r) {
      return r.ok && extent.corner_distance(r.matrix, {}) >= least_px;
    });
  };
  return 2 * count(0) > std::ssize(found) && count(1.5) >= 2;
}

}  // namespace

Array aligned_mean(Queue& queue, const std::vector<Registration>& registrations,
                   const std::function<Array(int64_t)>& frame_of) {
  std::optional<Accumulator> mean;
  for (int64_t i = 0; i < std::ssize(registrations); ++i) {
    if (!registrations[i].ok) continue;
    const Array frame = despiked(queue, frame_of(i));
    if (!mean) mean.emplace(queue, frame.shape(), Accumulator::Kind::kMean);
    mean->add(warped(queue, frame, registrations[i].matrix));
  }
  return mean ? mean->result() : Array();
}

std::optional<Correction> find_fixed_pattern(Queue& queue, const Series& series, const Correction& correction,
                                             const RegisterOptions& options, bool always) {
  const int64_t count = std::min(series.length(), kSampled);
  const Shape& shape = series.frame_shape();
  if (count < 4) return std::nullopt;
  const auto sampled = [&](int64_t i) {
    return correction.apply(queue, series.frame(queue, i * (series.length() - 1) / (count - 1)));
  };
  std::vector<std::vector<int8_t>> details;
  for (int64_t i = 0; i < 4 && !always; ++i) details.push_back(finest_detail(queue, sampled(i * (count - 1) / 3)));
  if (!always && !shares_finest_detail(details)) return std::nullopt;

  // A pattern is a gain, unless the values are not those of light.
  const bool is_gain = queue.download<float>(robust_range(queue, sampled(0)))[0] > 0;
  const auto undoing = [&](const Array& pattern) { return Correction(queue, pattern, is_gain); };
  const auto register_all = [&](const Correction& undo) {
    const Reference reference(queue, undo.apply(queue, sampled(0)), options);
    std::vector<Registration> found{{.ok = true}};
    for (int64_t i = 1; i < count; ++i) found.push_back(reference.find(queue, undo.apply(queue, sampled(i))));
    return found;
  };
  Accumulator still(queue, shape, Accumulator::Kind::kMean);
  for (int64_t i = 0; i < count; ++i) still.add(despiked(queue, sampled(i)));
  Correction undo = undoing(still.result());
  std::vector<Registration> found = register_all(undo);
  if (!shows_motion(found, shape)) found = register_all({});
  if (!shows_motion(found, shape)) return std::nullopt;

  undo = {};
  for (int round = 0; round < 9; ++round) {
    const Array scene = aligned_mean(queue, found, [&](int64_t i) { return undo.apply(queue, sampled(i)); });
    Accumulator pattern(queue, shape, is_gain ? Accumulator::Kind::kRatio : Accumulator::Kind::kDifference);
    for (int64_t i = 0; i < count; ++i) {
      if (found[i].ok) pattern.add(despiked(queue, sampled(i)), warped(queue, scene, found[i].matrix.inverse()));
    }
    undo = undoing(pattern.result());
    if (round == 2 || round == 5) found = register_all(undo);
  }
  return undo;
}

}  // namespace voxelmill
