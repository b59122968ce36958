#include "voxelmill/tomo/correct/paganin.hpp"

#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

using std::numbers::pi;

struct Framing : Pointwise {
  static constexpr const char* kFile = "tomo/correct/paganin";
#include "voxelmill/tomo/correct/paganin.kernel"
};

constexpr double kKevMicrometres = 1.239841984e-3;  // h c

/// How far the kernel of 1 / (1 + term · f²) reaches. It falls by e over √term / 2π pixels.
int64_t margin_of(double term, int64_t length) {
  return length == 1 ? 0 : static_cast<int64_t>(std::min(10 * std::sqrt(term) / (2 * pi) + 8, 2048.0));
}

Layout of_attenuation(Layout layout) {
  if (layout.scan) layout.scan->holds = "attenuation";
  return layout;
}

/// Frames are filtered in fixed bands of rows, so that a slab of a scan needs few other rows, and rounds as the whole.
class Paganin : public Step {
 public:
  /// The filter is 1 / (1 + y_term · fy² + x_term · fx²), with f in cycles a pixel.
  Paganin(const StagePtr& floats, double y_term, double x_term)
      : Step("paganin", floats, of_attenuation(floats->layout())),
        y_term_(y_term),
        x_term_(x_term),
        y_axis_(layout().ndim() - 2),
        height_(layout().shape[y_axis_]),
        width_(layout().shape.back()),
        margin_(margin_of(y_term, height_)),
        band_(ceil_div(height_, ceil_div(height_, std::max<int64_t>(4 * margin_, 64)))),
        padded_height_(good_fft_size(band_ + 2 * margin_)),
        padded_width_(good_fft_size(width_ + 2 * margin_of(x_term, width_))) {}

  Shape chunk() const override {
    Shape band(y_axis_, 1);
    band.insert(band.end(), {band_, width_});
    return band;
  }

 private:
  void set_up(Queue& queue, const Execution&) override {
    std::vector<float> gains;
    for (int64_t y = 0; y < padded_height_; ++y) {
      const double fy = static_cast<double>(std::min(y, padded_height_ - y)) / static_cast<double>(padded_height_);
      for (int64_t x = 0; x <= padded_width_ / 2; ++x) {
        const double fx = static_cast<double>(x) / static_cast<double>(padded_width_);
        gains.push_back(static_cast<float>(1 / (1 + y_term_ * fy * fy + x_term_ * fx * fx)));
      }
    }
    response_ = queue.upload(gains).reshape({padded_height_, -1});
  }

  Box widen(const Box& box) const override {
    Box wide = box;
    wide.set_range(y_axis_, box.start[y_axis_] / band_ * band_, round_up(box.end(y_axis_), band_), height_);
    wide.set_range(y_axis_ + 1, 0, width_, width_);
    return wide;
  }

  Box input_box(const Box& box) const override {
    Box needed = box;
    needed.set_range(y_axis_, box.start[y_axis_] - margin_, box.end(y_axis_) + margin_, height_);
    return needed;
  }

  int64_t frames_in(const Box& box) const { return box.count() / box.size[y_axis_] / width_; }

  Cost own_cost(const Box& box) const override {
    const int64_t values = frames_in(box) * padded_height_ * (padded_width_ + 2);
    return {8 * values, 8e-9 * static_cast<double>(values * ceil_div(box.size[y_axis_], band_))};
  }

  Framing::Padded band_of(const Box& box, int64_t top, int64_t rows) const {
    const auto narrow = [](int64_t value) { return static_cast<int>(value); };
    return {narrow(box.size[y_axis_]),
            narrow(width_),
            narrow(top - box.start[y_axis_]),
            narrow(rows),
            narrow(margin_),
            narrow(padded_height_),
            narrow(padded_width_)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const int64_t frames = frames_in(out.box);
    const Array padded = queue.empty(DType::kF32, {frames, padded_height_, padded_width_});
    for (int64_t top = out.box.start[y_axis_]; top < out.box.end(y_axis_); top += band_) {
      const int64_t rows = std::min(band_, height_ - top);
      FOR_EACH_POINT(queue, Framing, pad_with_edges, {padded_width_, padded_height_, frames}, in.data, padded,
                     band_of(in.box, top, rows));
      fft_filter(queue, padded, padded, response_);
      FOR_EACH_POINT(queue, Framing, crop_and_log, {width_, rows, frames}, padded, out.data,
                     band_of(out.box, top, rows));
    }
  }

  double y_term_, x_term_;
  int y_axis_;
  int64_t height_, width_, margin_, band_, padded_height_, padded_width_;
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
