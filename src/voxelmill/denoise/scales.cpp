#include "voxelmill/denoise/scales.hpp"

#include "voxelmill/denoise/averages.hpp"
#include "voxelmill/denoise/stabilise.hpp"

namespace voxelmill {
namespace {

MeasuredRange measured_range(const NoiseModel& noise) {
  const Stabilising::Stabiliser stabiliser = stabiliser_for(noise);
  return {stabiliser.offset, stabiliser.limit};
}

struct ScaleSettings {
  BlockShape shape;
  /// GroupPass::shrinkage of the two passes.
  double threshold, wiener;
  /// The share of a coarser result in the pilot.
  float coarse_share = 0;
};
constexpr ScaleSettings kForPlanes{BlockShape::kSquare, 2.7, 0.7, 0.4F};
constexpr ScaleSettings kForVolumes{BlockShape::kCube, 3.0, 0.8};
// Changes are rare, so few pass the threshold, and those keep their height.
constexpr ScaleSettings kForChanges{BlockShape::kCube, 3.6, 0.2};

/// A denoised stage that a scale draws on: the image halved along `rank` axes, or the means of its `windows`.
struct Support {
  StagePtr stage;
  int rank = 0;
  std::optional<TimeWindows> windows;
};

/// Stabilises the variance, filters twice, and inverts. A coarser result then replaces the lowest frequencies (Facciolo
/// et al. 2017), which also keeps the brightness where there are too few photons to stabilise.
class Scale : public MultiStep {
 public:
  Scale(const StagePtr& input, NoiseModel noise, double strength, ScaleSettings settings, Support support)
      : MultiStep("denoise", support.stage ? std::vector{input, support.stage} : std::vector{input}, input->layout()),
        noise_(std::move(noise)),
        strength_(strength),
        settings_(settings),
        support_(std::move(support)) {}

 private:
  int block_rank() const { return settings_.shape == BlockShape::kCube ? 3 : 2; }

  /// It starts and ends on the samples of an image that is halved twice. Halving and enlarging reach further.
  Box widen(const Box& box) const override {
    const int64_t halo = 2 * reach_of_pass(settings_.shape) + (support_.windows ? 0 : support_.stage ? 12 : 24);
    Box wide = box;
    for (int axis = box.ndim() - block_rank(); axis < box.ndim(); ++axis) {
      wide.set_range(axis, box.start[axis] / 4 * 4 - halo, round_up(box.end(axis), 4) + halo, layout().shape[axis]);
    }
    return wide;
  }

  Box box_of_input(size_t input, const Box& box) const override {
    if (input == 0) return box;
    return support_.windows ? support_.windows->under(box) : halved(box, support_.rank);
  }

  Cost own_cost(const Box& box) const override { return {24 * box.count(), 4e-7 * static_cast<double>(box.count())}; }

  void run_on(Queue& queue, std::span<const Tile> in, const Tile& out) const override {
    const MeasuredRange range = measured_range(noise_);
    if (support_.windows) return filter(queue, in[0].data, support_.windows->spread(queue, in[1], out.box), out);
    if (!support_.stage) {
      filter(queue, in[0].data, in[0].data, out);
      return keep_brightness(queue, in[0].data, out.data);
    }
    const int rank = support_.rank;
    filter(queue, in[0].data, enlarged(queue, in[1].data, out.box.size, rank, Enlarging::kSharp, range), out);
    const Array excess = halved(queue, out.data, rank, range);
    add_scaled(queue, excess, in[1].data, -1, false);
    add_scaled(queue, out.data, enlarged(queue, excess, out.box.size, rank, Enlarging::kSmooth, {}), -1, true);
  }

