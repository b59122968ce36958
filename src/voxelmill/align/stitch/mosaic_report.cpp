#include "voxelmill/align/stitch/mosaic_report.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"

namespace voxelmill::mosaic {
namespace {

constexpr std::array kVerdictNames{"used", "empty", "no match", "ambiguous", "contradicted"};
constexpr double kMostUncertaintyPx = 2;
constexpr size_t kMostListed = 200;

std::vector<double> last_of(const Vector& vector, int axes) { return {vector.end() - axes, vector.end()}; }

double residual_of(const Link& link, const Places& places) {
  const bool was_found = link.verdict == Link::kUsed || link.verdict == Link::kContradicted;
  return was_found ? (link.offset - places[link.second] + places[link.first]).norm() : NAN;
}

/// Why each tile's place rests on the stage, or "".
std::vector<std::string> reasons_of(const PlacedTiles& placed) {
  const std::vector<int64_t>& groups = placed.solution.groups;
  std::vector<int> overlaps(groups.size()), structured(groups.size()), used(groups.size());
  for (const Link& link : placed.links) {
    for (const int side : {0, 1}) {
      const int64_t tile = side == 0 ? link.first : link.second;
      ++overlaps[tile];
      structured[tile] += link.has_structure[side] ? 1 : 0;
      used[tile] += link.verdict == Link::kUsed ? 1 : 0;
    }
  }
  std::vector<std::string> reasons;
  for (size_t tile = 0; tile < groups.size(); ++tile) {
    const bool is_vague = placed.solution.uncertainty_px[tile] > kMostUncertaintyPx;
    reasons.emplace_back(groups[tile] == 0       ? (is_vague ? "its overlaps show too little" : "")
                         : used[tile] > 0        ? "it is matched only within a separate group"
                         : overlaps[tile] == 0   ? "it overlaps no other"
                         : structured[tile] == 0 ? "its overlaps are empty"
                                                 : "its overlaps match no neighbour");
  }
  return reasons;
}

void warn_of_doubts(const std::vector<std::string>& reasons) {
  std::map<std::string, std::vector<size_t>> tiles;
  for (size_t tile = 0; tile < reasons.size(); ++tile) {
    if (!reasons[tile].empty()) tiles[reasons[tile]].push_back(tile);
  }
  for (auto& [reason, numbers] : tiles) {
    const size_t count = numbers.size();
    numbers.resize(std::min<size_t>(count, 20));
    warn(fmt::format("{} {}{} placed by the stage and the neighbours, since {}{}", count == 1 ? "tile" : "tiles",
                     fmt::join(numbers, ", "),
                     count == 1   ? " is"
                     : count > 20 ? fmt::format(" and {} more are", count - 20)
                                  : " are",
                     count == 1 ? "" : "for each, ", reason));
  }
}

/// The tiles' outlines, with a line for each link that is used.
Array link_map(const PlacedTiles& placed, const Whole& tile) {
  const Places& places = placed.solution.places;
  const Vector size = as_vector(tile);
  Vector far = size;
  for (const Vector& place : places) far = far.cwiseMax(place + size);
  const double scale = 640 / far.tail<2>().maxCoeff();
  const Whole shape = rounded(scale * far) + 2;
  Array map = Array::zeros(DType::kU8, {shape[1], shape[2]});
  const auto draw = [&](const Vector& from, const Vector& to, uint8_t gray) {
    const int steps = static_cast<int>(2 * scale * (to - from).tail<2>().norm()) + 1;
    for (int step = 0; step <= steps; ++step) {
      const Whole at = rounded(scale * (from + (to - from) * step / steps)).max(0).min(shape - 1);
      map.data<uint8_t>()[at[1] * shape[2] + at[2]] = gray;
    }
  };
  for (const Vector& place : places) {
    for (const Vector& corner : {Vector(0, size[1], 0), Vector(0, 0, size[2])}) {
      draw(place, place + corner, 90);
      draw(place + corner, place + size, 90);
    }
  }
  for (const Link& link : placed.links) {
    if (link.verdict == Link::kUsed) draw(places[link.first] + size / 2, places[link.second] + size / 2, 255);
  }
  return map;
}

void add_shading(const Shading& shading, Report& report) {
  if (!shading.field) return;
  report.set("dark", shading.dark);
  Figure figure{"Shading that was removed"};
  std::vector<std::string> depths;
  for (int64_t channel = 0; channel < std::min<int64_t>(shading.field.shape(0), 6); ++channel) {
    const Array field = shading.field[channel], gray = Array::empty(DType::kU8, field.shape());
    const Eigen::Map<const Eigen::ArrayXf> values(field.data<float>(), field.count());
    Eigen::Map<Eigen::Array<uint8_t, Eigen::Dynamic, 1>>(gray.data<uint8_t>(), gray.count()) =
        (values * (255 / values.maxCoeff())).cast<uint8_t>();
    depths.push_back(fmt::format("{:.0f}%", 100 * (1 - values.minCoeff() / values.maxCoeff())));
    figure.pictures.push_back({fmt::format("Channel {}: {} darker at worst, above an offset of {:.4g}", channel,
                                           depths.back(), shading.dark[channel]),
                               gray});
  }
  report.notes.push_back(fmt::format("Removed a shading of up to {}", fmt::join(depths, ", ")));
  report.figures.push_back(std::move(figure));
}

void add_links(const PlacedTiles& placed, int axes, Report& report) {
  Table links{{"first", "second", "verdict", "offset_px", "correlation", "residual_px"}};
  Table left_out{{"Tiles", "Verdict", "Correlation"}};
  Chart chart{"What is left of each link, in pixels", "link", {{"residual"}}};
  std::vector<double> residuals;
  for (const Link& link : placed.links) {
    const double residual = residual_of(link, placed.solution.places);
    const std::string verdict = kVerdictNames[link.verdict];
    const Vector offset = std::isnan(residual) ? Vector::Constant(NAN) : link.offset;
    chart.lines[0].values.push_back(link.verdict == Link::kUsed ? residual : NAN);
    if (link.verdict == Link::kUsed) {
      residuals.push_back(residual);
    } else if (link.verdict != Link::kEmpty) {
      chart.marked.push_back(std::ssize(links.rows));
      if (left_out.rows.size() < kMostListed)
        left_out.rows.push_back(
            {fmt::format("{} and {}", link.first, link.second), verdict, fmt::format("{:.2f}", link.correlation)});
    }
    links.rows.push_back({link.first, link.second, verdict, last_of(offset, axes), link.correlation, residual});
  }
  report.tables.emplace_back("links", std::move(links));
  if (residuals.empty()) return;
  std::ranges::sort(residuals);
  report.set("residual_px", residuals[residuals.size() / 2]);
  const size_t tiles = placed.solution.places.size();
  std::string& note = report.notes.emplace_back(
      fmt::format("Placed {} tiles by {} of {} overlaps", tiles, residuals.size(), placed.links.size()));
  // Without a loop there is nothing to disagree with.
  if (residuals.size() + std::ranges::max(placed.solution.groups) >= tiles)
    note += fmt::format(", which agree within {:.2f} px (at worst {:.2f})", residuals[residuals.size() / 2],
                        residuals.back());
  report.charts.push_back(std::move(chart));
  if (!left_out.rows.empty()) report.listings.emplace_back("Overlaps that were left out", std::move(left_out));
}

}  // namespace

Report mosaic_report(const PlacedTiles& placed, const Shading& shading, const Whole& tile, int axes) {
  const Solution& solution = placed.solution;
  const std::vector<std::string> reasons = reasons_of(placed);
  warn_of_doubts(reasons);
  Report report;
  if (!placed.stage.change.empty()) report.notes.push_back("Corrected the given positions: " + placed.stage.change);
  report.set("stage_correction", placed.stage.change);
  Table tiles{{"ok", "reason", "uncertainty_px", "group"}};
  std::vector<std::vector<double>> positions;
  std::vector<int64_t> by_stage;
  for (size_t i = 0; i < reasons.size(); ++i) {
    positions.push_back(last_of(solution.places[i], axes));
    if (!reasons[i].empty()) by_stage.push_back(static_cast<int64_t>(i));
    tiles.rows.push_back({reasons[i].empty(), reasons[i], solution.uncertainty_px[i], solution.groups[i]});
  }
  report.set("positions_px", positions);
  report.set("placed_by_stage", by_stage);
  report.tables.emplace_back("tiles", std::move(tiles));
  add_links(placed, axes, report);
  if (placed.links.empty()) report.notes.push_back(fmt::format("Placed {} tiles as given", reasons.size()));
  report.figures.push_back({"Tile links", {{"A line joins tiles whose overlap was used", link_map(placed, tile)}}});
  add_shading(shading, report);
  return report;
}

}  // namespace voxelmill::mosaic
