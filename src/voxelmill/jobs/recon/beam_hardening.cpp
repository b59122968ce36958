#include "voxelmill/jobs/recon/beam_hardening.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/jobs/recon/slices.hpp"
#include "voxelmill/jobs/recon/support.hpp"
#include "voxelmill/pixel/statistics.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/geometry/trajectory.hpp"

namespace voxelmill {
namespace {

tomo::Hardening given_hardening(const std::string& option) {
  tomo::Hardening hardening;
  bool is_readable = true;
  for (const std::string& word : split(option, ",; \t[]()")) {
    hardening.coefficients.push_back(parse_number(word).value_or(NAN));
    is_readable = is_readable && std::isfinite(hardening.coefficients.back());
  }
  const size_t count = hardening.coefficients.size();
  require(is_readable && count > 0 && count <= tomo::Hardening::kMostCoefficients && hardening.coefficients[0] > 0,
          "beam_hardening is '{}'; it must be auto, none, or up to {} coefficients of p, p² and so on, of which the "
          "first is above 0",
          option, tomo::Hardening::kMostCoefficients);
  return hardening;
}

tomo::Hardening found_hardening(const StagePtr& sinogram, const Geometry& geometry,
                                const ScanCorrection::Sinograms& about, Execution execution) {
  constexpr double kMostPixels = 768;
  const bool is_vector = geometry.beam == Beam::kVector;
  const Geometry circle = is_vector ? tomo::circle_near(geometry) : geometry;
  require(truncation_at_field(circle, about) < 0.1 && has_opposite_views(circle) &&
              !(is_vector && tomo::Orbit(geometry).is_laminography()),
          "beam_hardening is auto, but the scan does not show the whole sample from every side, so its slices are "
          "uneven anyway; give a polynomial");
  const double field = 2 * geometry.field_radius(),
               pixel = std::max(1 / geometry.bins_per_length(), field / kMostPixels);
  const FbpOptions coarse{
      .grid = {.size = {std::max<int64_t>(std::llround(field / pixel), 1)}, .pixel_size = pixel, .mask = true}};
  execution.out = {}, execution.on_progress = nullptr;

  std::vector<Array> powers;
  Shape slices;
  for (size_t power = 1; power <= 3; ++power) {
    std::vector<double> alone(power);
    alone.back() = 1;
    StagePtr volume = fbp(unhardened(sinogram, tomo::Hardening{alone}), geometry, coarse);
    const Shape shape = volume->layout().shape;
    const int64_t count = shape.size() == 3 ? shape[0] : 1;
    // Not every view sees the outer slices of a cone.
    const int64_t margin = geometry.crosses_slices() ? count / 4 : 0;
    if (slices.empty())
      slices = {std::clamp(densest_slice(about.plain, "", count, execution), margin, count - 1 - margin), 3 * count / 8,
                count / 2, 5 * count / 8};
    volume = tomo::with_shape(volume, {DType::kF32, {count, shape.back(), shape.back()}, "ZYX"});
    Execution to_host = execution;
    to_host.out = powers.emplace_back(Array::empty(DType::kF32, {std::ssize(slices), shape.back(), shape.back()}));
    evaluate(select_along(volume, 0, {slices}), to_host);
  }
  Shape some_views;
  for (int64_t i = 0; i < 8; ++i) some_views.push_back(i * geometry.views() / 8);
  const double longest =
      statistics(select_along(about.plain, 0, {some_views}), {.percentiles = {99.9}}, execution).percentiles[0];
  return tomo::fitted_hardening(powers, field / pixel / 2, longest);
}

}  // namespace

tomo::Hardening hardening_for(const std::string& option, const StagePtr& sinogram, const Geometry& geometry,
                              const ScanCorrection::Sinograms& about, const Execution& execution, Report& report) {
  if (option == "none") return {};
  tomo::Hardening hardening =
      option == "auto" ? found_hardening(sinogram, geometry, about, execution) : given_hardening(option);
  const std::vector<double>& coefficients = hardening.coefficients;
  report.set("beam_hardening", coefficients);
  if (option == "auto")
    report.notes.push_back(
        fmt::format("beam hardening is undone by p {:+.4g} p² {:+.4g} p³", coefficients[1], coefficients[2]));
  return hardening;
}

}  // namespace voxelmill
