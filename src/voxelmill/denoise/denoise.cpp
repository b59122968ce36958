#include "voxelmill/denoise/denoise.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/denoise/averages.hpp"
#include "voxelmill/denoise/lone_pixels.hpp"
#include "voxelmill/denoise/noise_fit.hpp"
#include "voxelmill/denoise/scales.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/channels.hpp"
#include "voxelmill/resample/sample_windows.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/gaps.hpp"

namespace voxelmill {
namespace {

constexpr size_t kSpectrumLength = 64 + 4;
/// Planes that lie more pixels apart than this have too little in common.
constexpr double kWidestPlaneSpacing = 8;

/// The axes along which a channel is denoised.
struct DenoiseAxes {
  std::vector<int> positions;
  bool in_time = false, in_depth = false;
  double plane_spacing = 1;

  explicit DenoiseAxes(const Layout& layout) : positions(spatial_axes(layout, 2, "denoise")) {
    const auto length = [&](char letter) {
      const int axis = layout.axis(letter);
      return axis < 0 || std::ranges::count(positions, axis) > 0 ? 1 : layout.shape[axis];
    };
    const VoxelSize& voxel = layout.voxel_size_um;
    if (voxel.contains('Z') && voxel.contains('X')) plane_spacing = voxel.at('Z') / voxel.at('X');
    in_depth = length('Z') >= 4 && plane_spacing <= kWidestPlaneSpacing;
    in_time = length('T') >= 8;
    if (in_depth) positions.insert(positions.begin(), layout.axis('Z'));
    if (in_time) positions.insert(positions.begin(), layout.axis('T'));
  }

  NoiseDepth noise_depth() const {
    return in_depth ? NoiseDepth::kSpace : in_time ? NoiseDepth::kTime : NoiseDepth::kNone;
  }
  std::string letters() const { return std::string(in_time ? "T" : "") + (in_depth ? "ZYX" : "YX"); }
};

NoiseModel given_noise(const DenoiseOptions& options, size_t channel, size_t channels) {
  const auto entry = [&](const char* name, const std::vector<double>& list, size_t length) {
    require(list.empty() || list.size() == length || list.size() == length * channels,
            "{} has {} values; it must have {}, or that many for each of {} channels", name, list.size(), length,
            channels);
    const auto first = list.begin() + static_cast<int64_t>(list.size() > length ? channel * length : 0);
    return list.empty() ? std::vector<double>(length, length == 1 ? 0 : 1)
                        : std::vector<double>(first, first + static_cast<int64_t>(length));
  };
  const std::vector<double> spectrum = entry("spectrum", options.spectrum, kSpectrumLength);
  return {entry("gain", options.gain, 1)[0],
          entry("offset", options.offset, 1)[0],
          entry("read_noise", options.read_noise, 1)[0],
          {spectrum.begin(), spectrum.begin() + 64},
          {spectrum.begin() + 64, spectrum.end()}};
}

StagePtr without_noise(const StagePtr& channel, const NoiseModel& noise, const DenoiseAxes& axes, double strength) {
  if (noise.is_silent()) return channel;
  const int time_axis = channel->layout().ndim() - static_cast<int>(axes.positions.size());
  if (axes.in_time) return denoise_movies(channel, noise, strength, time_axis);
  return axes.in_depth ? denoise_volumes(channel, noise, strength, axes.plane_spacing)
                       : denoise_planes(channel, noise, strength);
}

class RemovedNoise : public MultiStep {
 public:
  RemovedNoise(const StagePtr& noisy, const StagePtr& clean) : MultiStep("denoise", {noisy, clean}, noisy->layout()) {}

