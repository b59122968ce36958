// SIFT as a chain of kernels. Its counters stay on the device, and the host waits once, to learn the result's size.
#include <algorithm>
#include <cmath>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/scale_space.hpp"
#include "voxelmill/filter/window/gaussian.hpp"

namespace voxelmill {
namespace {

// As in scale_space.kernel.
constexpr int kFound = 0, kKeypoints = 1, kListed = 2, kFirstBucket = 4, kBuckets = 8192;

Array launch_pyramid(Queue& queue, const Array& frame, const Array& range, const ScaleSpace& space) {
  const Octaves& octaves = space.octaves;
  // The last octave's halved copy needs somewhere to go.
  const int last = octaves.count - 1;
  Array pyramid = queue.empty(DType::kF32, {space.floats + int64_t{octaves.height[last]} * octaves.width[last]});
  const Array scaled = space.level(pyramid, 0, 1);
  queue.launch(queue.kernel("features/sift_pyramid", "sift_scale_frame",
                            {{"T", frame.dtype()}, {"ZOOM", space.upsampled ? 2 : 1}}),
               Grid::cover({octaves.width[0], ceil_div(octaves.height[0], 4)}, {128, 2}),
               {frame, range, scaled, frame.shape(0), frame.shape(1)});
  blur_frames(queue, scaled, space.level(pyramid, 0, 0), space.first_blur, space.first_blur);

  std::vector<std::vector<float>> blurs;
  int64_t radii = 0;
  for (int level = 1; level < space.scales + 3; ++level) {
    blurs.push_back(
        gaussian_weights(std::sqrt(std::pow(space.level_sigma(level), 2) - std::pow(space.level_sigma(0), 2))));
    radii |= (std::ssize(blurs.back()) - 1) << 8 * (level - 1);
  }
  const size_t taps = blurs.back().size();
  std::vector<float> weights(blurs.size() * taps);
  for (size_t i = 0; i < blurs.size(); ++i) std::copy(blurs[i].begin(), blurs[i].end(), &weights[i * taps]);
  const Kernel& kernel =
      queue.kernel("features/sift_pyramid", "sift_octave", {{"SCALES", space.scales}, {"RADII", radii}});
  const int64_t columns = 256 - 2 * round_up(static_cast<int64_t>(taps) - 1, 4);
  const auto from = [&](int64_t first) { return pyramid.slice(0, first, pyramid.shape(0)); };
  for (int o = 0; o <= last; ++o) {
    const int64_t height = octaves.height[o], width = octaves.width[o];
    queue.launch(kernel, Grid::of_groups({ceil_div(width, columns), ceil_div(height, 4)}, {256}),
                 {from(octaves.offset[o]), from(octaves.offset[o] + height * width),
                  from(o < last ? octaves.offset[o + 1] : space.floats),
                  Bytes(weights.data(), weights.size() * sizeof(float)), height, width});
  }
  return pyramid;
}

/// The arrays of one search with room for `capacity` extrema.
struct Search {
  Search(Queue& queue, const ScaleSpace& space, int64_t room)
      : capacity(room),
        limit(std::min(room, space.most_keypoints)),
        zeroed(queue.zeros(DType::kI32, {round_up(kFirstBucket + kBuckets + 4 + ceil_div(space.floats, 32), 4)})),
        listed(queue.empty(DType::kI32, {room, 3})),
        places(queue.empty(DType::kI32, {room})),
        found(queue.empty(DType::kU8, {room, sizeof(Extremum)})),
        bucketed(queue.empty(DType::kU8, {room, sizeof(Extremum)})),
        directions(queue.empty(DType::kF32, {limit, 4})) {}

  Array from(int64_t first) const { return zeroed.slice(0, first, zeroed.shape(0)); }

  int64_t capacity;
  int64_t limit;  ///< Each extremum gives at least one keypoint, so no more are needed than keypoints are wanted.
  Array zeroed;   ///< Counters, buckets, and a bit for each sample of the pyramid.
  Array listed;
  Array places;  ///< Within each bucket; later each extremum's first keypoint.
  Array found;   ///< Later in order of strength.
  Array bucketed;
  Array directions;
};

void find_and_orient(Queue& queue, const Array& frame, const Array& mask, const Array& pyramid, const ScaleSpace& space,
                     const Search& s) {
  const Bytes octaves(space.octaves);
  const Program& detect =
      queue.device().program("features/sift_detect", {{"T", frame.dtype()}, {"SCALES", space.scales}});
  const Program& order = queue.device().program("features/sift_order", {});
  const Grid each = Grid::cover({s.capacity}, {64}), single = Grid::of_groups({1}, {256});
  queue.launch(detect.kernel("sift_search"), Grid::of_groups({space.tiles}, {32, 8}),
               {pyramid, octaves, space.threshold, s.zeroed, s.listed, s.capacity});
  queue.launch(detect.kernel("sift_fit"), each,
               {pyramid, octaves, space.threshold, space.edge_limit, frame, mask, frame.shape(0), frame.shape(1),
                s.listed, s.capacity, s.zeroed, s.from(kFirstBucket + kBuckets + 4), s.found, s.places});
  queue.launch(order.kernel("sift_sum_counts"), single,
               {s.from(kFirstBucket), s.zeroed, -1, kBuckets, kFirstBucket + kBuckets});
  queue.launch(order.kernel("sift_fill_buckets"), each, {s.found, s.places, s.zeroed, s.bucketed});
  queue.launch(order.kernel("sift_rank"), each, {s.bucketed, s.zeroed, s.limit, s.found});
  const int64_t groups = std::min<int64_t>(s.limit, 128 * int64_t{queue.device().info().compute_units});
  queue.launch(queue.kernel("features/sift_describe", "sift_orient"), Grid::of_groups({groups}, {64}),
               {pyramid, octaves, s.found, s.zeroed, s.limit, s.directions, s.places});
  queue.launch(order.kernel("sift_sum_counts"), single, {s.places, s.zeroed, kFound, s.limit, kKeypoints});
}

}  // namespace

Keypoints sift_on_gpu(Queue& queue, const Array& frame, const Array& range, const Array& mask,
                      const ScaleSpace& space) {
  const Array pyramid = launch_pyramid(queue, frame, range, space);
  for (int64_t capacity = int64_t{space.octaves.height[0]} * space.octaves.width[0] / 64 + 16;;) {
    const Search search(queue, space, capacity);
    find_and_orient(queue, frame, mask, pyramid, space, search);
    const std::vector<int> counters = queue.download<int>(search.zeroed.slice(0, 0, kFirstBucket));
    if (counters[kListed] > capacity) {
      capacity = counters[kListed];
      continue;
    }
    const int64_t extrema = std::min<int64_t>(counters[kFound], search.limit);
    const int64_t count = std::min<int64_t>(counters[kKeypoints], space.most_keypoints);
    const Array owners = queue.empty(DType::kI32, {count}),
                records = queue.empty(DType::kU8, {count, sizeof(Keypoint)});
    const Program& describe = queue.device().program("features/sift_describe", {});
    queue.launch(describe.kernel("sift_list_owners"), Grid::cover({extrema}, {256}),
                 {search.places, extrema, counters[kKeypoints], count, owners});
    queue.launch(describe.kernel("sift_describe"), Grid::of_groups({count}, {128}),
                 {pyramid, Bytes(space.octaves), search.found, search.directions, owners, records});
    return {records};
  }
}

}  // namespace voxelmill
