#include "voxelmill/tomo/analytic/helix.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"

namespace voxelmill::tomo {
namespace {

struct Rebinner : Pointwise {
  static constexpr const char* kFile = "tomo/analytic/helix";
#include "voxelmill/tomo/analytic/helix.kernel"
};

/// `views` holds the level views from `first_view` on, and `rebinned` those from `first_rebinned` on.
void rebin(Queue& queue, const Helix& helix, const Array& views, int64_t first_view, const Array& rebinned,
           int64_t first_rebinned, bool transposed) {
  const Geometry& fans = helix.fans;
  const double distance = fans.diverges() ? (fans.source_axis + fans.axis_detector) / fans.bin_size : HUGE_VAL;
  std::vector<float> rays;
  for (int bin = 0; bin < helix.parallel.bins; ++bin) {
    const double fan = fans.diverges() ? std::asin(helix.parallel.ray_offset(bin) / fans.source_axis) : 0;
    for (const double entry :
         {helix.lead + fan / radians(180) * helix.per_half_turn,
          fans.diverges() ? fans.axis_bin() + distance * std::tan(fan) : bin, 1 / std::cos(fan), 0.0})
      rays.push_back(static_cast<float>(entry));
  }
  const Rebinner::Rebinning sizes{static_cast<int>(first_view),
                                  static_cast<int>(views.shape(0)),
                                  fans.rows,
                                  fans.bins,
                                  helix.parallel.bins,
                                  static_cast<float>(fans.axis_row()),
                                  static_cast<float>(1 / (distance * distance))};
  const std::vector<float> places(helix.places.begin() + first_rebinned, helix.places.end());
  FOR_EACH_POINT(queue, Rebinner, rebin_helix, {sizes.bins_out, sizes.rows, rebinned.shape(0)}, views, rebinned,
                 queue.upload(places), queue.upload(rays), sizes, transposed ? 1 : 0);
}

class Rebin : public Step {
 public:
  Rebin(const StagePtr& views, const Helix& helix)
      : Step("rebin", views, {DType::kF32, {helix.parallel.views(), helix.fans.rows, helix.parallel.bins}, "IYX"}),
        helix_(helix) {}

 private:
  Box widen(const Box& box) const override {
    Box wide = Box::whole(layout().shape);
    wide.set_range(0, box.start[0], box.end(0), layout().shape[0]);
    return wide;
  }

  Box input_box(const Box& box) const override {
    const auto [low, high] =
        std::minmax(helix_.places[box.start[0]], helix_.places[box.end(0) + int64_t{2} * helix_.lead]);
    Box needed = Box::whole(input()->layout().shape);
    needed.set_range(0, static_cast<int64_t>(low), static_cast<int64_t>(high) + 2, input()->layout().shape[0]);
    return needed;
  }

  Cost own_cost(const Box& box) const override { return {0, 2e-8 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    rebin(queue, helix_, in.data, in.box.start[0], out.data, out.box.start[0], false);
  }

  Helix helix_;
};

}  // namespace

Helix::Helix(const Orbit& orbit, const Geometry& level) : fans(level) {
  std::vector<double> angles = orbit.angles_deg, own_heights = orbit.heights;
  const bool runs_back = angles.back() < angles.front();
  if (runs_back) std::ranges::reverse(angles), std::ranges::reverse(own_heights);
  require(std::ranges::is_sorted(angles, [](double later, double earlier) { return later < earlier - 1e-6; }),
          "the views of this helix do not all turn one way, as fbp needs; sort them, or use an iterative method");
  const double left = -level.ray_offset(0), right = level.ray_offset(level.bins - 1),
               step = 1 / level.bins_per_length();
  require(std::max(left, right) <= 1.5 * std::min(left, right) + step,
          "the detector of this helix is offset from the axis, which fbp cannot weigh; use an iterative method");

  const double arc = angles.back() - angles.front();
  per_half_turn = std::max(1, static_cast<int>(std::lround(180 * static_cast<double>(angles.size() - 1) / arc)));
  const double step_deg = 180.0 / per_half_turn;
  const double widest = std::max(std::abs(level.fan_angle(-0.5)), std::abs(level.fan_angle(level.bins - 0.5)));
  lead = static_cast<int>(std::ceil(widest / radians(step_deg)));
  const int steps = static_cast<int>(arc / step_deg + 1e-6) + 1;
  require(steps - 2 * lead >= per_half_turn, "this helix has too few views for fbp");
  parallel = {.bins = level.diverges() ? static_cast<int>((left + right) / step) + 1 : level.bins,
              .rows = level.rows,
              .bin_size = step,
              .center = left / step,
              .center_row = level.center_row};
  for (int view = lead; view < steps - lead; ++view) parallel.angles_deg.push_back(angles.front() + view * step_deg);
  // One more step spares the interpolation a test.
  for (int view = 0; view <= steps; ++view) {
    const double angle = std::min(angles.front() + view * step_deg, angles.back());
    const auto after = std::clamp<int64_t>(std::upper_bound(angles.begin(), angles.end(), angle) - angles.begin(), 1,
                                           std::ssize(angles) - 1);
    const double part =
        std::clamp((angle - angles[after - 1]) / std::max(angles[after] - angles[after - 1], 1e-9), 0.0, 1.0);
    const double place = static_cast<double>(after - 1) + part;
    places.push_back(static_cast<float>(runs_back ? static_cast<double>(angles.size() - 1) - place : place));
    heights.push_back(static_cast<float>(std::lerp(own_heights[after - 1], own_heights[after], part)));
  }
}

StagePtr Helix::rebinned(const StagePtr& views) const { return std::make_shared<Rebin>(views, *this); }

void Helix::rebin_transposed(Queue& queue, const Array& of_rebinned, const Array& of_views) const {
  queue.zero(of_views);
  rebin(queue, *this, of_views, 0, of_rebinned, 0, true);
}

}  // namespace voxelmill::tomo
