#include "voxelmill/align/stitch/stage_survey.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "voxelmill/align/stitch/search.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill::mosaic {
namespace {

constexpr size_t kMostPairs = 320, kEnoughMatches = 16, kPairsAtOnce = 16;
constexpr int64_t kThumbnailPixels = 1 << 16;

/// Tiles from all over the mosaic, each with its nearest in any arrangement.
std::vector<Link> near_pairs(const Tiles& tiles, const std::vector<Arrangement>& arrangements) {
  const int64_t count = tiles.count(), nearest = std::min<int64_t>(tiles.shape()[0] > 1 ? 6 : 4, count - 1);
  int64_t stride = count * 618 / 1000;
  while (std::gcd(stride, count) != 1) ++stride;
  std::set<std::pair<int64_t, int64_t>> seen;
  std::vector<Link> pairs;
  for (int64_t turn = 0; turn < count && pairs.size() < kMostPairs; ++turn) {
    const int64_t tile = (count / 2 + turn * stride) % count;
    for (const Arrangement& arrangement : arrangements) {
      std::vector<std::pair<double, int64_t>> others;
      for (int64_t other = 0; other < count; ++other) {
        const Vector step =
            (arrangement.places[other] - arrangement.places[tile]).cwiseQuotient(as_vector(tiles.shape()));
        if (other != tile) others.emplace_back(step.norm(), other);
      }
      std::partial_sort(others.begin(), others.begin() + nearest, others.end());
      for (int64_t i = 0; i < nearest; ++i) {
        const int64_t first = std::min(tile, others[i].second), second = std::max(tile, others[i].second);
        if (seen.emplace(first, second).second) pairs.push_back({first, second});
      }
    }
  }
  return pairs;
}

std::vector<Link> free_matches(const Tiles& tiles, std::vector<Link> pairs) {
  const Extent all{Whole::Zero(), tiles.shape()};
  const Whole factor = tiles.factor_for(all.size, (tiles.is_volume() ? 2 : 1) * kThumbnailPixels, 16);
  const Whole size = all.size / factor;
  std::vector<Link> found;
  for (size_t first = 0; first < pairs.size() && found.size() < kEnoughMatches; first += kPairsAtOnce) {
    const size_t count = std::min(kPairsAtOnce, pairs.size() - first);
    tiles.for_each(static_cast<int64_t>(count), [&](int64_t i) {
      Link& link = pairs[first + i];
      const Match match = search(tiles.read_layers(link.first, all, factor),
                                 tiles.read_layers(link.second, all, factor), {-size, size, Whole::Zero()});
      link.offset = match.offset.cwiseProduct(as_vector(factor));
      link.is_weak = match.is_weak;
      if (match.verdict == Match::kFound) link.verdict = Link::kUsed;
    });
    for (size_t i = first; i < first + count; ++i) {
      if (pairs[i].verdict == Link::kUsed) found.push_back(pairs[i]);
    }
  }
  return found;
}

/// From given positions to pixels.
struct Reading {
  bool swaps = false;
  Vector scales = Vector::Ones();  // Negative along an axis that runs the other way.

  Vector operator()(const Vector& place) const {
    return scales.cwiseProduct(swaps ? Vector(place[0], place[2], place[1]) : place);
  }
};

bool explains(const Reading& reading, const Places& places, const Link& match, const Whole& shape, double share) {
  const Vector left = match.offset - reading(places[match.second] - places[match.first]);
  return (left.tail<2>().cwiseAbs().array() <= share * shape.tail<2>().cast<double>()).all();
}

/// A match of few features counts half.
double support(const Reading& reading, const Places& places, const std::vector<Link>& matches, const Whole& shape,
               double share) {
  double votes = 0;
  for (const Link& match : matches) {
    if (explains(reading, places, match, shape, share)) votes += match.is_weak ? 0.5 : 1;
  }
  return votes;
}

/// Gives each axis along which the matches move its own scale, as overlaps that differ along rows and columns need.
Reading fitted(Reading reading, const Places& places, const std::vector<Link>& matches, const Whole& shape) {
  Vector products = Vector::Zero(), squares = Vector::Zero();
  for (const Link& match : matches) {
    if (!explains(reading, places, match, shape, 0.2)) continue;
    const Vector step = reading(places[match.second] - places[match.first]);
    const Vector moves = (match.offset.cwiseAbs().array() > 0.2 * shape.cast<double>()).cast<double>();
    products += moves.cwiseProduct(step).cwiseProduct(match.offset);
    squares += moves.cwiseProduct(step).cwiseProduct(step);
  }
  // A scale near 1 is an overlap that was guessed, which says nothing of the depth.
  if (std::abs(std::log(reading.scales[0])) < std::log(1.5)) {
    products[0] /= reading.scales[0];
    squares[0] /= reading.scales[0] * reading.scales[0];
    reading.scales[0] = 1;
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (squares[axis] > 0) reading.scales[axis] *= products[axis] / squares[axis];
  }
  return reading;
}

std::vector<std::string> changes_of(const Reading& reading) {
  std::vector<std::string> changes;
  if (reading.swaps) changes.emplace_back("X and Y are swapped");
  for (int axis = 2; axis >= 0; --axis) {
    if (reading.scales[axis] < 0) changes.push_back(fmt::format("{} runs the other way", "ZYX"[axis]));
  }
  const Vector sizes = reading.scales.cwiseAbs();
  if ((sizes.tail<2>().array() - 1).abs().maxCoeff() > 0.05)
    changes.push_back(fmt::format("steps are {:.3g} times as long along X, and {:.3g} along Y", sizes[2], sizes[1]));
  if (std::abs(sizes[0] - 1) > 0.05 && std::abs(sizes[0] / sizes[2] - 1) > 0.1)
    changes.push_back(fmt::format("steps are {:.3g} times as long along Z", sizes[0]));
  return changes;
}

}  // namespace

std::optional<Arrangement> survey_stage(const Tiles& tiles, const std::vector<Arrangement>& arrangements) {
  const std::vector<Link> matches = free_matches(tiles, near_pairs(tiles, arrangements));
  const Whole& shape = tiles.shape();
  const Arrangement* chosen = nullptr;
  Reading best;
  // One weak match is no evidence. Of readings that explain as much, the first changes least.
  double most_votes = 0.5;
  for (int directions = 0; directions < 8; ++directions) {
    const Reading turned{directions >= 4, {1, (directions & 2) != 0 ? -1.0 : 1.0, (directions & 1) != 0 ? -1.0 : 1.0}};
    for (const Arrangement& arrangement : arrangements) {
      for (const Link& match : matches) {
        const Vector step = turned(arrangement.places[match.second] - arrangement.places[match.first]);
        const double length = step.tail<2>().norm();
        const double scale = length > 0 ? match.offset.tail<2>().norm() / length : 1;
        if (!(scale > 0)) continue;
        const Reading reading = fitted({turned.swaps, scale * turned.scales}, arrangement.places, matches, shape);
        const double votes = support(reading, arrangement.places, matches, shape, 0.1);
        if (votes <= most_votes) continue;
        most_votes = votes;
        best = reading;
        chosen = &arrangement;
      }
    }
  }
  if (chosen == nullptr) return std::nullopt;
  std::vector<std::string> changes = changes_of(best);
  if (!chosen->change.empty()) changes.insert(changes.begin(), chosen->change);
  if (changes.empty()) return std::nullopt;
  Arrangement found{chosen->places, join(changes, "; ")};
  for (Vector& place : found.places) place = best(place);
  return found;
}

}  // namespace voxelmill::mosaic
