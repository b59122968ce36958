#include "voxelmill/tomo/iterative/tv.hpp"

#include <algorithm>

#include "voxelmill/core/options.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/iterative/algebra.hpp"
#include "voxelmill/tomo/iterative/solver.hpp"

namespace voxelmill {
namespace {

using tomo::Projector;

struct Variation : Pointwise {
  static constexpr const char* kFile = "tomo/iterative/tv";
#include "voxelmill/tomo/iterative/tv.kernel"
};

/// The flux carries over from one iteration to the next, so a few steps keep up with it.
constexpr int kDualSteps = 4;

class Denoiser {
 public:
  Denoiser(const Projector& projector, const Array& data, double weight, std::pair<float, float> bounds)
      : queue_(projector.queue()), weight_(weight), bounds_(std::move(bounds)) {
    const Shape& size = projector.image_shape();
    shape_ = {element_count(size), static_cast<int>(size[1]), static_cast<int>(size[2]), static_cast<int>(size[3]),
              projector.is_cone() ? 1 : 0};
    extent_ = {size[2] * size[3], size[1], size[0]};
    const Array lengths = projector.new_sinogram();
    projector.project(filled(projector, projector.new_image(), 1), projector.all(), lengths);
    unit_squares_ = dot(projector, lengths, lengths);
    data_squares_ = dot(projector, data, data);
    flux_ = queue_.zeros(DType::kF32, {2 + shape_.is_cone, shape_.count});
  }

  void denoise(const Array& noisy, const Array& image) const {
    for (int step = 0;; ++step) {
      FOR_EACH_POINT(queue_, Variation, tv_primal, extent_, noisy, flux_, image, shape_, bounds_.first, bounds_.second);
      if (step == kDualSteps) return;
      FOR_EACH_POINT(queue_, Variation, tv_dual, extent_, image, flux_, shape_, weight_, data_squares_, unit_squares_);
    }
  }

 private:
  Queue& queue_;
  double weight_;
  std::pair<float, float> bounds_;
  Variation::TvShape shape_{};
  PointExtent extent_;
  Array flux_, data_squares_, unit_squares_;
};

/// The largest of Aᵀ 1, which bounds the curvature of the misfit.
float heaviest_pixel(const Projector& projector) {
  const Array weights = projector.new_image();
  projector.backproject(filled(projector, projector.new_sinogram(), 1), projector.all(), weights);
  const std::vector<float> first_pack = projector.queue().download<float>(weights[0]);
  return *std::max_element(first_pack.begin(), first_pack.end());
}

void minimise(const TvOptions& options, const Projector& projector, const Array& data, const Array& result,
              tomo::Monitor& monitor) {
  const Denoiser denoiser(projector, data, options.weight, options.bounds.range());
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
  if (!image.overlaps(result)) projector.queue().copy(image, result);
}

}  // namespace

void TvOptions::describe(OptionList& list) {
  grid.describe(list);
  list.add("iterations", iterations, "Passes through all views").at_least(0);
  list.add("weight", weight, "The strength of the smoothing, relative to the mean attenuation").at_least(0).at_most(10);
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
