#include "voxelmill/tomo/correct/column_faults.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// A value for each column, and 0 beyond the detector.
struct ColumnValues {
  ColumnValues(const std::vector<ColumnSummary>& columns, float ColumnSummary::*field) {
    values.reserve(columns.size());
    for (const ColumnSummary& column : columns) values.push_back(std::isfinite(column.*field) ? column.*field : 0);
  }

  int size() const { return static_cast<int>(values.size()); }
  float operator[](int bin) const { return bin >= 0 && bin < size() ? values[bin] : 0; }

  float largest_near(int bin, int reach) const {
    float largest = 0;
    for (int at = bin - reach; at <= bin + reach; ++at) largest = std::max(largest, std::abs((*this)[at]));
    return largest;
  }

  /// The standard deviation that the smaller half suggests.
  float scatter() const {
    std::vector<double> sizes;
    for (size_t bin = 0; bin < values.size(); bin += values.size() / 512 + 1) sizes.push_back(std::abs(values[bin]));
    return static_cast<float>(1.4826 * median_of(std::move(sizes)));
  }

  template <int kRadius>
  float median_near(int bin) const {
    std::array<float, 2 * kRadius + 1> near{};
    for (int k = -kRadius; k <= kRadius; ++k) near[k + kRadius] = values[std::clamp(bin + k, 0, size() - 1)];
    std::nth_element(near.begin(), near.begin() + kRadius, near.end());
    return near[kRadius];
  }

  std::vector<float> values;
};

/// How far the mirror image of something that moves may lie from that of its middle.
constexpr int kMirrorReach = 16;

/// 1 if the surroundings of the two bins are mirror images, in size too.
float mirror_likeness(const ColumnValues& values, int bin, int other) {
  float product = 0, energy = 0;
  for (int k = -12; k <= 12; ++k) {
    const float own = values[bin + k], mirrored = values[other - k];
    product += own * mirrored, energy += own * own + mirrored * mirrored;
  }
  return 2 * product / energy;
}

/// Where a peak's mirror image is off the detector: a ring, unlike a stripe, also raises the bins on its inner side.
bool has_inner_tail(const ColumnValues& levels, int bin, int inwards, float peak) {
  if (bin < 8 || bin + 8 >= levels.size()) return false;
  const auto drop = [&](int reach) { return levels[bin + reach * inwards] - levels[bin - reach * inwards]; };
  return (2 * drop(4) - drop(8)) / peak > 0.25F;
}

/// Steps of one sign, from `first` up to `end`.
struct Edge {
  int first, end;
  float height;
};

/// Where the steps stand out of the slope of the sample.
std::vector<Edge> edges_in(const ColumnValues& jumps) {
  constexpr int kWidestEdge = 8;
  const float scatter = jumps.scatter(), least_jump = std::max(3 * scatter, 0.004F);
  std::vector<Edge> edges;
  for (int first = 0, end = 1; first < jumps.size(); first = end++) {
    if (std::abs(jumps[first]) < least_jump) continue;
    float height = jumps[first];
    for (; jumps[end] * std::copysign(1.0F, height) >= least_jump; ++end) height += jumps[end];
    if (end - first <= kWidestEdge && std::abs(height) > std::max(8 * scatter, 0.02F))
      edges.push_back({first, end, height});
  }
  return edges;
}

bool undoes(const Edge& first, const Edge& second, float leeway) {
  const float ratio = -second.height / first.height;
  return ratio > 1 / leeway && ratio < leeway;
}

}  // namespace

Mirror mirror_of_row(const std::vector<ColumnSummary>& columns, std::optional<double> center) {
  if (center) return {*center, 1};
  const ColumnValues levels(columns, &ColumnSummary::level);
  const double air = quantile({levels.values.begin(), levels.values.end()}, 0.05);
  double mass = 0, moment = 0;
  for (int bin = 0; bin < levels.size(); ++bin) mass += levels[bin] - air, moment += bin * (levels[bin] - air);
  const double last = levels.size() - 1;
  return {mass > 0 ? std::clamp(moment / mass, 0.0, last) : last / 2, 4};
}

