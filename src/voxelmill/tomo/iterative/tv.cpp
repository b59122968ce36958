#include "voxelmill/tomo/iterative/tv.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/options.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/iterative/algebra.hpp"
#include "voxelmill/tomo/iterative/noise_level.hpp"
#include "voxelmill/tomo/iterative/solver.hpp"

namespace voxelmill {
namespace {

using tomo::Operand;
using tomo::Operator;

struct Variation : Pointwise {
  static constexpr const char* kFile = "tomo/iterative/tv";
#include "voxelmill/tomo/iterative/tv.kernel"
};

/// The flux carries over from one iteration to the next, so a few steps keep up with it.
constexpr int kDualSteps = 4;

/// Fitted to the best weights for foams and ellipses of 64 to 256 pixels, 20 to 180 views and 100 photons upwards. The
/// least weight answers to the errors of the model itself.
double weight_for(double relative_noise, int views, int bins) {
  constexpr double kLeastWeight = 0.003;
  const double breadth = std::sqrt(std::min(bins, 512));
  return std::min(std::hypot(kLeastWeight, 0.07 * relative_noise * breadth * std::pow(views, -0.35)), 1.0);
}

/// For each problem, the square of weight · m: the most that the flux may grow to.
Array flux_limits(const Operator& projector, const Array& data, std::optional<double> weight, tomo::Monitor& monitor) {
  Queue& queue = projector.queue();
  const Array lengths = projector.new_sinogram();
  projector.project(filled(projector, projector.new_image(), 1), projector.all(), lengths);
  const std::vector<float> unit_squares = queue.download<float>(dot(projector, lengths, lengths));
  const std::vector<float> data_squares = queue.download<float>(dot(projector, data, data));
  std::vector<double> weights(data_squares.size(), weight.value_or(0));
  if (!weight) {
    weights = tomo::relative_noise(projector, data);
    for (double& level : weights) level = weight_for(level, projector.all().count, projector.bins());
    monitor.note_weights(weights);
  }
  std::vector<float> limits;
  for (size_t i = 0; i < weights.size(); ++i)
    limits.push_back(
        unit_squares[i] > 0 ? static_cast<float>(weights[i] * weights[i] * data_squares[i] / unit_squares[i]) : 0);
  return queue.upload(limits);
}

class Denoiser {
 public:
  Denoiser(const Operator& projector, Array limits, std::pair<float, float> bounds)
      : projector_(projector),
        limits_(std::move(limits)),
        bounds_(std::move(bounds)),
        flux_(filled(projector, projector.new_image(projector.crosses_slices() ? 3 : 2), 0)) {}

  void denoise(const Array& noisy, const Array& image) const {
    projector_.for_each_part({{noisy}, {flux_, Operand::kChanged}, {image, Operand::kWritten}}, kDualSteps + 1,
                             [&](const std::vector<Array>& parts) { take_steps(parts[0], parts[1], parts[2]); });
  }

 private:
  void take_steps(const Array& noisy, const Array& flux, const Array& image) const {
    Queue& queue = projector_.queue();
    const Shape& size = image.shape();
    const Variation::TvShape shape{image.count(), static_cast<int>(size[1]), static_cast<int>(size[2]),
                                   static_cast<int>(size[3]), projector_.crosses_slices() ? 1 : 0};
    const PointExtent extent{size[2] * size[3], size[1], size[0]};
    for (int step = 0;; ++step) {
      FOR_EACH_POINT(queue, Variation, tv_primal, extent, noisy, flux, image, shape, bounds_.first, bounds_.second);
      if (step == kDualSteps) return;
      FOR_EACH_POINT(queue, Variation, tv_dual, extent, image, flux, shape, limits_);
    }
  }

  const Operator& projector_;
  Array limits_;
  std::pair<float, float> bounds_;
  Array flux_;
};

/// The largest of Aᵀ 1, which bounds the curvature of the misfit.
float heaviest_pixel(const Operator& projector) {
  const Array weights = projector.new_image();
  projector.backproject(filled(projector, projector.new_sinogram(), 1), projector.all(), weights);
  float heaviest = 0;
  projector.for_each_part({{weights}}, 0, [&](const std::vector<Array>& parts) {
    heaviest = std::max(heaviest, std::ranges::max(projector.queue().download<float>(parts[0][0])));
  });
  return heaviest;
}

void minimise(const TvOptions& options, const Operator& projector, const Array& data, const Array& result,
              tomo::Monitor& monitor) {
  const Denoiser denoiser(projector, flux_limits(projector, data, options.weight, monitor), options.bounds.range());
  const float heaviest = heaviest_pixel(projector);
  const tomo::PixelRule descent{
      .gain = heaviest > 0 ? 1 / heaviest : 0, .lower = -tomo::kUnbounded, .upper = tomo::kUnbounded, .adds = 1};
  // The correction is linear in the image, so it is carried ahead with it, and each iteration projects only once.
  Array image = result, earlier_image = filled(projector, projector.new_image(), 0);
  Array correction = projector.new_sinogram(), earlier_correction = filled(projector, projector.new_sinogram(), 0);
  const Array ahead = projector.new_image(), misfit = monitor.is_watched() ? projector.new_sinogram() : Array();
  projector.project(image, projector.all(), correction, {.data = data, .per_length = true});
  for (int iteration = 0; iteration < options.iterations; ++iteration) {
    const double momentum = iteration / (iteration + 3.0);
    combine(projector, ahead, {image, 1 + momentum}, {earlier_image, -momentum});
    combine(projector, earlier_correction, {correction, 1 + momentum}, {earlier_correction, -momentum});
    projector.backproject(earlier_correction, projector.all(), ahead, descent);
    std::swap(image, earlier_image);
    std::swap(correction, earlier_correction);
    denoiser.denoise(ahead, image);
    projector.project(image, projector.all(), correction, {data, true, misfit});
    if (monitor.ends_after(misfit)) break;
  }
  if (!image.overlaps(result)) assign(projector, result, image);
}

}  // namespace

void TvOptions::describe(OptionList& list) {
  grid.describe(list);
  list.add("iterations", iterations, "Passes through all views").at_least(0);
  list.add("weight", weight,
           "The strength of the smoothing, relative to the mean attenuation; from the noise if not given")
      .at_least(0)
      .at_most(10);
  bounds.describe(list);
  iteration.describe(list);
}

StagePtr tv(const StagePtr& sinogram, const Geometry& geometry, const TvOptions& options) {
  check_options(options);
  options.bounds.range();
  const auto scan_grid = tomo::ScanGrid::of_sinogram(sinogram->layout(), geometry, options.grid);
  return solve(sinogram, scan_grid, options.grid.mask, options.iteration,
               {.name = "tv",
                .order = scan_grid.all_views(),
                .iterations = options.iterations,
                .images = 5,
                .sinograms = 3,
                .solve = std::bind_front(minimise, options)});
}

Image tv(const Image& sinogram, const Geometry& geometry, const TvOptions& options, const Execution& execution) {
  return evaluate(tv(stage_of(sinogram), geometry, options), execution);
}

}  // namespace voxelmill
