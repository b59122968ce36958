#include "voxelmill/tomo/geometry/orbit.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/view_frames.hpp"
#include "voxelmill/tomo/least_squares.hpp"

namespace voxelmill::tomo {
namespace {

/// A symmetric matrix, as the sum of some vectors' outer products.
struct Moments {
  std::array<Vector3, 3> rows;

  void add(Vector3 a) { rows = {rows[0] + a.x * a, rows[1] + a.y * a, rows[2] + a.z * a}; }
  Vector3 times(Vector3 a) const { return {dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)}; }
  /// The inverse, times the determinant.
  Moments adjugate() const { return {{cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1])}}; }
};

/// The direction along which `points` vary least.
Vector3 steadiest_direction(const std::vector<Vector3>& points) {
  const Vector3 mean = std::accumulate(points.begin(), points.end(), Vector3()) / static_cast<double>(points.size());
  Moments moments;
  for (const Vector3 point : points) moments.add(point - mean);
  const Moments inverse = moments.adjugate();
  Vector3 best = std::ranges::max(inverse.rows, {}, [](Vector3 row) { return norm(row); });
  if (moments.rows[2].z < 1e-12 * static_cast<double>(points.size()) || norm(best) == 0) return {0, 0, 1};
  for (int round = 0; round < 3; ++round) best = inverse.times(unit(best));
  best = unit(best);
  if (!(dot(best, moments.times(best)) < moments.rows[2].z / 4)) return {0, 0, 1};
  return (best.z < 0 ? -1 : 1) * best;
}

Interval interval_of(const std::vector<double>& values) {
  Interval interval;
  for (const double value : values) interval.include(value);
  return interval;
}

double extent_of(const std::vector<double>& values) { return interval_of(values).high - interval_of(values).low; }

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Where the axis lies, across itself: the middle of the sources' circle, or what parallel views are centred on.
Vector3 pivot_of(const Orbit& orbit, const std::vector<ViewVectors>& views) {
  LeastSquares fit(3);
  const double scale = norm(views[0].beam);
  for (const ViewVectors& view : views) {
    const Vector3 beam = orbit.own(view.beam) / scale, along_rows = unit({beam.y, -beam.x, 0});
    const Vector3 terms = view.diverges ? beam : along_rows;
    fit.add({1, terms.x, terms.y}, view.diverges ? scale * (beam.x * beam.x + beam.y * beam.y) / 2
                                                 : dot(orbit.own(view.detector), along_rows));
  }
  const std::vector<double> solution = fit.solution();
  const Vector3 pivot = solution[1] * orbit.x + solution[2] * orbit.y;
  return views.size() >= 3 && std::isfinite(norm(pivot)) ? pivot : Vector3();
}

/// A plane that holds the orbit's tangent, and leans back from the axis by `slant`.
struct LevelPlane {
  LevelPlane(const Orbit& orbit, size_t view, double slant)
      : across(turned(orbit.x, orbit.axis, radians(orbit.angles_deg[view]))),
        up(turned(orbit.axis, across, slant)),
        normal(cross(up, across)) {}

  /// Where the ray of a point of the detector meets the plane.
  Vector3 meeting(const ViewVectors& view, Vector3 point) const {
    const Vector3 ray = view.ray_to(point);
    return point + (dot(origin - point, normal) / dot(ray, normal)) * ray - origin;
  }

  Vector3 across, up, normal, origin;
};

/// That of the detector itself, so that it need not be resampled; none where a circle or a helix has no use for it.
double slant_of(const Orbit& orbit, const std::vector<ViewVectors>& views) {
  if (orbit.radius == 0) return orbit.is_helix() ? 0 : orbit.elevation;
  if (!orbit.is_laminography()) return 0;
  double forward = 0, upward = 0;
  for (size_t i = 0; i < views.size(); ++i) {
    Vector3 normal = unit(cross(views[i].u, views[i].v));
    if (dot(normal, views[i].ray_to(views[i].detector)) < 0) normal = -1 * normal;
    forward += dot(normal, LevelPlane(orbit, i, 0).normal), upward += dot(normal, orbit.axis);
  }
  return std::atan2(upward, forward);
}