std::vector<float> real_shares(const std::vector<ColumnSummary>& columns, Mirror mirror) {
  const ColumnValues excess(columns, &ColumnSummary::excess), leeway(columns, &ColumnSummary::leeway);
  const ColumnValues levels(columns, &ColumnSummary::level);
  ColumnValues broad = excess;
  for (int bin = 0; bin < excess.size(); ++bin) {
    const auto [low, high] = std::minmax({excess[bin - 1], excess[bin + 1]});
    broad.values[bin] = std::clamp(excess[bin], low, high);
  }
  // The noise and the stripes of a column, which its excess understates where the sinogram slopes.
  ColumnValues bends = levels;
  for (int bin = 0; bin < levels.size(); ++bin) bends.values[bin] -= (levels[bin - 1] + levels[bin + 1]) / 2;
  const float roughness = bends.scatter();
  std::vector<float> shares(columns.size());
  for (int bin = 0; bin < excess.size(); ++bin) {
    const float size = std::abs(broad[bin]);
    if (size <= roughness || size < broad.largest_near(bin, 2)) continue;
    const bool is_strong = size > 8 * roughness;
    const bool moves = leeway.largest_near(bin, 2) > 0.2F * excess.largest_near(bin, 2);
    const int reach = moves ? kMirrorReach : static_cast<int>(2 * mirror.doubt);
    const int opposite = static_cast<int>(std::lround(2 * mirror.bin)) - bin;
    if (opposite < 0 || opposite >= excess.size()) {
      const float peak = std::copysign(excess.largest_near(bin, 2), broad[bin]);
      if (is_strong && has_inner_tail(levels, bin, opposite < 0 ? -1 : 1, peak))
        std::fill_n(shares.begin() + bin - 5, 11, 1.0F);
      continue;
    }
    // Over half a turn, the two sides of a ring that moves are smeared differently.
    float best = !is_strong ? 0.8F : moves ? 0.4F : 0.6F;
    std::optional<int> partner;
    for (int other = opposite - reach; other <= opposite + reach; ++other) {
      if (const float likeness = mirror_likeness(broad, bin, other); likeness > best) best = likeness, partner = other;
    }
    for (int at = std::max(bin - 5, 0); partner && at <= std::min(bin + 5, excess.size() - 1); ++at) {
      for (int k = -1; k <= 1 && excess[at] != 0; ++k)
        shares[at] = std::clamp(2 * excess[*partner + bin - at + k] / excess[at], shares[at], 1.0F);
    }
  }
  return shares;
}

std::vector<float> band_offsets(const std::vector<ColumnSummary>& columns, Mirror mirror, int narrowest, int widest) {
  const ColumnValues steps(columns, &ColumnSummary::step);
  ColumnValues jumps = steps;
  for (int bin = 0; bin < steps.size(); ++bin) jumps.values[bin] -= steps.median_near<7>(bin);
  const std::vector<Edge> edges = edges_in(jumps);
  const auto may_be_real = [&](const Edge& edge) {
    const double opposite = 2 * mirror.bin - edge.first;
    if (opposite < 0 || opposite >= steps.size()) return edge.end - edge.first > 2;
    return std::ranges::any_of(edges, [&](const Edge& other) {
      const double middle = (edge.first + edge.end + other.first + other.end) / 4.0;
      return std::abs(middle - mirror.bin) <= mirror.doubt + 3 && undoes(edge, other, 3);
    });
  };

  std::vector<float> offsets(columns.size());
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    const Edge &start = edges[i], &stop = edges[i + 1];
    const int width = (stop.first + stop.end - start.first - start.end) / 2;
    if (width > widest || !undoes(start, stop, 2)) continue;
    ++i;
    if (width < narrowest || may_be_real(start) || may_be_real(stop)) continue;
    // What the two edges differ by is spread over the band.
    const float drift = (start.height + stop.height) / static_cast<float>(stop.end - start.first);
    for (int bin = start.first; bin + 1 < stop.end; ++bin)
      offsets[bin + 1] = offsets[bin] + (bin < start.end || bin >= stop.first ? jumps[bin] : 0) - drift;
  }
  return offsets;
}

}  // namespace voxelmill::tomo