 private:
  Box box_of_input(size_t, const Box& box) const override { return box; }
  Cost own_cost(const Box&) const override { return {}; }
  void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const override {
    queue.copy(in[0].data, out.data);
    add_scaled(queue, out.data, in[1].data, -1, false);
  }
};

Chart noise_chart(const std::string& subject, const NoiseModel& noise) {
  std::vector<double> modelled = noise.measured_means;
  for (double& value : modelled) value = noise.gain * (value - noise.offset) + noise.read_noise * noise.read_noise;
  return {subject + ": the variance of its noise",
          "brightness",
          {{"measured in flat areas", noise.measured_variances}, {"the model", modelled}},
          {},
          noise.measured_means};
}

Report noise_report(const std::vector<NoiseModel>& models, const DenoiseAxes& axes) {
  Report report;
  std::vector<double> gains, offsets, read_noises;
  std::vector<std::vector<double>> spectra;
  for (const NoiseModel& noise : models) {
    const std::string subject = models.size() > 1 ? fmt::format("Channel {}", gains.size()) : "The image";
    report.notes.push_back(noise.is_silent()
                               ? subject + " shows no noise, and is left as it is"
                               : fmt::format("{} has {} noise of gain {:.3g}, offset {:.4g} and read noise {:.3g}",
                                             subject, noise.is_white() ? "white" : "correlated", noise.gain,
                                             noise.offset, noise.read_noise));
    if (!noise.measured_means.empty()) report.charts.push_back(noise_chart(subject, noise));
    gains.push_back(noise.gain), offsets.push_back(noise.offset), read_noises.push_back(noise.read_noise);
    spectra.push_back(noise.plane_spectrum);
    spectra.back().insert(spectra.back().end(), noise.depth_spectrum.begin(), noise.depth_spectrum.end());
  }
  report.notes.push_back("Denoised across " + axes.letters());
  report.values = {{"gain", gains},
                   {"offset", offsets},
                   {"read_noise", read_noises},
                   {"spectrum", spectra},
                   {"across", axes.letters()}};
  return report;
}

}  // namespace

void DenoiseOptions::describe(OptionList& list) {
  list.add("strength", strength, "Multiplies the noise that is assumed: less keeps more detail and more noise")
      .above(0)
      .at_most(4);
  list.add("removed", removed, "Give what was removed, in place of what is left");
  list.add("gain", gain,
           "Counts a photon, for all channels or for each; the noise is measured if neither this nor read_noise is "
           "given")
      .at_least(0);
  list.add("offset", offset, "With gain: the value without light");
  list.add("read_noise", read_noise, "The standard deviation without light").at_least(0);
  list.add("spectrum", spectrum, "With gain or read_noise: the spectrum as the report gives it; white if not given")
      .above(0);
}

Outcome denoise(StagePtr input, const DenoiseOptions& options, const Execution& execution) {
  check_options(options);
  const Layout layout = input->layout();
  require(!is_complex(layout.dtype), "denoise takes real images, not {}", name_of(layout.dtype));
  const bool is_given = !options.gain.empty() || !options.read_noise.empty();
  require(is_given || (options.offset.empty() && options.spectrum.empty()),
          "offset and spectrum describe the noise together with gain or read_noise; give those too, or none");
  const DenoiseAxes axes(layout);
  const int64_t height = layout.shape[axes.positions.end()[-2]], width = layout.shape[axes.positions.back()];
  require(std::min(height, width) >= 8 && std::max(height, width) < 1 << 30,
          "denoise needs frames of at least 8x8 pixels to tell noise from detail, not {}x{}", height, width);

  const auto channels = static_cast<size_t>(channel_count(layout));
  const auto models = std::make_shared<std::vector<NoiseModel>>();
  const auto build = [&](const StagePtr& channel) -> StagePtr {
    const std::vector<Array> windows = sample_windows(*channel, axes.in_time || axes.in_depth ? 4 : 1, execution);
    const NoiseModel& noise = models->emplace_back(is_given ? given_noise(options, models->size(), channels)
                                                            : fit_noise(noise_blocks(windows), axes.noise_depth()));
    const auto filter = [&](const StagePtr& noisy) { return without_noise(noisy, noise, axes, options.strength); };
    const StagePtr clean = !noise.is_silent() && has_lone_pixels(windows, noise)
                               ? sparing_lone_pixels(channel, noise, filter)
                               : filter(channel);
    return options.removed ? std::make_shared<RemovedNoise>(channel, clean) : clean;
  };
  StagePtr result = cast(gaps_as_nan(std::move(input)), DType::kF32);
  if (layout.bytes() > 0) {
    result = for_each_channel(
        result, [&](StagePtr channel) { return with_axes_last(std::move(channel), axes.positions, build); });
  }
  // Flats and darks are averaged before they are used, so they stay fit for denoised views.
  Metadata metadata = layout;
  if (metadata.invalid_value) metadata.invalid_value = NAN;
  if (metadata.scan && options.removed) metadata.scan.reset();
  return {relabel(result, metadata), [models, axes] { return noise_report(*models, axes); }, true};
}

Image denoise(const Image& image, const DenoiseOptions& options, const Execution& execution) {
  return evaluate(denoise(stage_of(image), options, execution).stage, execution);
}

}  // namespace voxelmill
