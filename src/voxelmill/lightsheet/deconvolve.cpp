#include "voxelmill/lightsheet/deconvolve.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/fft/plan.hpp"
#include "voxelmill/lightsheet/psf.hpp"
#include "voxelmill/lightsheet/richardson_lucy.hpp"
#include "voxelmill/lightsheet/volume_axes.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

/// The PSF's axes are the last of its input, which is float32.
class Deconvolve : public Step {
 public:
  Deconvolve(const StagePtr& input, Array psf, int iterations)
      : Step("deconvolve", input, input->layout()),
        psf_(std::move(psf)),
        iterations_(iterations),
        first_(layout().ndim() - psf_.ndim()) {
    // What a tile's edge disturbs falls tenfold in about three widths of the PSF, nearly whatever the iterations.
    for (const double width : psf_widths(psf_)) {
      const int64_t radius = psf_.shape(static_cast<int>(halo_.size())) / 2;
      halo_.push_back(std::clamp<int64_t>(std::llround(12 * width), radius, 2 * radius * std::min(iterations, 3)));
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
    return {richardson_lucy_bytes(size, psf_.shape(), count),
            (whole ? 4e-9 : 6e-9) * iterations_ * static_cast<double>(padded * count)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    Shape shape(in.box.size.begin() + first_, in.box.size.end());
    shape.insert(shape.begin(), -1);
    run_in_strips(queue, in.data.reshape(shape), out.data.reshape(shape));
  }

  /// A GPU takes rows that fit in its shared memory; longer ones are halved, with the overlap of any tile.
  void run_in_strips(Queue& queue, const Array& data, const Array& estimate) const {
    const int64_t width = data.shape(-1), halo = halo_.back(), half = width / 2;
    if (queue.on_cpu() || FftTiling::fits(queue, padded_shape({width}, {psf_.shape(-1)}).back() / 2)) {
      return richardson_lucy(queue, data, estimate, psf_, iterations_);
    }
    require(4 * halo < width, "psf is {} wide, which is too wide for {}; use the cpu device", psf_.shape(-1),
            queue.device().info().id);
    for (const auto& [from, to] : {std::pair<int64_t, int64_t>{0, half}, {half, width}}) {
      const int64_t left = std::max<int64_t>(from - halo, 0);
      const Array strip = queue.resident(data.slice(-1, left, std::min(to + halo, width)));
      const Array result = queue.empty(DType::kF32, strip.shape());
      run_in_strips(queue, strip, result);
      queue.copy(result.slice(-1, from - left, to - left), estimate.slice(-1, from, to));
    }
  }

  Array psf_;
  int iterations_;
  int first_;  // The first axis of the PSF.
  Shape halo_;
};

}  // namespace

void DeconvolveOptions::describe(OptionList& list) {
  list.add("psf", psf, "The point spread function: an image for 2D, a volume for 3D").required();
  list.add("iterations", iterations, "More give finer detail and more noise").at_least(1).at_most(100000);
  list.add("psf_remove_background", psf_remove_background,
           "Subtract the PSF's background and zero its noise; by default only for a file");
  list.add("psf_center", psf_center, "Move the PSF's peak to its middle; by default only for a file");
  list.add("psf_resample", psf_resample,
           "Resample the PSF to the image's voxel size, where both are known; by default only for a file");
}

StagePtr deconvolve(StagePtr input, const DeconvolveOptions& options) {
  require(!options.psf.data || options.psf.data.count() > 0, "psf is empty: its shape is {}",
          to_text(options.psf.data.shape()));
  check_options(options);
  const Layout layout = input->layout();
  require(!is_complex(layout.dtype), "deconvolve takes real images, not {}", name_of(layout.dtype));
  const Array psf = prepare_psf(options.psf, layout.voxel_size_um,
                                {options.psf_remove_background.value_or(false), options.psf_center.value_or(false),
                                 options.psf_resample.value_or(false)});
  const std::vector<int> axes = psf.ndim() == 3 ? volume_axes(layout, "deconvolve with a psf of three axes")
                                                : spatial_axes(layout, 2, "deconvolve");
  Shape size;
  for (const int axis : axes) size.push_back(layout.shape[axis]);
  require(std::equal(size.begin(), size.end(), psf.shape().begin(), std::greater_equal<>()),
          "psf is {} at the image's voxel size, which is larger than the image, of {}; crop it", to_text(psf.shape()),
          to_text(size));
  const auto build = [&](StagePtr frames) {
    return with_axes_last(std::move(frames), axes, [&](StagePtr ordered) {
      return std::make_shared<Deconvolve>(cast(std::move(ordered), DType::kF32), psf, options.iterations);
    });
  };
  return psf.ndim() == 2 && layout.ndim() > 2 ? with_references(std::move(input), build) : build(std::move(input));
}

Image deconvolve(const Image& image, const DeconvolveOptions& options, const Execution& execution) {
  return evaluate(deconvolve(stage_of(image), options), execution);
}

}  // namespace voxelmill
