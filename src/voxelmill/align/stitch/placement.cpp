#include "voxelmill/align/stitch/placement.hpp"

#include <algorithm>
#include <set>

#include "voxelmill/core/fail.hpp"

namespace voxelmill::mosaic {
namespace {

constexpr const char* kWayOut = "; or turn refine off to place them as given";

/// The links that run mainly along one axis.
struct Tally {
  int64_t all = 0, used = 0, unmatched = 0, ambiguous = 0;
};

std::array<Tally, 3> tallies_of(const PlacedTiles& placed, const Whole& shape) {
  std::array<Tally, 3> tallies;
  for (const Link& link : placed.links) {
    const Vector step = placed.stage.places[link.second] - placed.stage.places[link.first];
    int axis = 0;
    step.cwiseQuotient(as_vector(shape)).cwiseAbs().maxCoeff(&axis);
    Tally& tally = tallies[axis];
    ++tally.all;
    tally.used += link.verdict == Link::kUsed ? 1 : 0;
    tally.unmatched += link.verdict == Link::kUsed || link.verdict == Link::kEmpty ? 0 : 1;
    tally.ambiguous += link.verdict == Link::kAmbiguous ? 1 : 0;
  }
  return tallies;
}

int64_t used_links(const PlacedTiles& placed) { return std::ranges::count(placed.links, Link::kUsed, &Link::verdict); }

/// Whether overlaps, matched or not, would leave some tile alone.
bool leaves_tiles_apart(const PlacedTiles& placed) {
  std::set<int64_t> touched;
  for (const Link& link : placed.links) touched.insert({link.first, link.second});
  return touched.size() < placed.stage.places.size() || placed.links.size() + 1 < touched.size();
}

bool is_convincing(const PlacedTiles& placed, const Whole& shape) {
  return !leaves_tiles_apart(placed) && std::ranges::all_of(tallies_of(placed, shape), [](const Tally& tally) {
    return 4 * tally.used >= 3 * tally.all;
  });
}

Vector span_of(const Places& places) {
  Vector low = places[0], high = places[0];
  for (const Vector& place : places) {
    low = low.cwiseMin(place);
    high = high.cwiseMax(place);
  }
  return high - low;
}

PlacedTiles measured(const Tiles& tiles, const Arrangement& stage, const Vector& reach) {
  PlacedTiles placed{stage, overlapping_pairs(stage.places, tiles.shape(), false)};
  tiles.for_each(std::ssize(placed.links), [&](int64_t i) {
    Link& link = placed.links[i];
    measure_link(tiles, stage.places[link.second] - stage.places[link.first], reach, link);
  });
  placed.solution = solve_network(stage.places, placed.links);
  return placed;
}

/// For tiles so faint that only a narrow search matches them: tries each axis without links the other way round.
void try_mirrors(const Tiles& tiles, const Vector& reach, PlacedTiles& placed) {
  for (int axis = 0; axis < 3; ++axis) {
    const Tally tally = tallies_of(placed, tiles.shape())[axis];
    if (tally.all < 2 || 8 * tally.used > tally.all) continue;
    Arrangement mirrored = placed.stage;
    for (Vector& place : mirrored.places) place[axis] = -place[axis];
    mirrored.change += fmt::format("{}{} runs the other way", mirrored.change.empty() ? "" : "; ", "ZYX"[axis]);
    PlacedTiles other = measured(tiles, mirrored, reach);
    if (tallies_of(other, tiles.shape())[axis].used >= 2 * tally.used + 2) placed = std::move(other);
  }
}

/// Where the solution says little, looks again near what it does say, and at corners. Among fewer places a fainter
/// match is certain, and a repeating pattern has one peak.
void look_closer(const Tiles& tiles, const Vector& reach, PlacedTiles& placed) {
  const Solution& solution = placed.solution;
  std::vector<Link> again;
  for (const Link& pair : overlapping_pairs(solution.places, tiles.shape(), true)) {
    if (solution.groups[pair.first] != solution.groups[pair.second]) again.push_back(pair);
  }
  // A few links do not tell how good the stage is.
  if (again.empty() || used_links(placed) < 3) return;
  const Vector near = (3 * solution.stage_error_px.array() + 3).matrix().cwiseMin(reach);
  tiles.for_each(std::ssize(again), [&](int64_t i) {
    measure_link(tiles, solution.places[again[i].second] - solution.places[again[i].first], near, again[i]);
  });
  for (const Link& link : again) {
    if (link.verdict != Link::kUsed) continue;
    std::erase_if(placed.links, [&](const Link& old) { return old.first == link.first && old.second == link.second; });
    placed.links.push_back(link);
  }
  std::ranges::sort(placed.links, {}, [](const Link& link) { return std::pair(link.first, link.second); });
  placed.solution = solve_network(placed.stage.places, placed.links);
}

void refuse_if_unmatched(const PlacedTiles& placed, const Whole& shape) {
  const Vector span = span_of(placed.stage.places);
  require(
      !placed.links.empty(),
      "the tiles do not overlap: they have {}x{} pixels, their positions span {:.4g}x{:.4g}, and no other unit makes "
      "them match. Check the positions{}",
      shape[1], shape[2], span[1], span[2], kWayOut);
  const std::array<Tally, 3> tallies = tallies_of(placed, shape);
  for (int axis = 0; axis < 3; ++axis) {
    const Tally& tally = tallies[axis];
    if (tally.unmatched < (used_links(placed) > 0 ? 2 : 1) || 8 * tally.used > tally.unmatched) continue;
    require(2 * tally.ambiguous <= tally.unmatched,
            "the tiles show a pattern that repeats, so their overlaps match in several places. Set max_shift_px below "
            "half its period{}",
            kWayOut);
    fail(ErrorCode::kArgument,
         "{} of the {} overlaps along {} do not match, under any unit or direction of the positions. The tiles may not "
         "overlap, or be in another order. Check the positions{}",
         tally.unmatched, tally.all, "ZYX"[axis], kWayOut);
  }
  require(used_links(placed) > 0, "the tiles' overlaps show nothing to match. Choose another channel{}", kWayOut);
}

}  // namespace

PlacedTiles place_tiles(const Tiles& tiles, const std::vector<Arrangement>& arrangements,
                        std::optional<double> max_shift_px) {
  if (tiles.count() == 1) return place_as_given(tiles, arrangements[0]);
  const Vector shape = as_vector(tiles.shape());
  Vector reach = (0.12 * shape).cwiseMax(16).cwiseMin(shape / 2);
  reach[0] = std::min(std::max(0.12 * shape[0], 8.0), shape[0] / 2);
  if (max_shift_px) reach = Vector::Constant(*max_shift_px).cwiseMin(shape);
  if (!tiles.is_volume()) reach[0] = 0;

  PlacedTiles placed = measured(tiles, arrangements[0], reach);
  if (!is_convincing(placed, tiles.shape())) {
    if (const std::optional<Arrangement> other = survey_stage(tiles, arrangements)) {
      PlacedTiles better = measured(tiles, *other, reach);
      if (used_links(better) > used_links(placed)) placed = std::move(better);
    }
    try_mirrors(tiles, reach, placed);
  }
  look_closer(tiles, reach, placed);
  refuse_if_unmatched(placed, tiles.shape());
  return placed;
}

void refit_tiles(const Tiles& tiles, const Correction& correct, PlacedTiles& placed) {
  tiles.for_each(std::ssize(placed.links), [&](int64_t i) {
    Link& link = placed.links[i];
    if (link.verdict == Link::kUsed || link.verdict == Link::kContradicted) refit_link(tiles, correct, link);
  });
  placed.solution = solve_network(placed.stage.places, placed.links);
}

PlacedTiles place_as_given(const Tiles& tiles, const Arrangement& arrangement) {
  const Vector span = span_of(arrangement.places);
  const double spread = (span.cwiseQuotient(as_vector(tiles.shape())).array() + 1).prod();
  require(tiles.count() == 1 || (span.maxCoeff() >= 2 && spread < 1e4 * static_cast<double>(tiles.count())),
          "the positions span {:.4g}x{:.4g} pixels, for {} tiles of {}x{}; they seem to be in another unit", span[1],
          span[2], tiles.count(), tiles.shape()[1], tiles.shape()[2]);
  return {arrangement,
          {},
          {arrangement.places, std::vector<double>(tiles.count(), NAN), std::vector<int64_t>(tiles.count())}};
}

}  // namespace voxelmill::mosaic
