#include <cmath>
#include <numeric>

#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/axis_fit.hpp"
#include "voxelmill/tomo/geometry/opposite_views.hpp"

namespace voxelmill::tomo {
namespace {

double center_of_mass(const std::vector<Projection>& bands) {
  double mass = 0, moment = 0;
  for (const Projection& line : bands) {
    for (size_t bin = 0; bin < line.size(); ++bin) mass += line[bin], moment += line[bin] * static_cast<double>(bin);
  }
  return mass > 0 ? moment / mass : NAN;
}

double dot_of(const std::vector<double>& first, const std::vector<double>& second) {
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

void remove_part_along(const std::vector<double>& direction, std::vector<double>& values) {
  const double share = dot_of(direction, values) / dot_of(direction, direction);
  for (size_t i = 0; i < values.size(); ++i) values[i] -= share * direction[i];
}

}  // namespace

std::optional<double> center_by_mass(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution) {
  Bands bands(prepared_queue(*sinogram, execution), *sinogram, geometry);
  const std::vector<int> views = Directions(geometry).views;
  const size_t count = std::min<size_t>(views.size(), 48);
  if (count < 4) return std::nullopt;
  std::vector<double> places, cosines, sines, ones(count, 1.0);
  for (size_t i = 0; i < count; ++i) {
    const int view = views[i * (views.size() - 1) / (count - 1)];
    places.push_back(center_of_mass(bands.of(view)));
    cosines.push_back(std::cos(radians(geometry.angles_deg[view])));
    sines.push_back(std::sin(radians(geometry.angles_deg[view])));
  }
  remove_part_along(cosines, sines);
  remove_part_along(cosines, ones);
  remove_part_along(sines, ones);
  const double center = dot_of(ones, places) / dot_of(ones, ones);
  return center > 0 && center < geometry.bins ? std::optional(center) : std::nullopt;
}

}  // namespace voxelmill::tomo