CellMap map_between(const ViewVectors& level, const Geometry& circle, const ViewFrame& real) {
  const Vector3 first = level.detector - (circle.bins - 1) / 2.0 * level.u - (circle.rows - 1) / 2.0 * level.v;
  const auto row_for = [&](Vector3 slope, double offset) {
    return Vector3{dot(slope, level.u), dot(slope, level.v), dot(slope, first) + offset};
  };
  return {row_for(real.to_bin + real.bin * real.to_depth, real.bin),
          row_for(real.to_row + real.row * real.to_depth, real.row), row_for(real.to_depth, 1)};
}

}  // namespace

Orbit::Orbit(const Geometry& vector_beam) {
  const std::vector<ViewVectors> views = vectors_of(vector_beam, vector_beam.rows);
  std::vector<Vector3> rays;
  for (const ViewVectors& view : views) rays.push_back(unit(view.ray_to(view.detector)));
  axis = steadiest_direction(rays);
  y = unit(cross(axis, std::abs(axis.x) < 0.9 ? Vector3{1, 0, 0} : Vector3{0, 1, 0})), x = cross(y, axis);
  pivot = pivot_of(*this, views);
  std::vector<double> elevations, radii;
  for (size_t i = 0; i < views.size(); ++i) {
    const ViewVectors& view = views[i];
    const Vector3 ray = own(pivot + rays[i]), detector = own(view.detector),
                  source = view.diverges ? own(view.beam) : Vector3();
    const Vector3 forward = view.diverges ? -1 * source : ray;
    const double angle = std::atan2(-forward.x, forward.y) / radians(1),
                 level = std::max(ray.x * ray.x + ray.y * ray.y, 1e-12);
    angles_deg.push_back(i == 0 ? angle : angles_deg.back() + std::remainder(angle - angles_deg.back(), 360));
    heights.push_back(view.diverges ? source.z
                                    : detector.z - ray.z * (detector.x * ray.x + detector.y * ray.y) / level);
    elevations.push_back(std::asin(std::clamp(ray.z, -1.0, 1.0)));
    radii.push_back(std::hypot(source.x, source.y));
    const double shrink = view.diverges ? radii.back() / norm(view.ray_to(view.detector)) : 1;
    seen_height += shrink * std::max(vector_beam.rows * std::abs(dot(view.v, axis)),
                                     vector_beam.bins * std::abs(dot(view.u, axis)));
  }
  radius = mean_of(radii), elevation = mean_of(elevations), seen_height /= static_cast<double>(views.size());
  fits = extent_of(elevations) < radians(10) && extent_of(radii) <= 0.2 * radius && std::abs(elevation) < radians(88);
}

bool Orbit::is_helix() const {
  return fits && !is_laminography() && extent_of(heights) > seen_height / 4 && extent_of(angles_deg) > 365;
}

double Orbit::pitch() const { return extent_of(heights) / (extent_of(angles_deg) / 360); }

bool Orbit::is_laminography() const { return std::abs(elevation) > radians(radius > 0 ? 8 : 1); }

