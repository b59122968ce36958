#include "voxelmill/jobs/recon/translations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill {
namespace {

double range_of(const std::vector<double>& values) {
  return values.empty() ? 0 : std::ranges::max(values) - std::ranges::min(values);
}

/// From the median place, in pixels. None if they stay within half a pixel, as an encoder's noise does.
std::vector<double> shifts_in_pixels(std::vector<double> places_um, double pixel_um) {
  const double middle = tomo::median_of(places_um);
  for (double& place : places_um) place = std::isfinite(place) ? (place - middle) / pixel_um : 0;
  return range_of(places_um) < 0.5 ? std::vector<double>() : places_um;
}

/// Up to six views after which the shifts step the most, and by over half a pixel.
Shape largest_steps(const std::vector<double>& shifts) {
  const std::vector<double> steps = tomo::steps_of(shifts);
  Shape views = index_range(0, std::ssize(steps));
  std::erase_if(views, [&](int64_t view) { return std::abs(steps[view]) <= 0.5; });
  std::ranges::stable_sort(views, std::greater(), [&](int64_t view) { return std::abs(steps[view]); });
  views.resize(std::min<size_t>(views.size(), 6));
  return views;
}

std::vector<double> times_sign(std::vector<double> shifts, double sign) {
  for (double& shift : shifts) shift *= sign;
  return sign == 0 ? std::vector<double>() : shifts;
}

using Signs = std::array<double, 2>;

/// The squared difference of two views, once both are moved back.
double misfit_of_pair(const Image& pair, const tomo::Misplacement& shifts, int64_t first, Signs signs) {
  const auto halves = [&](const std::vector<double>& all, double sign) {
    const double step = all.empty() ? 0 : sign * (all[first + 1] - all[first]);
    return std::vector{-step / 2, step / 2};
  };
  const tomo::Misplacement own{.bins = halves(shifts.bins, signs[0]), .rows = halves(shifts.rows, signs[1])};
  const Array moved = evaluate(straightened(stage_of(pair), own), {.device = "cpu"}).data;
  double misfit = 0;
  for (int64_t pixel = 0; pixel < moved.count() / 2; ++pixel)
    misfit += std::pow(moved.data<float>()[pixel] - moved.data<float>()[moved.count() / 2 + pixel], 2);
  return misfit;
}

/// The signs under which neighbouring views fit best. One whose shifts have no large step stays as it is in `usual`.
Signs fitting_signs(const StagePtr& sinogram, const tomo::Misplacement& shifts, Signs usual,
                    const Execution& execution) {
  const Shape across = largest_steps(shifts.bins), up = largest_steps(shifts.rows);
  std::vector<Signs> candidates{usual};
  for (const double x : {1.0, -1.0, 0.0}) {
    for (const double y : {1.0, -1.0, 0.0}) {
      if ((x == usual[0] || !across.empty()) && (y == usual[1] || !up.empty())) candidates.push_back({x, y});
    }
  }
  std::vector<double> misfits(candidates.size());
  Queue& queue = prepared_queue(*sinogram, execution);
  const int64_t all = tomo::rows_of(sinogram->layout().shape), rows = std::min<int64_t>(all, 256);
  for (const Shape& views : {across, up}) {
    for (const int64_t view : views) {
      // Blurred, so that interpolation does not win by smoothing the noise.
      const Image pair = gaussian(Image(tomo::scan_part(queue, *sinogram, view, 2, (all - rows) / 2, rows)),
                                  {.sigma = {1.5}}, {.device = "cpu"});
      for (size_t i = 0; i < candidates.size(); ++i) misfits[i] += misfit_of_pair(pair, shifts, view, candidates[i]);
    }
  }
  return candidates[std::ranges::min_element(misfits) - misfits.begin()];
}

}  // namespace

tomo::Misplacement translations_of(const StagePtr& sinogram, const Geometry& geometry, const std::vector<double>& signs,
                                   tomo::Trajectory& trajectory, const Execution& execution, Report& report) {
  const Layout& layout = sinogram->layout();
  if (!layout.scan || (!signs.empty() && signs[0] == 0 && signs[1] == 0)) return {};
  const Scan& scan = *layout.scan;
  if (!layout.voxel_size_um.contains('X')) {
    require(!(std::max(range_of(scan.across_um), range_of(scan.up_um)) > 1),
            "the sample moves between views, but the pixel size is not known; give bin_size and unit, or "
            "--translations 0,0 to take the views as they are");
    return {};
  }
  const double magnification = geometry.bins_per_length() * geometry.bin_size;
  const auto pixel_um = [&](char axis) {
    return layout.voxel_size_um.at(layout.voxel_size_um.contains(axis) ? axis : 'X') / magnification;
  };
  const int64_t rows = tomo::rows_of(layout.shape);
  tomo::Misplacement shifts{
      .bins = shifts_in_pixels(scan.across_um, pixel_um('X')),
      .rows = rows > 1 ? times_sign(shifts_in_pixels(scan.up_um, pixel_um('Y')), -1) : std::vector<double>()};
  if (shifts.bins.empty() && shifts.rows.empty()) return {};
  require(signs.empty() || std::ranges::all_of(signs, [](double sign) { return sign == std::round(sign); }),
          "each of translations must be 1, -1 or 0");
  const Signs chosen = !signs.empty()                 ? Signs{signs[0], signs[1]}
                       : scan.translations_are_signed ? Signs{1, 1}
                                                      : fitting_signs(sinogram, shifts, {0, 1}, execution);
  require(!signs.empty() || scan.translations_are_signed || range_of(shifts.bins) <= 2 ||
              !largest_steps(shifts.bins).empty(),
          "the sample drifts across by {:.3g} bins, too smoothly to tell which way its stage counts; say so with "
          "--translations 1,1 or -1,1, or take the views as they are with 0,0",
          range_of(shifts.bins));
  shifts.bins = times_sign(shifts.bins, chosen[0]);
  shifts.rows = times_sign(shifts.rows, chosen[1]);
  if (range_of(shifts.rows) > static_cast<double>(rows) / 2) {
    require(range_of(tomo::unwrapped(geometry.angles_deg)) > 365,
            "the sample rises by {:.0f} of the detector's {} rows, but a helical scan needs more than one turn",
            range_of(shifts.rows), rows);
    require(trajectory.pitch == 0,
            "pitch is set, but the file's translations already make a helix; leave it out, or give --translations 0,0");
    const double height_of_row = geometry.bin_size / magnification * pixel_um('Y') / pixel_um('X');
    trajectory.heights = times_sign(std::exchange(shifts.rows, {}), -height_of_row);
    report.notes.push_back("the file's translations make the scan a helix");
  }
  report.set("translations", std::vector{chosen[0], chosen[1]});
  report.notes.push_back(fmt::format("the file's translations move the views back by up to {:.3g} bins and {:.3g} rows",
                                     range_of(shifts.bins), range_of(shifts.rows)));
  return shifts;
}

}  // namespace voxelmill
