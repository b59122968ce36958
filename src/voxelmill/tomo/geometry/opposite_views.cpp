#include "voxelmill/tomo/geometry/opposite_views.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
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
    const float* p = line.data() + bin;
    if (bin >= 2 && bin + 2 < std::ssize(line) && std::isfinite(p[-2] + p[-1] + p[0] + p[1] + p[2])) {
      const float low = std::max(std::min(p[-2], p[-1]), std::min(p[1], p[2]));
      const float high = std::min(std::max(p[-2], p[-1]), std::max(p[1], p[2]));
      medians[bin] = std::clamp(p[0], std::min(low, high), std::max(low, high));
      continue;
    }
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

void bridge_spans(const std::vector<Bands::Span>& spans, Projection& line) {
  for (const auto& [first, last] : spans) {
    for (int64_t bin = first + 1; bin < last; ++bin)
      line[bin] =
          std::lerp(line[first], line[last], static_cast<float>(bin - first) / static_cast<float>(last - first));
  }
}

/// Around each step that is four times as high as all but a tenth, in most lines, and on to the next within 64 bins.
std::vector<Bands::Span> fixed_steps_in(const std::vector<const Projection*>& lines) {
  const int64_t bins = std::ssize(*lines[0]);
  std::vector<double> all;
  for (const Projection* line : lines) {
    for (int64_t bin = 0; bin + 1 < bins; ++bin) all.push_back(std::abs((*line)[bin + 1] - (*line)[bin]));
  }
  const double high = 4 * quantile(all, 0.9);
  std::vector<Bands::Span> fixed;
  for (int64_t bin = 0; bin + 1 < bins; ++bin) {
    int64_t count = 0;
    for (int64_t line = 0; line < std::ssize(lines); ++line) count += all[line * (bins - 1) + bin] > high ? 1 : 0;
    if (3 * count < 2 * std::ssize(lines)) continue;
    if (fixed.empty() || bin > fixed.back().second + 64) fixed.emplace_back(std::max<int64_t>(bin - 2, 0), 0);
    fixed.back().second = std::min(bin + 3, bins - 1);
  }
  return fixed;
}

/// Whether a line, away from the spans, varies by far more than its noise.
bool shows_a_sample(const Projection& line, const std::vector<Bands::Span>& spans) {
  constexpr int64_t kMargin = 4;
  std::vector<double> values(line.begin(), line.end()), changes;
  for (const auto& [first, last] : spans) {
    std::fill(values.begin() + std::max<int64_t>(first - kMargin, 0),
              values.begin() + std::min<int64_t>(last + kMargin, std::ssize(values)), NAN);
  }
  for (size_t bin = 5; bin < values.size(); ++bin) changes.push_back(values[bin] - values[bin - 5]);
  return quantile(values, 0.9) - quantile(values, 0.1) > 4 * spread_of(changes);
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
  bands.resize(count_);
  parallel_for(count_, 1, [&](int64_t band, int64_t) {
    Projection sum(bins);
    for (int64_t row = band * rows_ / count_; row < (band + 1) * rows_ / count_; ++row) {
      std::transform(sum.begin(), sum.end(), frame.data<float>() + row * bins, sum.begin(), std::plus());
    }
    bands[band] = median_of_five(sum);
    if (!fixed_steps_.empty()) bridge_spans(fixed_steps_[band], bands[band]);
  });
  return bands;
}

std::optional<Bands> Bands::without_fixed_steps(const Geometry& geometry) {
  constexpr size_t kViews = 6;
  const std::vector<int> views = Directions(geometry).views;
  std::vector<std::vector<Span>> steps;
  for (int64_t band = 0; band < count_; ++band) {
    std::vector<const Projection*> lines;
    for (size_t i = 0; i < kViews; ++i) lines.push_back(&of(views[i * views.size() / kViews])[band]);
    steps.push_back(fixed_steps_in(lines));
  }
  const auto has_any = [](const std::vector<Span>& spans) { return !spans.empty(); };
  if (std::ranges::none_of(steps, has_any)) return std::nullopt;
  Bands cleaned = *this;
  for (auto& [view, bands] : cleaned.read_) {
    for (int64_t band = 0; band < count_; ++band) bridge_spans(steps[band], bands[band]);
  }
  cleaned.fixed_steps_ = std::move(steps);
  for (int64_t band = 0; band < count_; ++band) {
    if (shows_a_sample(of(views[0])[band], cleaned.fixed_steps_[band])) return cleaned;
  }
  return std::nullopt;
}

bool Bands::is_bridged(double bin) const {
  const auto holds = [&](const Span& span) {
    return static_cast<double>(span.first) < bin && bin < static_cast<double>(span.second);
  };
  return std::ranges::any_of(fixed_steps_,
                             [&](const std::vector<Span>& spans) { return std::ranges::any_of(spans, holds); });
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
      return line[left] + (place - left) * (line[right] - line[left]);
    };
    const Directions::Mix mix = scan.mix_at(direction, fan);
    const std::vector<Projection>&before = of(mix.first), &after = of(mix.second);
    for (int64_t band = 0; band < count_; ++band)
      projections[band][bin] =
          static_cast<float>((1 - mix.share) * at_place(before[band]) + mix.share * at_place(after[band]));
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
    const double middle = (count - 1) / 2.0,
                 lever = 12 * (std::max((direction - end) / step, -middle) - middle) / (count * count - 1);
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
  return scan.views.size() > 1 && scan.spare() >= -12.5;
}
