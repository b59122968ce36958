#include "voxelmill/align/pair/tile_fit.hpp"
#include "voxelmill/align/pair/quantile.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace voxelmill {
namespace {

/// The share of signal in a tile's gradients along each direction, as the xx, xy and yy of a symmetric matrix. Along a
/// straight edge there is only noise, which would otherwise vote too.
std::array<double, 3> trust_of(const TileSums& t, double noise_energy) {
  const double mean = (t.xx + t.yy + t.discord / 2.0) / 2, skew = (t.xx - t.yy) / 2.0,
               spread = std::hypot(skew, t.xy) + 1e-30;
  const auto share = [&](double energy) {
    return std::clamp(1 - noise_energy * t.n / 2 / std::max(energy, 1e-30), 0.05, 1.0);
  };
  const double middle = (share(mean + spread) + share(mean - spread)) / 2,
               half = (share(mean + spread) - share(mean - spread)) / 2;
  return {middle + half * skew / spread, half * t.xy / spread, middle - half * skew / spread};
}

/// Turns a tile's equations over (gx, gy, s, 1) into those over a model's parameters, a gain and an offset.
template <int kCount>
void add_moments(NormalEquations& equations, const Point* basis, const std::array<std::array<double, 4>, 4>& left,
                 const std::array<double, 4>& right, double weight) {
  const auto widened = [&](const std::array<double, 4>& row) {
    std::array<double, kCount + 2> wide;
    for (int i = 0; i < kCount; ++i) wide[i] = basis[i].x * row[0] + basis[i].y * row[1];
    wide[kCount] = row[2], wide[kCount + 1] = row[3];
    return wide;
  };
  const std::array rows{widened(left[0]), widened(left[1]), widened(left[2]), widened(left[3])};
  const auto score = widened(right);
  for (int j = 0; j < kCount + 2; ++j) {
    equations.right[j] -= weight * score[j];
    for (int i = 0; i < kCount; ++i)
      equations.left[i][j] += weight * (basis[i].x * rows[0][j] + basis[i].y * rows[1][j]);
    equations.left[kCount][j] += weight * rows[2][j];
    equations.left[kCount + 1][j] += weight * rows[3][j];
  }
}

}  // namespace

TileFit::TileFit(Model model, const Extent& extent, const TileLayout& layout, const std::vector<TileSums>& sums)
    : model_(model), extent_(extent), layout_(layout) {
  const auto energy_of = [](const TileSums& t) { return (t.xx + t.yy + t.discord / 2.0) / t.n; };
  const auto is_filled = [&](const TileSums& t) { return 4 * t.n >= static_cast<float>(layout.side * layout.side); };
  tiles_.reserve(sums.size());
  double strongest = 0;
  for (const TileSums& t : sums) strongest = is_filled(t) ? std::max(strongest, energy_of(t)) : strongest;
  const double pixels_per_unit = extent.radius / layout.to_frame[0];
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const TileSums& t = sums[i];
    covered_ += t.n;
    // Padding and saturation have no noise, and would pass for the most reliable tiles.
    if (!is_filled(t) || !(energy_of(t) > 1e-7 * strongest)) continue;
    const int64_t row = i / layout.across, column = i % layout.across;
    const Point centre = extent.to_unit(layout.to_frame({0.5 + layout.side * (static_cast<double>(column) + 0.5),
                                                         0.5 + layout.side * (static_cast<double>(row) + 0.5)}));
    Tile tile{t, centre, motion_basis(centre, centre), std::max(0.0, (t.e_e - 1.0 * t.e * t.e / t.n) / t.n),
              energy_of(t)};
    for (Point& move : tile.basis) move = {move.x * pixels_per_unit, move.y * pixels_per_unit};
    tiles_.push_back(tile);
    pixels_ += t.n;
  }
  if (tiles_.empty()) return;

  const double floor = quantile(tiles_, 0.5, [](const Tile& t) { return t.variance; }) + 1e-8 * strongest;
  const double noise_energy = quantile(tiles_, 0.25, [](const Tile& t) { return t.sums.discord / (2.0 * t.sums.n); });
  for (Tile& tile : tiles_) {
    tile.trust = trust_of(tile.sums, noise_energy);
    tile.weight = 1 / (tile.variance + floor);
  }
  // Half of a chi-squared of one degree lies below 0.455.
  const double area = layout.noise_area();
  const double excess =
      quantile(tiles_, 0.5,
               [&](const Tile& t) { return t.sums.e * t.sums.e / t.sums.n / (area * (t.variance + 1e-3 * floor)); }) /
      0.455;
  mean_share_ = std::clamp(1 / (excess + 1e-30), 1e-3, 1.0);
}