  /// Smoothing the roots of counts dims them a little. What the result lacks over wide areas is given back.
  void keep_brightness(Queue& queue, const Array& in, const Array& out) const {
    const int rank = block_rank();
    const MeasuredRange range = measured_range(noise_);
    const Array excess = halved(queue, out, rank, range);
    add_scaled(queue, excess, halved(queue, in, rank, range), -1, false);
    const Array smooth = enlarged(queue, halved(queue, excess, rank, {}), excess.shape(), rank, Enlarging::kSmooth, {});
    add_scaled(queue, out, enlarged(queue, smooth, out.shape(), rank, Enlarging::kSmooth, {}), -1, true);
  }

  void filter(Queue& queue, const Array& in, const Array& guess, const Tile& out) const {
    const bool cubic = block_rank() == 3, is_baseline = support_.windows.has_value();
    const int last = in.ndim() - 1;
    const int64_t count = in.count();
    const Stabilising::Stabiliser stabiliser = stabiliser_for(noise_);
    GroupPass pass{.shape = settings_.shape,
                   .origin = {cubic ? out.box.start[last - 2] : 0, out.box.start[last - 1], out.box.start[last]},
                   .variances = cubic ? noise_.cube_spectrum() : noise_.plane_spectrum,
                   .keeps_mean = !is_baseline,
                   .shrinkage = settings_.threshold};
    for (double& variance : pass.variances) variance *= strength_ * strength_;

    const Shape shape{-1, cubic ? in.shape(-3) : 1, in.shape(-2), in.shape(-1)};
    const Array noisy = queue.empty(DType::kF32, in.shape()).reshape(shape), pilot = out.data.reshape(shape);
    FOR_EACH_POINT(queue, Stabilising, stabilise, {count}, in, guess, noisy, stabiliser, is_baseline, count);
    GroupSums sums = filter_groups(queue, noisy, {}, pass);
    FOR_EACH_POINT(queue, Stabilising, make_pilot, {count}, noisy, sums.removed, sums.weights, guess, pilot, stabiliser,
                   support_.rank > 0 ? settings_.coarse_share : 0.0F, count);
    sums = {};
    pass.shrinkage = settings_.wiener;
    sums = filter_groups(queue, noisy, pilot, pass);
    FOR_EACH_POINT(queue, Stabilising, unstabilise, {count}, in, noisy, sums.removed, sums.weights, guess, out.data,
                   stabiliser, is_baseline, count);
  }

  NoiseModel noise_;
  double strength_;
  ScaleSettings settings_;
  Support support_;
};

StagePtr at_scales(const StagePtr& input, const NoiseModel& noise, double strength, const ScaleSettings& settings,
                   int scales, int rank) {
  const Shape& shape = input->layout().shape;
  Support coarser;
  if (scales > 1 && std::min(shape.back(), shape[shape.size() - 2]) >= 32) {
    const StagePtr half = halved(input, rank, measured_range(noise));
    coarser = {at_scales(half, noise.halved(rank == 3), strength, settings, scales - 1, rank), rank};
  }
  return std::make_shared<Scale>(input, noise, strength, settings, coarser);
}

}  // namespace

StagePtr denoise_planes(const StagePtr& input, const NoiseModel& noise, double strength) {
  return at_scales(input, noise, strength, kForPlanes, 3, 2);
}

StagePtr denoise_volumes(const StagePtr& input, const NoiseModel& noise, double strength, double plane_spacing) {
  const Shape& shape = input->layout().shape;
  return at_scales(input, noise, strength, kForVolumes, 2,
                   plane_spacing < 1.5 && shape[shape.size() - 3] >= 16 ? 3 : 2);
}

StagePtr denoise_movies(const StagePtr& input, const NoiseModel& noise, double strength, int time_axis) {
  const TimeWindows windows(time_axis, input->layout().shape[time_axis]);
  const bool of_volumes = time_axis < input->layout().ndim() - 3;
  const StagePtr baseline = at_scales(windows.means(input, measured_range(noise)), noise.averaged(windows.length()),
                                      strength, of_volumes ? kForVolumes : kForPlanes, 1, 0);
  return std::make_shared<Scale>(input, noise, strength, kForChanges, Support{.stage = baseline, .windows = windows});
}

}  // namespace voxelmill
