#include "voxelmill/tomo/geometry/opposite_views.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/job.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// Over the finite values only; zero where there are none.
Projection median_of_five(const Projection& line) {
  Projection medians(line.size()), near;
  for (int64_t bin = 0; bin < std::ssize(line); ++bin) {
    near.clear();
    for (int64_t at = bin - 2; at <= bin + 2; ++at) {
      const float value = line[std::clamp<int64_t>(std::abs(at < std::ssize(line) ? at : 2 * std::ssize(line) - 2 - at),
                                                   0, std::ssize(line) - 1)];
      if (std::isfinite(value)) near.push_back(value);
    }
    std::sort(near.begin(), near.end());
    if (!near.empty()) medians[bin] = (near[near.size() / 2] + near[(near.size() - 1) / 2]) / 2;
  }
  return medians;
}

/// The squared difference of two views, apart from any in their levels.
double change_between(const std::vector<Projection>& first, const std::vector<Projection>& second) {
  double change = 0;
  for (size_t band = 0; band < first.size(); ++band) {
    double sum = 0;
    for (size_t bin = 0; bin < first[band].size(); ++bin) {
      const double difference = first[band][bin] - second[band][bin];
      sum += difference, change += difference * difference;
    }
    change -= sum * sum / static_cast<double>(first[band].size());
  }
  return change;
}

}  // namespace

Bands::Bands(Queue& queue, const Stage& sinogram, const Geometry& geometry)
    : queue_(queue), sinogram_(sinogram), rows_(rows_of(sinogram.layout().shape)) {
  if (geometry.beam == Beam::kCone) {
    const int64_t all = rows_;
    rows_ = std::min(all, std::max<int64_t>(all / 16, 4));
    first_row_ = std::clamp<int64_t>(std::llround(geometry.axis_row()) - rows_ / 2, 0, all - rows_);
  }
  count_ = std::min<int64_t>(rows_, Directions(geometry).with_opposites(9).size() > 8 ? 4 : 16);
}

const std::vector<Projection>& Bands::of(int view) {
  std::vector<Projection>& bands = read_[view];
  if (!bands.empty()) return bands;
  check_cancelled();
  const Array frame = scan_part(queue_, sinogram_, view, 1, first_row_, rows_);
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

Directions Bands::steady_directions(const Geometry& geometry) {
  constexpr int64_t kCompared = 12, kMostTrimmed = 5;
  Directions scan(geometry);
  const int64_t count = std::ssize(scan.views);
  if (scan.closed || count < 5 * kCompared) return scan;
  const auto unsteady = [&](int64_t outermost, int64_t inwards) {
    std::vector<double> changes;
    for (int64_t at = outermost; std::ssize(changes) < kCompared; at += inwards) {
      const double steps = std::max(std::abs(scan.positions[at + inwards] - scan.positions[at]) / scan.step, 1.0);
      changes.push_back(change_between(of(scan.views[at]), of(scan.views[at + inwards])) / (steps * steps));
    }
    const double usual = median_of(changes), limit = std::max(2 * usual, usual + 6 * spread_of(changes));
    int64_t trimmed = kMostTrimmed;
    while (trimmed > 0 && changes[trimmed - 1] <= limit) --trimmed;
    return trimmed;
  };
  scan.trim(unsteady(0, 1), unsteady(count - 1, -1));
  return scan;
}

std::vector<Projection> Bands::projections_at(double direction, const Directions& scan, const Geometry& geometry) {
  Geometry untilted = geometry;
  untilted.tilt_deg = 0;
  std::vector<Projection> projections(count_, Projection(geometry.bins));
  for (int bin = 0; bin < geometry.bins; ++bin) {
    const double fan = untilted.fan_angle(bin);
    double place = bin;
    if (geometry.tilt_deg != 0) {
      const double along =
          (geometry.source_axis + geometry.axis_detector) * std::sin(fan) / std::cos(fan + radians(geometry.tilt_deg));
      place = std::clamp(geometry.axis_bin() + along / geometry.bin_size, 0.0, geometry.bins - 1.0);
    }
    const int left = static_cast<int>(place), right = std::min(left + 1, geometry.bins - 1);
    const auto at_place = [&](const Projection& line) {
      return std::lerp(double{line[left]}, double{line[right]}, place - left);
    };
    const Directions::Mix mix = scan.mix_at(direction, fan);
    const std::vector<Projection>&before = of(mix.first), &after = of(mix.second);
    for (int64_t band = 0; band < count_; ++band)
      projections[band][bin] = static_cast<float>(std::lerp(at_place(before[band]), at_place(after[band]), mix.share));
  }
  return projections;
}

OppositeViews opposite_views(Bands& bands, const Directions& scan, const Geometry& geometry, double sigma) {
  OppositeViews opposite{.full_turn = scan.spare() > 90};
  const double bins_per_step = radians(scan.step) * geometry.bins / 4;
  const auto count =
      static_cast<int>(std::min(3 * (sigma - 1) / bins_per_step, static_cast<double>(scan.views_at_seam())));
  // The least-squares line through `count` views from `end` inwards, at `direction`.
  const auto projections_at = [&](double direction, double end, double step) {
    if (count < 3) return bands.projections_at(direction, scan, geometry);
    const double middle = (count - 1) / 2.0, lever = 12 * ((direction - end) / step - middle) / (count * count - 1);
    std::vector<Projection> sums;
    for (int i = 0; i < count; ++i) {
      const std::vector<Projection> lines = bands.projections_at(end + i * step, scan, geometry);
      const auto weight = static_cast<float>((1 + lever * (i - middle)) / count);
      sums.resize(lines.size(), Projection(geometry.bins));
      for (size_t band = 0; band < lines.size(); ++band) {
        for (int bin = 0; bin < geometry.bins; ++bin) sums[band][bin] += weight * lines[band][bin];
      }
    }
    return sums;
  };
  for (const double direction : scan.with_opposites(count < 3 ? 32 : 1)) {
    std::vector<Projection> front = projections_at(direction, scan.first, scan.step);
    std::vector<Projection> back = projections_at(direction + 180, scan.last, -scan.step);
    for (size_t band = 0; band < front.size(); ++band)
      opposite.pairs.emplace_back(std::move(front[band]), std::move(back[band]));
  }
  return opposite;
}

}  // namespace voxelmill::tomo

bool voxelmill::has_opposite_views(const Geometry& geometry) {
  const tomo::Directions scan(geometry);
  return scan.views.size() > 1 && scan.spare() >= -std::clamp(2.5 * scan.step, 3.0, 12.5);
}
