#include "voxelmill/lightsheet/deconvolve.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/fft/plan.hpp"
#include "voxelmill/lightsheet/camera_offset.hpp"
#include "voxelmill/lightsheet/missing.hpp"
#include "voxelmill/lightsheet/psf.hpp"
#include "voxelmill/lightsheet/richardson_lucy.hpp"
#include "voxelmill/lightsheet/volume_axes.hpp"
#include "voxelmill/resample/channels.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

/// The PSF's axes are the last of its input, which is float32.
class Deconvolve : public Step {
 public:
  Deconvolve(const StagePtr& input, Array psf, Iterations iterations, double background)
      : Step("deconvolve", input, input->layout()),
        psf_(std::move(psf)),
        iterations_(iterations),
        background_(static_cast<float>(background)),
        first_(layout().ndim() - psf_.ndim()) {
    // What a tile's edge disturbs falls tenfold in about three widths of the PSF, nearly whatever the iterations.
    for (const double width : psf_widths(psf_)) {
      const int64_t radius = psf_.shape(static_cast<int>(halo_.size())) / 2;
      halo_.push_back(
          std::clamp<int64_t>(std::llround(12 * width), radius, 2 * radius * std::min(iterations.count, 3)));
    }
  }

 private:
  Box widen(const Box& box) const override {
    Box wide = box;
    for (int axis = first_; axis < box.ndim(); ++axis) {
      const int64_t halo = halo_[axis - first_];
      wide.set_range(axis, box.start[axis] - halo, box.end(axis) + halo, layout().shape[axis]);
    }
    return wide;
  }

  Cost own_cost(const Box& box) const override {
    const Shape size(box.size.begin() + first_, box.size.end());
    const int64_t padded = element_count(padded_shape(size, psf_.shape())), count = box.count() / element_count(size);
    // Tiles are not exact, so they are made to look too dear to be chosen merely to overlap transfers.
    const bool whole = std::equal(size.begin(), size.end(), layout().shape.begin() + first_);
    return {richardson_lucy_bytes(size, psf_.shape(), count) + (iterations_.accelerated ? 12 : 8) * box.count(),
            (whole ? 4e-9 : 6e-9) * iterations_.count * static_cast<double>(padded * count)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    Shape shape(in.box.size.begin() + first_, in.box.size.end());
    shape.insert(shape.begin(), -1);
    const Array data = in.data.reshape(shape), estimate = out.data.reshape(shape);
    const Light light = light_of(queue, data, background_);
    run_in_strips(queue, light, estimate);
    give_back_rest(queue, data, light, estimate, background_);
  }

  /// A GPU takes rows that fit in its shared memory; longer ones are halved, with the overlap of any tile.
  void run_in_strips(Queue& queue, const Light& light, const Array& estimate) const {
    const int64_t width = estimate.shape(-1), halo = halo_.back(), half = width / 2;
    if (queue.on_cpu() || FftTiling::fits(queue, padded_shape({width}, {psf_.shape(-1)}).back() / 2)) {
      return richardson_lucy(queue, light.values, light.mask, estimate, psf_, iterations_);
    }
    require(4 * halo < width, "psf is {} wide, which is too wide for {}; use the cpu device", psf_.shape(-1),
            queue.device().info().id);
    for (const auto& [from, to] : {std::pair<int64_t, int64_t>{0, half}, {half, width}}) {
      const int64_t left = std::max<int64_t>(from - halo, 0);
      const auto strip_of = [&, end = std::min(to + halo, width)](const Array& whole) {
        const Array part = whole.slice(-1, left, end);
        Array copy = queue.empty(DType::kF32, part.shape());
        queue.copy(part, copy);
        return copy;
      };
      const Light strip{strip_of(light.values), light.mask ? strip_of(light.mask) : Array()};
      const Array result = queue.empty(DType::kF32, strip.values.shape());
      run_in_strips(queue, strip, result);
      queue.copy(result.slice(-1, from - left, to - left), estimate.slice(-1, from, to));
    }
  }

  Array psf_;
  Iterations iterations_;
  float background_;
  int first_;  // The first axis of the PSF.
  Shape halo_;
};

/// Nothing for "auto".
std::optional<double> given_background(const std::string& text, int64_t channel, int64_t channels) {
  if (text == "auto") return std::nullopt;
  const auto parts = split(text, ",");
  const bool fits = parts.size() == 1 || std::ssize(parts) == channels;
  const std::optional<double> level = fits ? parse_number(parts[parts.size() == 1 ? 0 : channel]) : std::nullopt;
  require(level && *level >= 0 && *level < 1e30,
          "background is '{}'; it must be auto, a number of at least 0, or one for each of the {} channels", text,
          channels);
  return level;
}

Array psf_of_channel(const Layout& image, const DeconvolveOptions& options, int64_t channel) {
  const bool is_computed = options.model.microscope != Microscope::kNone;
  require(is_computed != static_cast<bool>(options.psf.data), "give either psf, or microscope to compute one");
  if (is_computed) return model_psf(image, options.model, channel).data;
  const int64_t own = channel_count(options.psf.layout());
  require(own <= 1 || own == channel_count(image), "psf has {} channels and the image {}; it must have one, or as many",
          own, channel_count(image));
  const PsfSteps steps{options.psf_remove_background.value_or(false), options.psf_center.value_or(false),
                       options.psf_resample.value_or(false)};
  return prepare_psf(options.psf, image.voxel_size_um, steps, channel);
}

}  // namespace

