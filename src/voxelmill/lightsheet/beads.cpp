#include "voxelmill/lightsheet/beads.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/filter/window/median.hpp"
#include "voxelmill/lightsheet/psf.hpp"
#include "voxelmill/lightsheet/psf_cleaning.hpp"
#include "voxelmill/resample/channels.hpp"
#include "voxelmill/resample/sample_windows.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

constexpr size_t kMostBeads = 200;

struct BeadPeak {
  float height;  ///< Above the background.
  Shape place;

  bool operator<(const BeadPeak& other) const { return std::tie(other.height, place) < std::tie(height, other.place); }
};

/// The median of a smoothed image, and the spread below it.
std::pair<float, float> background_and_noise(Stage& smooth, const Execution& execution) {
  std::vector<float> values;
  for (const Array& window : sample_windows(smooth, 1, execution)) {
    std::copy_if(window.data<float>(), window.data<float>() + window.count(), std::back_inserter(values),
                 [](float value) { return std::isfinite(value); });
  }
  require(!values.empty(), "the image of beads has no finite value");
  std::ranges::sort(values);
  return {values[values.size() / 2], values[values.size() / 2] - values[values.size() / 6]};
}

/// The voxels of (z, y, x) that none of their 26 neighbours passes, brightest first.
std::vector<BeadPeak> find_peaks(const StagePtr& smooth, const Execution& execution) {
  const std::pair<float, float> floor = background_and_noise(*smooth, execution);
  const Shape& shape = smooth->layout().shape;
  std::vector<BeadPeak> peaks;
  std::mutex mutex;
  for_each_tile(smooth, {}, execution, [&](Queue& queue, const Box& box) {
    Box wide = box;
    for (int axis = 0; axis < 3; ++axis) wide.set_range(axis, box.start[axis] - 1, box.end(axis) + 1, shape[axis]);
    const Array tile = queue.to_host(smooth->fetch(queue, wide));
    const auto value_at = [&](int64_t z, int64_t y, int64_t x) {
      const auto local = [&](int axis, int64_t index) {
        return std::clamp<int64_t>(index - wide.start[axis], 0, wide.size[axis] - 1);
      };
      return tile.data<float>()[(local(0, z) * wide.size[1] + local(1, y)) * wide.size[2] + local(2, x)];
    };
    for (int64_t z = box.start[0]; z < box.end(0); ++z) {
      for (int64_t y = box.start[1]; y < box.end(1); ++y) {
        for (int64_t x = box.start[2]; x < box.end(2); ++x) {
          const float value = value_at(z, y, x);
          bool is_peak = value - floor.first > 8 * floor.second;
          for (int k = 0; is_peak && k < 27; ++k)
            is_peak = value >= value_at(z + k / 9 - 1, y + k / 3 % 3 - 1, x + k % 3 - 1);
          if (!is_peak) continue;
          const std::lock_guard lock(mutex);
          peaks.push_back({value - floor.first, {z, y, x}});
        }
      }
    }
  });
  std::sort(peaks.begin(), peaks.end());
  return peaks;
}

/// Leaves out side lobes, beads that the image cuts off, clumps and specks.
std::vector<BeadPeak> single_beads(const std::vector<BeadPeak>& peaks, const Shape& radius, const Shape& shape) {
  std::vector<BeadPeak> apart;
  for (const BeadPeak& peak : peaks) {
    const auto is_near = [&](const BeadPeak& brighter) {
      return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
        return std::abs(peak.place[axis] - brighter.place[axis]) <= radius[axis];
      });
    };
    if (peak.height < peaks[0].height / 20 || apart.size() >= 10 * kMostBeads) break;
    if (std::ranges::none_of(apart, is_near)) apart.push_back(peak);
  }
  const float usual = apart.empty() ? 0 : apart[apart.size() / 2].height;
  std::erase_if(apart, [&](const BeadPeak& peak) {
    return peak.height > 2 * usual || peak.height < usual / 2 ||
           std::ranges::any_of(std::array{0, 1, 2}, [&](int axis) {
             return peak.place[axis] < radius[axis] || peak.place[axis] + radius[axis] >= shape[axis];
           });
  });
  apart.resize(std::min(apart.size(), kMostBeads));
  return apart;
}