TileFit::Moments TileFit::moments_of(const Tile& tile, double damping) const {
  const TileSums& t = tile.sums;
  const double extra = damping * t.discord / 8;
  Moments m{{{{t.xx + extra, t.xy, t.gx_s, t.gx},
              {t.xy, t.yy + extra, t.gy_s, t.gy},
              {t.gx_s, t.gy_s, t.s_s, t.s},
              {t.gx, t.gy, t.s, t.n}}},
            {t.gx_e, t.gy_e, t.s_e, t.e}};
  const std::array<double, 4> totals = m.left[3];
  for (int i = 0; i < 4; ++i) {
    const double part = (1 - mean_share_) * totals[i] / t.n;
    for (int j = 0; j < 4; ++j) m.left[i][j] -= part * totals[j];
    m.right[i] -= part * t.e;
  }
  const auto trusted = [&](double& x, double& y) {
    std::tie(x, y) = std::pair(tile.trust[0] * x + tile.trust[1] * y, tile.trust[1] * x + tile.trust[2] * y);
  };
  trusted(m.right[0], m.right[1]);
  for (int j = 0; j < 4; ++j) trusted(m.left[0][j], m.left[1][j]);
  // The right side fixes the answer. The left only sets the pace, and is kept symmetric.
  m.left[0][1] = m.left[1][0] = (m.left[0][1] + m.left[1][0]) / 2;
  for (int j = 2; j < 4; ++j) std::tie(m.left[j][0], m.left[j][1]) = std::pair(m.left[0][j], m.left[1][j]);
  return m;
}

NormalEquations::Vector TileFit::score_of(const Tile& tile, const std::array<double, 4>& right) const {
  const int count = parameter_count(model_);
  NormalEquations::Vector score{};
  for (int i = 0; i < count; ++i) score[i] = tile.basis[i].x * right[0] + tile.basis[i].y * right[1];
  score[count] = right[2];
  score[count + 1] = right[3];
  return score;
}

void TileFit::add(NormalEquations& equations, const Tile& tile, const Moments& moments, double weight) const {
  // By the number of parameters. This loop is most of the host's time, and unrolls only if that is a constant.
  constexpr std::array kByCount{add_moments<2>, add_moments<3>, add_moments<4>, add_moments<5>,
                                add_moments<6>, add_moments<7>, add_moments<8>};
  kByCount[equations.size - 4](equations, tile.basis.data(), moments.left, moments.right, weight);
}

std::optional<TileFit::Step> TileFit::step(double damping) const {
  const int count = parameter_count(model_);
  NormalEquations equations{.size = count + 2};
  for (const Tile& tile : tiles_) add(equations, tile, moments_of(tile, damping), tile.weight);
  const auto solution = equations.solve();
  if (!solution) return std::nullopt;
  // e + γ s + β = 0, with e = m - r and s = (m + r) / 2, solved for r.
  const double gamma = std::clamp((*solution)[count], -1.0, 1.0), beta = (*solution)[count + 1];
  Step step{.gain = (2 + gamma) / (2 - gamma), .offset = 2 * beta / (2 - gamma)};
  std::copy_n(solution->begin(), count, step.motion.begin());
  return step;
}

TileFit::Step TileFit::brightness_step() const {
  double r = 0, m = 0, r_spread = 0, m_spread = 0;
  for (const Tile& tile : tiles_) {
    const TileSums& t = tile.sums;
    r += t.s - t.e / 2.0;
    m += t.s + t.e / 2.0;
    const double common = t.s_s - 1.0 * t.s * t.s / t.n + t.n * tile.variance / 4,
                 cross = t.s_e - 1.0 * t.s * t.e / t.n;
    r_spread += std::sqrt(std::max(common - cross, 0.0));
    m_spread += std::sqrt(std::max(common + cross, 0.0));
  }
  if (!(r_spread > 0 && m_spread > 0)) return {};
  return {.gain = r_spread / m_spread, .offset = (r - m * r_spread / m_spread) / pixels_};
}