void DeconvolveOptions::describe(OptionList& list) {
  list.add("psf", psf, "The point spread function: an image for 2D, a volume for 3D; one, or one for each channel")
      .positional();
  list.add("iterations", iterations, "More give finer detail and more noise").at_least(1).at_most(100000);
  list.add("accelerate", accelerate,
           "Take longer steps: 10 iterations then do the work of about 30, and 15 of about 100");
  list.add("background", background,
           "The camera's offset, which is left out of the iterations: auto, a number, or one for each channel");
  list.add("psf_remove_background", psf_remove_background,
           "Take the background, noise and hot pixels out of the PSF; by default only for a file");
  list.add("psf_center", psf_center, "Move the PSF's peak to its middle; by default only for a file");
  list.add("psf_resample", psf_resample,
           "Resample the PSF to the image's voxel size, where both are known; by default only for a file");
  model.describe(list);
}

Outcome deconvolve_and_report(StagePtr input, const DeconvolveOptions& options, const Execution& execution) {
  check_options(options);
  const Layout layout = input->layout();
  require(!is_complex(layout.dtype), "deconvolve takes real images, not {}", name_of(layout.dtype));
  const int64_t channels = channel_count(layout);
  const bool has_one_psf = options.psf.data && channel_count(options.psf.layout()) <= 1;
  std::vector<Array> psfs{psf_of_channel(layout, options, 0)};
  while (std::ssize(psfs) < channels)
    psfs.push_back(has_one_psf ? psfs[0] : psf_of_channel(layout, options, std::ssize(psfs)));
  const bool is_volume = psfs[0].ndim() == 3;
  const std::vector<int> axes =
      is_volume ? volume_axes(layout, "deconvolve with a psf of three axes") : spatial_axes(layout, 2, "deconvolve");
  Shape size;
  for (const int axis : axes) size.push_back(layout.shape[axis]);

  // A scan's flats and darks come after its views, and take their background.
  std::vector<double> backgrounds;
  int64_t built = 0;
  const auto build_channel = [&](const StagePtr& ordered) {
    const int64_t channel = built++ % channels;
    if (std::ssize(backgrounds) <= channel) {
      const std::optional<double> given = given_background(options.background, channel, channels);
      backgrounds.push_back(given ? *given : find_camera_offset(*ordered, execution));
    }
    return std::make_shared<Deconvolve>(ordered, fit_psf_to(psfs[channel], size),
                                        Iterations{options.iterations, options.accelerate}, backgrounds[channel]);
  };
  const auto build = [&](StagePtr frames) {
    return for_each_channel(cast(gaps_as_nan(std::move(frames)), DType::kF32),
                            [&](StagePtr channel) { return with_axes_last(std::move(channel), axes, build_channel); });
  };
  StagePtr result = layout.bytes() == 0               ? cast(std::move(input), DType::kF32)
                    : !is_volume && layout.ndim() > 2 ? with_references(std::move(input), build)
                                                      : build(std::move(input));
  Metadata metadata = result->layout();
  if (layout.invalid_value) metadata.invalid_value = NAN;
  Report report;
  report.set("background", backgrounds);
  if (std::ranges::any_of(backgrounds, [](double level) { return level > 0; })) {
    report.notes.push_back(
        fmt::format("A background of {:.4g} was left out of the iterations", fmt::join(backgrounds, ", ")));
  }
  return {relabel(result, metadata), [report] { return report; }, true};
}

StagePtr deconvolve(StagePtr input, const DeconvolveOptions& options, const Execution& execution) {
  return deconvolve_and_report(std::move(input), options, execution).stage;
}

Image deconvolve(const Image& image, const DeconvolveOptions& options, const Execution& execution) {
  return evaluate(deconvolve(stage_of(image), options, execution), execution);
}

}  // namespace voxelmill