/// The bead centred, less its background, and with a peak of 1. Its noise is kept, to average out.
Array centred_bead(const Array& picture) {
  Array clean = Array::empty(DType::kF32, picture.shape());
  std::copy_n(picture.data<float>(), picture.count(), clean.data<float>());
  remove_psf_background(clean);
  const std::vector<double> offset = bead_offset(clean);
  const int64_t peak = std::max_element(clean.data<float>(), clean.data<float>() + clean.count()) - clean.data<float>();
  const float level = picture.data<float>()[peak] - clean.data<float>()[peak];
  for (int64_t i = 0; i < picture.count(); ++i) clean.data<float>()[i] = picture.data<float>()[i] - level;
  for (int axis = 0; axis < 3; ++axis) clean = resample_psf_axis(clean, axis, offset[axis], 1);
  const float height = clean.data<float>()[clean.count() / 2];
  for (int64_t i = 0; i < clean.count(); ++i) clean.data<float>()[i] /= height;
  return clean;
}

Array mean_of_middle_half(const std::vector<Array>& beads) {
  Array psf = Array::empty(DType::kF32, beads[0].shape());
  const int64_t cut = (std::ssize(beads) + 1) / 4;
  std::vector<float> values(beads.size());
  for (int64_t i = 0; i < psf.count(); ++i) {
    std::ranges::transform(beads, values.begin(), [&](const Array& bead) { return bead.data<float>()[i]; });
    std::ranges::sort(values);
    psf.data<float>()[i] = std::accumulate(values.begin() + cut, values.end() - cut, 0.0F);
  }
  remove_psf_background(psf);
  normalise_psf(psf);
  return psf;
}

/// `volume` is (z, y, x).
std::vector<Array> centred_beads(const StagePtr& volume, const Shape& radius, const Execution& execution) {
  const StagePtr smooth = gaussian(median(volume, {.radius = 1}), {.sigma = {1.0}, .volume = true});
  const std::vector<BeadPeak> peaks = single_beads(find_peaks(smooth, execution), radius, volume->layout().shape);
  Queue& queue = prepared_queue(*volume, execution);
  std::vector<Array> beads;
  for (const BeadPeak& peak : peaks) {
    Box box = Box::whole(radius);
    for (int axis = 0; axis < 3; ++axis)
      box.set_range(axis, peak.place[axis] - radius[axis], peak.place[axis] + radius[axis] + 1, INT64_MAX);
    const Array picture = queue.to_host(volume->fetch(queue, box));
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (std::all_of(picture.data<float>(), picture.data<float>() + picture.count(), is_finite))
      beads.push_back(centred_bead(picture));
  }
  require(!beads.empty(),
          "no bead stands above the noise with {} voxels of room on each side (z, y, x); give a smaller radius",
          to_text(radius));
  return beads;
}

}  // namespace

void BeadOptions::describe(OptionList& list) {
  list.add("radius", radius,
           "How far the PSF reaches from its middle, in voxels: one number, or one each for z, y and x")
      .length({1, 3})
      .at_least(1)
      .at_most(256);
}

Outcome average_beads(StagePtr input, const BeadOptions& options, const Execution& execution) {
  check_options(options);
  require(!options.radius.empty(), "radius is needed");
  const Job job(execution);
  std::vector<Image> psfs;
  std::vector<int64_t> counts;
  for_each_channel(cast(std::move(input), DType::kF32), [&](StagePtr channel) {
    const StagePtr volume = as_one_volume(channel, "the image of beads");
    const bool is_flat = volume->layout().shape[0] == 1;
    Shape radius = options.radius.size() == 3 ? options.radius : Shape(3, options.radius[0]);
    if (is_flat) radius[0] = 0;
    const std::vector<Array> beads = centred_beads(volume, radius, execution);
    const Array psf = mean_of_middle_half(beads);
    VoxelSize voxel = volume->layout().voxel_size_um;
    if (is_flat) voxel.erase('Z');
    psfs.emplace_back(is_flat ? psf[0] : psf, is_flat ? "YX" : "ZYX", voxel);
    counts.push_back(std::ssize(beads));
    return channel;
  });
  Report report{.notes = {fmt::format("Averaged {} beads", std::accumulate(counts.begin(), counts.end(), int64_t{0}))}};
  report.set("beads", counts);
  return {stage_of(join_psfs(psfs)), [report] { return report; }};
}

}  // namespace voxelmill
