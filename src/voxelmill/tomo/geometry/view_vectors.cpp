#include "voxelmill/tomo/geometry/view_vectors.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"

namespace voxelmill::tomo {
namespace {

Vector3 vector_at(const std::vector<double>& list, size_t view) {
  return {list[3 * view], list[3 * view + 1], list[3 * view + 2]};
}

void check_view(const ViewVectors& view, size_t index) {
  constexpr double kLeastSine = 0.02;
  require(norm(view.u) > 0 && norm(view.v) > 0, "{} of view {} is zero; it must be the step to the next {}",
          norm(view.u) > 0 ? "v" : "u", index, norm(view.u) > 0 ? "row" : "bin");
  const Vector3 normal = cross(unit(view.u), unit(view.v)), ray = view.ray_to(view.detector);
  require(norm(normal) > kLeastSine, "u and v of view {} are parallel, so they span no detector", index);
  require(view.diverges || norm(ray) > 0, "ray of view {} is zero; it must be a direction", index);
  require(std::abs(dot(unit(normal), ray)) > kLeastSine * norm(ray), "{} of view {} lies in the detector's plane",
          view.diverges ? "the source" : "the ray", index);
  require(!view.diverges || dot(normal, view.beam) / dot(normal, ray) < 0,
          "the source of view {} does not face the grid, whose middle is at (0, 0, 0): it is inside the volume, or on "
          "the detector's side of it",
          index);
}

}  // namespace

std::vector<ViewVectors> vectors_of(const Geometry& geometry, int rows) {
  std::vector<ViewVectors> views(geometry.views());
  if (geometry.beam == Beam::kVector) {
    const bool diverges = !geometry.source.empty();
    for (size_t i = 0; i < views.size(); ++i) {
      views[i] = {diverges, vector_at(diverges ? geometry.source : geometry.ray, i), vector_at(geometry.detector, i),
                  vector_at(geometry.u, i), vector_at(geometry.v, i)};
    }
    return views;
  }
  const bool diverges = geometry.beam != Beam::kParallel;
  constexpr Vector3 kUp{0, 0, 1};
  const Vector3 u = turned({geometry.bin_size, 0, 0}, kUp, radians(geometry.tilt_deg)), v = geometry.bin_size * kUp;
  const double middle_row = (rows - 1) / 2.0;
  const Vector3 detector = Vector3{0, geometry.axis_detector, 0} +
                           ((geometry.bins - 1) / 2.0 - geometry.axis_bin()) * u +
                           (middle_row - geometry.center_row.value_or(middle_row)) * v;
  const Vector3 beam{0, diverges ? -geometry.source_axis : 1, 0};
  for (size_t i = 0; i < views.size(); ++i) {
    const double angle = radians(std::remainder(geometry.angles_deg[i], 360));
    views[i] = {diverges, turned(beam, kUp, angle), turned(detector, kUp, angle), turned(u, kUp, angle), v};
  }
  return views;
}

Geometry vector_beam(const std::vector<ViewVectors>& views, int rows, int bins) {
  Geometry geometry{.beam = Beam::kVector, .bins = bins, .rows = rows};
  const auto append = [](std::vector<double>& list, Vector3 a) { list.insert(list.end(), {a.x, a.y, a.z}); };
  for (const ViewVectors& view : views) {
    append(view.diverges ? geometry.source : geometry.ray, view.beam);
    append(geometry.detector, view.detector);
    append(geometry.u, view.u);
    append(geometry.v, view.v);
  }
  return geometry;
}

void check_vectors(const Geometry& geometry) {
  require(geometry.source.empty() != geometry.ray.empty(),
          "a vector beam needs one of source and ray: source makes a cone, and ray a parallel beam");
  const size_t count = geometry.detector.size();
  require(count > 0 && count % 3 == 0, "detector has {} numbers; it needs x, y and z for each view", count);
  for (const auto& [name, list] :
       {std::pair{"u", &geometry.u},
        {"v", &geometry.v},
        geometry.ray.empty() ? std::pair{"source", &geometry.source} : std::pair{"ray", &geometry.ray}}) {
    require(list->size() == count, "{} has {:g} vectors, but detector has {}; each needs one for every view", name,
            static_cast<double>(list->size()) / 3, count / 3);
  }
  const std::vector<ViewVectors> views = vectors_of(geometry, geometry.rows);
  for (size_t index = 0; index < views.size(); ++index) check_view(views[index], index);
}

ViewFrame::ViewFrame(const ViewVectors& view, int rows, int bins) : u(view.u), v(view.v), direction(unit(view.beam)) {
  Vector3 middle = view.detector;
  if (view.diverges) {
    const Vector3 normal = cross(u, v), ray = view.detector - view.beam;
    const double shrink = -dot(normal, view.beam) / dot(normal, ray);
    u = shrink * u, v = shrink * v, middle = view.beam + shrink * ray;
    direction = -1 * direction, nearness = 1 / norm(view.beam);
  }
  const double volume = dot(cross(u, v), direction);
  to_bin = cross(v, direction) / volume;
  to_row = cross(direction, u) / volume;
  to_depth = (nearness / volume) * cross(u, v);
  bin = (bins - 1) / 2.0 - dot(to_bin, middle);
  row = (rows - 1) / 2.0 - dot(to_row, middle);
}

bool ViewFrame::is_upright() const {
  // Vectors that were float32 once are off by this much.
  constexpr double kRounding = 2e-7;
  return std::abs(u.z) <= kRounding * norm(u) && std::hypot(v.x, v.y) <= kRounding * norm(v) &&
         (nearness > 0 || std::abs(direction.z) <= kRounding);
}

double ray_spacing(const Geometry& vector_beam) {
  double across = 0, down = 0;
  for (const ViewVectors& view : vectors_of(vector_beam, vector_beam.rows)) {
    const ViewFrame frame(view, vector_beam.rows, vector_beam.bins);
    across += norm(view.diverges ? frame.u : cross(frame.u, frame.direction));
    down += norm(view.diverges ? frame.v : cross(frame.v, frame.direction));
  }
  return std::max(across, vector_beam.rows > 1 ? down : 0) / vector_beam.views();
}

double field_radius_of(const Geometry& vector_beam) {
  const auto mean_miss = [&](double side) {
    double sum = 0;
    for (const ViewVectors& view : vectors_of(vector_beam, vector_beam.rows)) {
      const Vector3 end = view.detector + (side * vector_beam.bins / 2) * view.u, ray = view.ray_to(end);
      const double level = std::hypot(ray.x, ray.y);
      sum += level > 0 ? std::abs(cross(end, ray).z) / level : std::hypot(end.x, end.y);
    }
    return sum / vector_beam.views();
  };
  const auto [nearer, farther] = std::minmax({mean_miss(-1), mean_miss(1)});
  return farther > 1.5 * nearer ? farther : nearer;
}

}  // namespace voxelmill::tomo
