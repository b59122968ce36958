// What the tiles of a fit say besides the next step: how well the frames agree, where, and under which model.
#include <algorithm>
#include <cmath>

#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/align/pair/tile_fit.hpp"

namespace voxelmill {

TileFit TileFit::under(Model model) const {
  TileFit other = *this;
  other.model_ = model;
  return other;
}

Widening TileFit::widening(Model wider) const {
  const TileFit other = under(wider);
  const auto wide = other.step(0);
  const auto spread = other.covariance();
  if (!wide || !spread) return {};
  Widening found{extent_.corner_distance(extent_.from_unit * motion_matrix(wider, wide->motion) * extent_.to_unit, {})};
  for (int i = parameter_count(model_); i < parameter_count(wider); ++i)
    found.deviations = std::max(found.deviations, std::abs(wide->motion[i]) / std::sqrt((*spread)[i][i] + 1e-30));
  return found;
}

double TileFit::residual_px() const {
  double pull = 0, slope = 0;
  for (const Tile& tile : tiles_) {
    const Moments m = moments_of(tile, 0);
    pull += tile.weight * std::hypot(m.right[0], m.right[1]);
    slope += tile.weight * (m.left[0][0] + m.left[1][1]) / 2;
  }
  return slope > 0 ? layout_.to_frame[0] * pull / slope : INFINITY;
}

int TileFit::part_of(const Tile& tile) const {
  const Point last = extent_.to_unit(extent_.corners[3]);
  const auto along = [](double place, double end) { return std::clamp(static_cast<int>(3 * (place / end + 1)), 0, 5); };
  return 6 * along(tile.centre.y, last.y) + along(tile.centre.x, last.x);
}

double TileFit::bend_px() const {
  // Noise is not alike in two halves of a part's tiles, so it drops out of the product of their pulls.
  struct Half {
    double x = 0, y = 0, slope = 0;
  };
  std::array<std::array<Half, 2>, 36> parts{};
  std::array<int, 36> counts{};
  for (const Tile& tile : tiles_) {
    const Moments m = moments_of(tile, 0);
    const int part = part_of(tile);
    Half& half = parts[part][counts[part]++ % 2];
    half = {half.x + tile.weight * m.right[0], half.y + tile.weight * m.right[1],
            half.slope + tile.weight * (m.left[0][0] + m.left[1][1]) / 2};
  }
  double products = 0, squares = 0, slopes = 0;
  for (const auto& [one, other] : parts) {
    const double weight = one.slope > 0 && other.slope > 0 ? 1 / std::sqrt(one.slope * other.slope) : 0;
    const double product = weight * (one.x * other.x + one.y * other.y);
    products += product;
    squares += product * product;
    slopes += weight * one.slope * other.slope;
  }
  return products > 3 * std::sqrt(squares) ? layout_.to_frame[0] * std::sqrt(products / slopes) : 0;
}

Pulls TileFit::pulls() const {
  std::array<double, Pulls().size()> sums{};
  for (const Tile& tile : tiles_) {
    const Moments m = moments_of(tile, 0);
    const int part = part_of(tile);
    for (const int axis : {0, 1}) sums[2 * part + axis] += tile.weight * m.right[axis];
  }
  double squares = 1e-60;
  for (const double sum : sums) squares += sum * sum;
  Pulls scaled;
  std::ranges::transform(sums, scaled.begin(),
                         [&](double sum) { return static_cast<float>(sum / std::sqrt(squares)); });
  return scaled;
}

Point TileFit::centre_of_detail() const {
  Point sum;
  double total = 1e-30;
  for (const Tile& tile : tiles_) {
    const double shared = std::max(tile.sums.xx + tile.sums.yy, 0.0F),
                 weight = shared * shared / (tile.energy * tile.sums.n);
    sum = {sum.x + weight * tile.centre.x, sum.y + weight * tile.centre.y};
    total += weight;
  }
  return extent_.from_unit({sum.x / total, sum.y / total});
}

double TileFit::agreement() const {
  double sum = 0;
  for (const Tile& t : tiles_) sum += (t.sums.xx + t.sums.yy) / (t.energy * std::sqrt(t.sums.n));
  return sum;
}

double TileFit::agreement_power() const {
  double sum = 0;
  for (const Tile& t : tiles_) sum += std::pow((t.sums.xx + t.sums.yy) / t.energy, 2) / t.sums.n;
  return tiles_.empty() ? 0 : sum / tile_count();
}

double TileFit::correlation() const {
  double shared = 0, energy = 1e-30;
  for (const Tile& tile : tiles_) {
    shared += tile.sums.xx + tile.sums.yy;
    energy += tile.energy * tile.sums.n;
  }
  return shared / energy;
}

double TileFit::agreement_of_objects() const {
  // Unrelated frames can be laid so that one object of each is all that overlaps.
  if (2 * covered_ < static_cast<double>(layout_.across * layout_.side) * (extent_.corners[3].y / layout_.to_frame[0]))
    return 0;
  // Tiles with no detail at all are not kept, but they are the background too.
  const bool is_mostly_flat = 2 * pixels_ < covered_;
  const double background = is_mostly_flat ? 0 : quantile(tiles_, 0.5, [](const Tile& t) { return t.energy; });
  double shared = 0, excess = 0, pixels = 0;
  for (const Tile& tile : tiles_) {
    if (tile.energy < 2 * background) continue;
    shared += tile.sums.xx + tile.sums.yy;
    excess += (tile.energy - background) * tile.sums.n;
    pixels += tile.sums.n;
  }
  const double chance = background * std::sqrt(pixels * layout_.noise_area() / 4);
  return shared > 30 * chance ? std::min(shared / excess, 1.0) : 0;
}

}  // namespace voxelmill
