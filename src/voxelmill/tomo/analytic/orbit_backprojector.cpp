#include "voxelmill/tomo/analytic/orbit_backprojector.hpp"

#include <algorithm>
#include <atomic>

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/tomo/analytic/orbit_backprojector_simd.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"

namespace voxelmill::tomo {
namespace {

struct OnOrbit : Pointwise {
  static constexpr const char* kFile = "tomo/analytic/orbit_backprojector";
  static constexpr int64_t kGrain = 1;
#include "voxelmill/tomo/analytic/orbit_backprojector.kernel"
};

/// The share of the half detector, at its top and at its bottom, over which a helix's weights fall to nothing.
constexpr double kFading = 0.4;

std::vector<float> circle_table(const ScanGrid& level_grid, const Orbit& orbit, const LevelViews& level, Span span) {
  std::vector<float> table;
  for (int view = 0; view < level.circle.views(); ++view) {
    const ViewFrame& frame = (*level_grid.frames)[view];
    // The filter takes depths to be relative to the orbit's radius, and parallel rays to turn as fast as the views.
    const ViewVectors& vectors = level.views[view];
    const double origin_depth = dot(unit(cross(vectors.u, vectors.v)), vectors.beam);
    const double gain = vectors.diverges ? std::pow(orbit.radius / origin_depth, 2) : std::cos(orbit.elevation);
    for (const auto& [vector, fourth] :
         {std::pair{frame.to_bin, frame.bin - span.first}, {frame.to_row, frame.row}, {frame.to_depth, gain}}) {
      for (const double entry : {vector.x, vector.y, vector.z, fourth}) table.push_back(static_cast<float>(entry));
    }
  }
  return table;
}

std::vector<float> turn_table(const Helix& helix) {
  std::vector<float> table;
  for (int view = 0; view < helix.per_half_turn; ++view) {
    const double angle = radians(helix.parallel.angles_deg[view]);
    table.insert(table.end(), {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
  }
  return table;
}

HelixShape shape_of(const Helix& helix, const Orbit& orbit, double pixel_size, Span span) {
  const Geometry& parallel = helix.parallel;
  const double half_rows = (parallel.rows + 1) / 2.0;
  HelixShape shape{.per_half_turn = helix.per_half_turn,
                   .views = parallel.views(),
                   .lead = helix.lead,
                   .nearness = static_cast<float>(orbit.radius > 0 ? pixel_size / orbit.radius : 0),
                   .bins_per_pixel = static_cast<float>(pixel_size / parallel.bin_size),
                   .center = static_cast<float>(parallel.axis_bin() - span.first),
                   .center_row = static_cast<float>(parallel.axis_row()),
                   .steps_per_radian = static_cast<float>(helix.per_half_turn / radians(180)),
                   .middle_row = static_cast<float>(half_rows - 1),
                   .flank = static_cast<float>(1 / (kFading * half_rows))};
  for (const auto& [row, axis] : {std::pair{shape.x, orbit.x}, {shape.y, orbit.y}, {shape.z, orbit.axis}}) {
    const std::array entries{axis.x, -axis.y, axis.z, -dot(axis, orbit.pivot) / pixel_size};
    std::ranges::transform(entries, row, [](double entry) { return static_cast<float>(entry); });
  }
  return shape;
}

}  // namespace

OrbitBackprojector::OrbitBackprojector(const ScanGrid& scan_grid, const Orbit& orbit, const LevelViews& level,
                                       std::optional<Helix> helix, Span span)
    : level_grid_(scan_grid), orbit_(orbit), helix_(std::move(helix)), span_(span) {
  level_grid_.geometry = vector_beam(level.views, level.circle.rows, level.circle.bins);
  level_grid_.rows = level.circle.rows;
  level_grid_.frames = std::make_shared<ViewFrames>(level_grid_.geometry, scan_grid.pixel_size);
  views_ = helix_ ? turn_table(*helix_) : circle_table(level_grid_, orbit, level, span);
}

std::pair<int, int> OrbitBackprojector::views_near(const Helix& helix, int64_t first_slice, int64_t slices) const {
  const double pixel = level_grid_.pixel_size;
  const Vector3 half = level_grid_.half_extent();
  Interval heights;
  double farthest = 0;
  for (int corner = 0; corner < 8; ++corner) {
    const auto slice = static_cast<double>(corner < 4 ? first_slice : first_slice + slices - 1);
    const Vector3 place =
        orbit_.own(pixel * Vector3{corner % 2 == 0 ? half.x : -half.x, corner % 4 < 2 ? half.y : -half.y,
                                   slice - static_cast<double>(level_grid_.slices - 1) / 2});
    heights.include(place.z), farthest = std::max(farthest, std::hypot(place.x, place.y));
  }
  const Geometry& parallel = helix.parallel;
  const double rows = std::max(std::abs(parallel.axis_row()), std::abs(parallel.rows - 1 - parallel.axis_row())) + 2;
  const double reach = rows * parallel.bin_size * (orbit_.radius > 0 ? 1 + farthest / orbit_.radius : 1);
  int first = parallel.views(), end = 0;
  for (int step = 0; step < std::ssize(helix.heights); ++step) {
    if (helix.heights[step] < heights.low - reach || helix.heights[step] > heights.high + reach) continue;
    first = std::min(first, step - 2 * helix.lead - 1), end = step + 2;
  }
  return {std::max(first, 0), std::min(end, parallel.views())};
}

Box OrbitBackprojector::needs(const Slab& slab) const {
  if (!helix_) {
    const Slab seen = level_grid_.slab_of_slices(slab.first_slice, slab.slices);
    return {{0, 0, seen.first_row, 0}, {1, level_grid_.geometry.views(), seen.rows, span_.count}};
  }
  const auto [first, end] = views_near(*helix_, slab.first_slice, slab.slices);
  const int64_t each = helix_->per_half_turn;
  return {{first / each, 0, 0, 0},
          {first < end ? ceil_div(end, each) - first / each : 0, each, level_grid_.rows, span_.count}};
}

void OrbitBackprojector::add(Queue& queue, const Array& filtered, const Box& held, const Slab& slab,
                             const Array& volume, bool transposed) const {
  const Lattice g = level_grid_.lattice(slab);
  const HeldViews part{static_cast<int>(held.start[0]),
                       static_cast<int>(held.size[0]),
                       static_cast<int>(held.start[1]),
                       static_cast<int>(held.size[1]),
                       static_cast<int>(held.start[2]),
                       static_cast<int>(held.size[2]),
                       span_.count};
  const bool is_vectorised = queue.on_cpu() && !transposed;
  if (!helix_) {
    const std::vector<float> views(views_.begin() + 12 * held.start[1], views_.begin() + 12 * held.end(1));
    if (is_vectorised) return fbp_orbit_on_cpu({g, part, filtered.data<float>(), volume.data<float>(), views.data()});
    FOR_EACH_POINT(queue, OnOrbit, fbp_circle, {g.width, g.height, ceil_div(g.slices, 4)}, filtered, volume,
                   queue.upload(views), g, part, transposed ? 1 : 0);
    return;
  }
  std::vector<int> near;
  for (int64_t slice = slab.first_slice; slice < slab.first_slice + slab.slices; ++slice) {
    const auto [first, end] = views_near(*helix_, slice, 1);
    near.insert(near.end(), {first, end});
  }
  std::vector<float> heights = helix_->heights;
  for (float& height : heights) height /= g.pixel_size;
  const HelixShape shape = shape_of(*helix_, orbit_, level_grid_.pixel_size, span_);
  if (is_vectorised)
    return fbp_orbit_on_cpu(
        {g, part, filtered.data<float>(), volume.data<float>(), views_.data(), heights.data(), near.data(), shape});
  FOR_EACH_POINT(queue, OnOrbit, fbp_helix, {g.width, g.height, g.slices}, filtered, volume, queue.upload(views_),
                 queue.upload(heights), queue.upload(near), g, part, shape, transposed ? 1 : 0);
}

}  // namespace voxelmill::tomo