LevelViews::LevelViews(const Geometry& vector_beam, const Orbit& orbit) {
  const std::vector<ViewVectors> real = vectors_of(vector_beam, vector_beam.rows);
  const bool diverges = orbit.radius > 0, is_helix = orbit.is_helix();
  const double slant = slant_of(orbit, real), share = 1 / static_cast<double>(real.size());
  std::vector<LevelPlane> planes;
  double distance = 0;
  for (size_t i = 0; i < real.size(); ++i)
    distance += share * dot(real[i].ray_to(real[i].detector), planes.emplace_back(orbit, i, slant).normal);

  // The mean places, within the planes, of the middle row's ends and the middle bin's.
  std::array<Vector3, 4> ends;
  double bin_step = 0, row_step = 0;
  for (size_t i = 0; i < real.size(); ++i) {
    const ViewVectors& view = real[i];
    LevelPlane& plane = planes[i];
    plane.origin =
        diverges ? view.beam + distance * plane.normal : orbit.pivot + (is_helix ? orbit.heights[i] : 0) * orbit.axis;
    const auto met = [&](Vector3 from_middle) { return plane.meeting(view, view.detector + from_middle); };
    for (int end = 0; end < 4; ++end) {
      const double side = end % 2 - 0.5;
      const Vector3 place =
          met(end < 2 ? side * (vector_beam.bins - 1) * view.u : side * (vector_beam.rows - 1) * view.v);
      ends[end] = ends[end] + share * Vector3{dot(place, plane.across), dot(place, plane.up), 0};
    }
    bin_step += share * norm(met(view.u) - met({})), row_step += share * norm(met(view.v) - met({}));
  }
  const double step = vector_beam.rows > 1 ? std::min(bin_step, row_step) : bin_step;
  Interval across, up;
  for (const Vector3 end : ends) across.include(end.x), up.include(end.y);
  const auto cells_over = [&](Interval span) {
    return static_cast<int>(std::min((span.high - span.low) / step + 1.5, 65535.0));
  };
  const Vector3 middle{(across.low + across.high) / 2, (up.low + up.high) / 2, 0};
  circle = {.beam = diverges ? Beam::kCone : Beam::kParallel,
            .angles_deg = orbit.angles_deg,
            .bins = cells_over(across),
            .rows = cells_over(up),
            .bin_size = step,
            .source_axis = orbit.radius,
            .axis_detector = diverges ? distance - orbit.radius : 0};
  circle.center = circle.axis_bin() - middle.x / step;
  circle.center_row = circle.axis_row() - middle.y / step;

  is_circular_cone = diverges && slant == 0;
  for (size_t i = 0; i < real.size(); ++i) {
    const LevelPlane& plane = planes[i];
    views.push_back({diverges, real[i].beam, plane.origin + middle.x * plane.across + middle.y * plane.up,
                     step * plane.across, step * plane.up});
    maps.push_back(map_between(views.back(), circle, ViewFrame(real[i], vector_beam.rows, vector_beam.bins)));
    const Vector3 ideal = turned({0, -orbit.radius, 0}, {0, 0, 1}, radians(orbit.angles_deg[i]));
    is_circular_cone = is_circular_cone && norm(real[i].beam - ideal) < 0.01 / circle.bins_per_length();
  }
}

void check_pitch(const Geometry& vector_beam, double depth, double radius) {
  constexpr int kPlaces = 64;
  const Orbit orbit(vector_beam);
  if (!orbit.is_helix()) return;
  double widest_step = 0;
  for (size_t i = 1; i < orbit.angles_deg.size(); ++i)
    widest_step = std::max(widest_step, std::abs(orbit.angles_deg[i] - orbit.angles_deg[i - 1]));
  std::vector<ViewFrame> frames;
  for (const ViewVectors& view : vectors_of(vector_beam, vector_beam.rows))
    frames.emplace_back(view, vector_beam.rows, vector_beam.bins);
  const double pitch = orbit.pitch();
  const Interval scanned = interval_of(orbit.heights);
  // What the middle row faces, if it is not the source's own height.
  const double raised = orbit.radius * std::tan(orbit.elevation);
  const double low = std::max(scanned.low + raised + pitch / 2, -depth / 2),
               high = std::min(scanned.high + raised - pitch / 2, depth / 2);
  for (int place = 0; place < kPlaces && low <= high; ++place) {
    const double height = low + (high - low) * (place + 0.5) / kPlaces;
    const Vector3 point = orbit.pivot + height * orbit.axis + radius * turned(orbit.x, orbit.axis, 2.4 * place);
    std::vector<double> directions;
    for (const ViewFrame& frame : frames) {
      if (std::abs(frame.row_of(point) - (vector_beam.rows - 1) / 2.0) > vector_beam.rows / 2.0 + 0.5) continue;
      const Vector3 ray = frame.direction_at(point);
      directions.push_back(std::remainder(std::atan2(dot(ray, orbit.y), dot(ray, orbit.x)) / radians(1), 180));
    }
    std::ranges::sort(directions);
    double gap = directions.empty() ? HUGE_VAL : directions.front() + 180 - directions.back();
    for (size_t i = 1; i < directions.size(); ++i) gap = std::max(gap, directions[i] - directions[i - 1]);
    require(gap <= std::max(2.5 * widest_step, 10.0),
            "the pitch is {:.4g} a turn, but the detector sees only {:.4g} of the axis, which leaves the slices near a "
            "height of {:.4g} unseen from some directions{}",
            pitch, orbit.seen_height, height,
            radius > 0 ? ", away from the axis; lower size, or use an iterative method" : "");
  }
}

}  // namespace voxelmill::tomo