Brightness TileFit::with_noise_model(Brightness brightness) const {
  // A straight line through the tiles' variances against their means, with each held to its own size.
  const double typical = quantile(tiles_, 0.5, [](const Tile& t) { return t.variance; });
  const double middle = quantile(tiles_, 0.5, [](const Tile& t) { return t.sums.s / t.sums.n; });
  NormalEquations line{.size = 2};
  for (const Tile& tile : tiles_) {
    const double ratio = tile.variance / typical;
    if (ratio < 3) line.add({1, tile.sums.s / tile.sums.n - middle}, ratio, 1 / (0.2 + ratio));
  }
  const auto solution = line.solve();
  if (!solution || (*solution)[0] <= 0 || (*solution)[1] <= 0) return brightness;
  brightness.noise_slope = (*solution)[1] / (*solution)[0];
  brightness.noise_at_zero = 1 - brightness.noise_slope * middle;
  return brightness;
}

double TileFit::uncertainty_px() const {
  const auto known = covariance();
  return known ? corner_uncertainty(model_, extent_, *known) : INFINITY;
}

std::optional<NormalEquations::Square> TileFit::covariance() const {
  const int size = parameter_count(model_) + 2;
  if (tile_count() < size / 2 + 2) return std::nullopt;
  // What independent noise in the two images could add to the slope by chance is taken off it.
  const double area = layout_.noise_area(), chance = -6 * std::sqrt(area / pixels_);
  // A tile's own mean, and its neighbours, hide a part of the noise from its sums.
  const double hidden = 1.15 + std::min(1.2 * area / (layout_.side * layout_.side), 1.0);
  NormalEquations slope{.size = size}, scatter{.size = size}, noise{.size = size};
  double shares = 0, squared_shares = 0;
  for (const Tile& tile : tiles_) {
    const Moments moments = moments_of(tile, chance);
    const double share = tile.weight * (moments.left[0][0] + moments.left[1][1]);
    shares += share;
    squared_shares += share * share;
    add(slope, tile, moments, tile.weight);
    add(noise, tile, moments_of(tile, 1), tile.weight * tile.weight * tile.variance * area / 2 * hidden);
  }
  // The scatter is that about the best answer, which under a wider model is still a step away.
  const NormalEquations::Vector rest = slope.solve().value_or(NormalEquations::Vector{});
  for (const Tile& tile : tiles_) {
    Moments moments = moments_of(tile, chance);
    std::array<double, 4> change{0, 0, rest[size - 2], rest[size - 1]};
    for (int i = 0; i < size - 2; ++i) {
      change[0] += rest[i] * tile.basis[i].x;
      change[1] += rest[i] * tile.basis[i].y;
    }
    for (int n = 0; n < 16; ++n) moments.right[n / 4] += moments.left[n / 4][n % 4] * change[n % 4];
    scatter.add(score_of(tile, moments.right), 0,
                1.3 * tile.weight * tile.weight * tile_count() / (tile_count() - size / 2.0));
  }
  const auto inverse = slope.inverse();
  if (!inverse || std::min(slope.left[0][0], slope.left[1][1]) < 1e-5 * std::max(slope.left[0][0], slope.left[1][1]))
    return std::nullopt;
  // Where a few tiles hold all the detail, they fit their own noise, and their shot noise lies just where it is.
  const double few = 1 + std::min(4 * squared_shares / (shares * shares + 1e-60), 3.0);
  const auto sandwiched = [&](const NormalEquations::Square& filling) {
    NormalEquations::Square half{}, whole{};
    for (int n = 0; n < size * size * size; ++n)
      half[n / size / size][n % size] +=
          (*inverse)[n / size / size][n / size % size] * filling[n / size % size][n % size];
    for (int n = 0; n < size * size * size; ++n)
      whole[n / size / size][n % size] +=
          few * half[n / size / size][n / size % size] * (*inverse)[n / size % size][n % size];
    return whole;
  };
  const NormalEquations::Square by_scatter = sandwiched(scatter.left), by_noise = sandwiched(noise.left);
  return corner_uncertainty(model_, extent_, by_scatter) > corner_uncertainty(model_, extent_, by_noise) ? by_scatter
                                                                                                         : by_noise;
}

}  // namespace voxelmill
