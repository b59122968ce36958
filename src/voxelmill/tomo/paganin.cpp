#include "voxelmill/tomo/paganin.hpp"

#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/pointwise.hpp"

namespace voxelmill {
namespace {

using std::numbers::pi;

struct Framing : Pointwise {
  static constexpr const char* kFile = "tomo/paganin";
#include "voxelmill/tomo/paganin.kernel"
};

constexpr double kKevMicrometres = 1.239841984e-3;  // h c

class Paganin : public Step {
 public:
  /// The filter is 1 / (1 + y_term · fy² + x_term · fx²), with f in cycles a pixel.
  Paganin(const StagePtr& floats, double y_term, double x_term)
      : Step("paganin", floats, floats->layout()), y_term_(y_term), x_term_(x_term) {
    // The kernel falls by e over √term / 2π pixels.
    const auto padded = [](int64_t length, double term) {
      const double margin = length == 1 ? 0 : std::min(10 * std::sqrt(term) / (2 * pi) + 8, 2048.0);
      return static_cast<int>(good_fft_size(length + 2 * static_cast<int64_t>(margin)));
    };
    const int64_t height = layout().shape.end()[-2], width = layout().shape.back();
    size_ = {static_cast<int>(height), static_cast<int>(width), padded(height, y_term), padded(width, x_term)};
  }

 private:
  void set_up(Queue& queue, const Execution&) override {
    const int height = size_.padded_height, width = size_.padded_width;
    std::vector<float> gains;
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x <= width / 2; ++x) {
        const double fy = static_cast<double>(std::min(y, height - y)) / height, fx = static_cast<double>(x) / width;
        gains.push_back(static_cast<float>(1 / (1 + y_term_ * fy * fy + x_term_ * fx * fx)));
      }
    }
    response_ = queue.upload(gains).reshape({height, -1});
  }

  Box widen(const Box& box) const override {
    Box wide = box;
    for (const int axis : {box.ndim() - 2, box.ndim() - 1}) wide.set_range(axis, 0, INT64_MAX, layout().shape[axis]);
    return wide;
  }

  Cost own_cost(const Box& box) const override {
    const int64_t values = box.count() / size_.height / size_.width * size_.padded_height * (size_.padded_width + 2);
    return {8 * values, 8e-9 * static_cast<double>(values)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const int64_t frames = in.box.count() / size_.height / size_.width;
    const Array padded = queue.empty(DType::kF32, {frames, size_.padded_height, size_.padded_width});
    FOR_EACH_POINT(queue, Framing, pad_with_edges, {size_.padded_width, size_.padded_height, frames}, in.data, padded,
                   size_);
    fft_filter(queue, padded, padded, response_);
    FOR_EACH_POINT(queue, Framing, crop_and_log, {size_.width, size_.height, frames}, padded, out.data, size_);
  }

  double y_term_, x_term_;
  Framing::Padded size_{};
  Array response_;
};

}  // namespace

void PaganinOptions::describe(OptionList& list) {
  list.add("delta_beta", delta_beta, "The material's ratio of refraction to absorption").required().above(0);
  list.add("energy_kev", energy_kev, "The beam's energy").required().above(0);
  list.add("distance_mm", distance_mm, "From the sample to the detector").required().above(0);
  list.add("pixel_size_um", pixel_size_um, "The detector's pixel; the image's own if not given").above(0);
}

StagePtr paganin(StagePtr transmission, const PaganinOptions& options) {
  check_options(options);
  const Layout layout = transmission->layout();
  require(layout.ndim() >= 2 && layout.bytes() > 0 && !layout.has_color() && layout.shape.back() < (1 << 21) &&
              layout.shape.end()[-2] < (1 << 21),
          "paganin takes frames (..., y, x) without colour; this is {} with axes {}", to_text(layout.shape),
          layout.axes);
  const auto term = [&](char axis) {
    const VoxelSize& known = layout.voxel_size_um;
    const auto own = known.find(known.contains(axis) ? axis : layout.axes.back());
    require(options.pixel_size_um || own != known.end(), "pixel_size_um is missing, and the image does not have one");
    const double pixel_um = options.pixel_size_um ? *options.pixel_size_um : own->second;
    return pi * kKevMicrometres / options.energy_kev.value_or(1) * 1e3 * options.distance_mm.value_or(0) *
           options.delta_beta.value_or(0) / (pixel_um * pixel_um);
  };
  return std::make_shared<Paganin>(cast(std::move(transmission), DType::kF32), term(layout.axes.end()[-2]),
                                   term(layout.axes.back()));
}

Image paganin(const Image& transmission, const PaganinOptions& options, const Execution& execution) {
  return evaluate(paganin(stage_of(transmission), options), execution);
}

}  // namespace voxelmill
