#include "voxelmill/tomo/geometry/opposite_views.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "voxelmill/core/job.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

using tomo::Projection;

/// The distinct angles of a scan in rising order, and the parallel directions that they give at every bin.
struct Directions {
  explicit Directions(const Geometry& geometry) {
    const Coverage coverage = coverage_of(geometry.angles_deg, 360);
    for (const int view : coverage.order) {
      if (!views.empty() && coverage.positions[view] - positions.back() < 1e-3) continue;
      views.push_back(view);
      positions.push_back(coverage.positions[view]);
    }
    closed = coverage.closed;
    step = coverage.arc / static_cast<double>(views.size());
    first = positions.front() - geometry.fan_angle(0) / radians(1);
    last = positions.back() - geometry.fan_angle(geometry.bins - 1) / radians(1);
    if (!closed) return;
    views.push_back(views.front());
    positions.push_back(positions.front() + 360);
  }

  /// The arc whose opposite is covered too; below 0, the gap that is left.
  double spare() const { return closed ? 180 : last - first - 180; }

  std::vector<int> views;
  std::vector<double> positions;
  bool closed;
  double step, first, last;
};

/// Reads each view once, as the means of some bands of rows.
class Bands {
 public:
  Bands(Queue& queue, const Stage& sinogram, const Geometry& geometry, int64_t most)
      : queue_(queue), sinogram_(sinogram), rows_(tomo::rows_of(sinogram.layout().shape)) {
    if (geometry.beam == Beam::kCone) {
      const int64_t all = rows_;
      rows_ = std::min(all, std::max<int64_t>(all / 16, 4));
      first_row_ = std::clamp<int64_t>(std::llround(geometry.axis_row()) - rows_ / 2, 0, all - rows_);
    }
    count_ = std::min(rows_, most);
  }

  int64_t count() const { return count_; }

  const std::vector<Projection>& of(int view) {
    std::vector<Projection>& bands = read_[view];
    if (!bands.empty()) return bands;
    check_cancelled();
    const Array frame = tomo::scan_part(queue_, sinogram_, view, 1, first_row_, rows_);
    const int64_t bins = frame.shape(2);
    for (int64_t band = 0; band < count_; ++band) {
      Projection sum(bins);
      for (int64_t row = band * rows_ / count_; row < (band + 1) * rows_ / count_; ++row) {
        std::transform(sum.begin(), sum.end(), frame.data<float>() + row * bins, sum.begin(), std::plus());
      }
      bands.push_back(median_of_five(sum));
    }
    return bands;
  }

 private:
  /// Over the finite values only; zero where there are none.
  static Projection median_of_five(const Projection& line) {
    Projection medians(line.size()), near;
    for (int64_t bin = 0; bin < std::ssize(line); ++bin) {
      near.clear();
      for (int64_t at = bin - 2; at <= bin + 2; ++at) {
        const float value = line[std::clamp<int64_t>(
            std::abs(at < std::ssize(line) ? at : 2 * std::ssize(line) - 2 - at), 0, std::ssize(line) - 1)];
        if (std::isfinite(value)) near.push_back(value);
      }
      std::sort(near.begin(), near.end());
      if (!near.empty()) medians[bin] = (near[near.size() / 2] + near[(near.size() - 1) / 2]) / 2;
    }
    return medians;
  }

  Queue& queue_;
  const Stage& sinogram_;
  int64_t first_row_ = 0, rows_, count_ = 0;
  std::map<int, std::vector<Projection>> read_;
};

/// For each band, the parallel projection in one direction: linear between the two nearest views, or past them.
std::vector<Projection> projections_at(double direction, const Directions& scan, const Geometry& geometry,
                                       Bands& bands) {
  Geometry untilted = geometry;
  untilted.tilt_deg = 0;
  std::vector<Projection> projections(bands.count(), Projection(geometry.bins));
  for (int bin = 0; bin < geometry.bins; ++bin) {
    const double fan = untilted.fan_angle(bin);
    double angle = direction + fan / radians(1), place = bin;
    if (scan.closed) angle -= 360 * std::floor((angle - scan.positions.front()) / 360);
    if (geometry.tilt_deg != 0) {
      const double along =
          (geometry.source_axis + geometry.axis_detector) * std::sin(fan) / std::cos(fan + radians(geometry.tilt_deg));
      place = std::clamp(geometry.axis_bin() + along / geometry.bin_size, 0.0, geometry.bins - 1.0);
    }
    const auto next = std::upper_bound(scan.positions.begin() + 1, scan.positions.end() - 1, angle);
    const auto index = next - scan.positions.begin();
    const int left = static_cast<int>(place), right = std::min(left + 1, geometry.bins - 1);
    const std::vector<Projection>&before = bands.of(scan.views[index - 1]), &after = bands.of(scan.views[index]);
    for (int64_t band = 0; band < bands.count(); ++band) {
      const auto at_place = [&](const Projection& line) {
        return std::lerp(double{line[left]}, double{line[right]}, place - left);
      };
      projections[band][bin] = static_cast<float>(
          std::lerp(at_place(before[band]), at_place(after[band]), (angle - next[-1]) / (next[0] - next[-1])));
    }
  }
  return projections;
}

}  // namespace

bool has_opposite_views(const Geometry& geometry) {
  const Directions scan(geometry);
  return scan.views.size() > 1 && scan.spare() >= -std::clamp(2.5 * scan.step, 3.0, 12.5);
}

tomo::OppositeViews tomo::opposite_views(Queue& queue, const Stage& sinogram, const Geometry& geometry) {
  const Directions scan(geometry);
  const double spare = scan.spare();
  const int count = static_cast<int>(std::clamp(std::round(spare / scan.step) + 1, 1.0, 32.0));
  Bands bands(queue, sinogram, geometry, count > 8 ? 4 : 16);
  OppositeViews opposite{.full_turn = scan.closed};
  for (int i = 0; i < count; ++i) {
    const double direction = scan.first + spare * (count == 1 ? 0.5 : static_cast<double>(i) / (count - 1));
    std::vector<Projection> front = projections_at(direction, scan, geometry, bands);
    std::vector<Projection> back = projections_at(direction + 180, scan, geometry, bands);
    for (size_t band = 0; band < front.size(); ++band)
      opposite.pairs.emplace_back(std::move(front[band]), std::move(back[band]));
  }
  return opposite;
}

}  // namespace voxelmill
