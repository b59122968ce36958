#include "voxelmill/tomo/geometry/trajectory.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"

namespace voxelmill::tomo {

bool Trajectory::is_circle() const {
  return !rises() && laminography_deg == 0 && lean_deg == 0 && tilt_deg == 0 && slant_deg == 0 && row_aspect == 1 &&
         !vectors;
}

bool Trajectory::has_opposite_rays() const { return !rises() && std::abs(laminography_deg) < 2 && !vectors; }

Geometry Trajectory::applied_to(const Geometry& circle, int rows) const {
  if (vectors) return *vectors;
  if (is_circle()) return circle;
  require(rows > 1 && circle.beam != Beam::kFan,
          "a pitch, a laminography or a turned detector needs a cone or a parallel beam of several rows");
  constexpr Vector3 kAcross{1, 0, 0}, kForward{0, 1, 0}, kUp{0, 0, 1};
  const auto raised = [&](Vector3 a) { return turned(a, kAcross, radians(laminography_deg)); };
  const auto on_detector = [&](Vector3 a) {
    a = turned(turned(a, kForward, -radians(lean_deg)), kUp, radians(tilt_deg));
    return raised(turned(a, kAcross, -radians(slant_deg)));
  };
  const Vector3 u = on_detector(circle.bin_size * kAcross), v = on_detector(circle.bin_size * row_aspect * kUp);
  const double middle_row = (rows - 1) / 2.0;
  const Vector3 detector = raised(circle.axis_detector * kForward) + ((circle.bins - 1) / 2.0 - circle.axis_bin()) * u +
                           (middle_row - circle.center_row.value_or(middle_row)) * v;
  const Vector3 beam = raised((circle.diverges() ? -circle.source_axis : 1) * kForward);
  const std::vector<double> angles = unwrapped(circle.angles_deg);
  const double middle = (angles.front() + angles.back()) / 2,
               rise = (angles.back() < angles.front() ? -pitch : pitch) / 360;
  std::vector<ViewVectors> views;
  for (size_t i = 0; i < angles.size(); ++i) {
    const auto in_view = [&](Vector3 a) { return turned(a, kUp, radians(angles[i])); };
    const Vector3 lift = (rise * (angles[i] - middle) + (heights.empty() ? 0 : heights[i])) * kUp;
    views.push_back({circle.diverges(), circle.diverges() ? in_view(beam) + lift : in_view(beam),
                     in_view(detector) + lift, in_view(u), in_view(v)});
  }
  return vector_beam(views, rows, circle.bins);
}

Geometry circle_near(const Geometry& vector_beam) {
  const Orbit orbit(vector_beam);
  const std::vector<ViewVectors> views = vectors_of(vector_beam, vector_beam.rows);
  Geometry circle{.angles_deg = orbit.angles_deg, .bins = vector_beam.bins, .bin_size = norm(views[0].u), .center = 0};
  for (const ViewVectors& view : views)
    *circle.center += ViewFrame(view, vector_beam.rows, vector_beam.bins).bin / static_cast<double>(views.size());
  if (!vector_beam.diverges()) return circle;
  circle.beam = vector_beam.rows > 1 ? Beam::kCone : Beam::kFan;
  circle.rows = vector_beam.rows > 1 ? vector_beam.rows : 0;
  circle.source_axis = HUGE_VAL;
  for (const ViewVectors& view : views) circle.source_axis = std::min(circle.source_axis, norm(view.beam));
  const double magnification = circle.bin_size / norm(ViewFrame(views[0], vector_beam.rows, vector_beam.bins).u);
  circle.axis_detector = circle.source_axis * (magnification - 1);
  return circle;
}

Geometry with_views(Geometry geometry, const Shape& kept) {
  const auto keep = [&](std::vector<double>& list, int64_t each) {
    if (list.empty()) return;
    std::vector<double> chosen;
    for (const int64_t view : kept)
      chosen.insert(chosen.end(), list.begin() + each * view, list.begin() + each * (view + 1));
    list = std::move(chosen);
  };
  keep(geometry.angles_deg, 1);
  for (std::vector<double>* list : {&geometry.source, &geometry.ray, &geometry.detector, &geometry.u, &geometry.v})
    keep(*list, 3);
  return geometry;
}

Geometry binned(Geometry geometry, int factor) {
  if (factor == 1) return geometry;
  if (geometry.beam == Beam::kVector) {
    const int row_factor = std::min(factor, geometry.rows);
    std::vector<ViewVectors> views = vectors_of(geometry, geometry.rows);
    for (ViewVectors& view : views) {
      // The cells that fill no whole bin are dropped.
      view.detector =
          view.detector - (geometry.bins % factor) / 2.0 * view.u - (geometry.rows % row_factor) / 2.0 * view.v;
      view.u = factor * view.u, view.v = row_factor * view.v;
    }
    return vector_beam(views, geometry.rows / row_factor, geometry.bins / factor);
  }
  if (geometry.center) geometry.center = binned_place(geometry.axis_bin(), factor);
  if (geometry.beam == Beam::kCone) geometry.center_row = binned_place(geometry.axis_row(), factor);
  geometry.bins /= factor;
  geometry.rows /= factor;
  geometry.bin_size *= factor;
  return geometry;
}

std::vector<double> unwrapped(std::vector<double> angles_deg) {
  for (size_t i = 1; i < angles_deg.size(); ++i)
    angles_deg[i] = angles_deg[i - 1] + std::remainder(angles_deg[i] - angles_deg[i - 1], 360);
  return angles_deg;
}

}  // namespace voxelmill::tomo
