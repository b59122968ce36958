#include "voxelmill/align/stitch/shading.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <span>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::mosaic {
namespace {

constexpr int kTerms = 16, kDark = kTerms;
constexpr int64_t kFieldSide = 65, kMostOverlaps = 96;
using Terms = Eigen::Matrix<double, kTerms, 1>;
/// The terms' coefficients, then the camera's offset.
using Unknowns = Eigen::Matrix<double, kTerms + 1, 1>;
using Normal = Eigen::Matrix<double, kTerms + 1, kTerms + 1>;

/// How large each term's coefficient is expected to be. Overlaps show little of a tile's middle, so this decides there.
const Terms kExpected{0.1, 0.1, 0.3, 0.05, 0.05, 0.04, 0.01, 0.01, 0.01, 0.01, 0.01, 0.005, 0.005, 0.005, 0.005, 0.005};
/// By how much a whole overlap may differ for other reasons, such as bleaching or the lamp's flicker.
constexpr double kExpectedFlicker = 0.01;

/// At a pixel of a tile.
Terms terms_at(double row, double column, const Whole& shape) {
  const auto height = static_cast<double>(shape[1]), width = static_cast<double>(shape[2]);
  const double unit = std::sqrt((height * height + width * width) / 8);
  const double y = (row - (height - 1) / 2) / unit, x = (column - (width - 1) / 2) / unit, r2 = x * x + y * y;
  return {x,         y,         r2,        x * x - y * y, x * y,         r2 * r2,       r2 * r2 * r2,  x * x * x,
          x * x * y, x * y * y, y * y * y, x * x * x * x, x * x * x * y, x * x * y * y, x * y * y * y, y * y * y * y};
}

/// A small part of an overlap.
struct Cell {
  double mean, difference;  // Of the two tiles' values.
  Terms terms;              // In the first tile, less those in the second.
  double misfit = 0, noise = 0;
};
using Overlap = std::vector<Cell>;

Overlap cells_of(const Tiles& tiles, int channel, const Link& link, const Places& places) {
  const Whole offset = rounded(places[link.second] - places[link.first]), &shape = tiles.shape();
  const Extent shared = shared_extent(shape, offset);
  const Whole factor =
      Whole(shape[0], std::max<int64_t>(shape[1] / 40, 4), std::max<int64_t>(shape[2] / 40, 4)).min(shared.size);
  const Patch first = tiles.read(link.first, channel, shared, factor);
  const Patch second = tiles.read(link.second, channel, {shared.start - offset, shared.size}, factor);
  Overlap cells;
  for (int64_t i = 0; i < first.values.size(); ++i) {
    const double a = first.values[i], b = second.values[i];
    // Saturated or cleared pixels are equal whatever the shading.
    if (!std::isfinite(a + b) || (a == b && a == std::round(a))) continue;
    const Whole corner = shared.start + factor * Whole(0, i / first.size[2], i % first.size[2]);
    const Vector own = as_vector(corner) + as_vector(factor - 1) / 2, other = own - as_vector(offset);
    cells.push_back({(a + b) / 2, a - b, terms_at(own[1], own[2], shape) - terms_at(other[1], other[2], shape)});
  }
  return cells;
}

/// Each cell's noise is the typical misfit of cells as bright. They are in order of brightness.
void estimate_noise(const std::vector<Cell*>& cells, double least) {
  const size_t classes = std::clamp<size_t>(cells.size() / 100, 1, 12);
  for (size_t i = 0; i < classes; ++i) {
    const std::span alike(cells.data() + i * cells.size() / classes, cells.data() + (i + 1) * cells.size() / classes);
    std::vector<double> sizes;
    for (const Cell* cell : alike) sizes.push_back(std::abs(cell->misfit));
    const auto middle = sizes.begin() + std::ssize(sizes) / 2;
    std::nth_element(sizes.begin(), middle, sizes.end());
    for (Cell* cell : alike) cell->noise = std::max(1.4826 * *middle, least);
  }
}

/// Fits difference = (mean - dark) · 2 tanh(δ / 2), where δ is the difference of the shading's logarithms, by
/// reweighted Gauss-Newton steps.
class ShadingFit {
 public:
  ShadingFit(std::vector<Overlap> overlaps, std::optional<double> dark)
      : overlaps_(std::move(overlaps)), flickers_(overlaps_.size()) {
    for (Overlap& overlap : overlaps_) {
      for (Cell& cell : overlap) cells_.push_back(&cell);
    }
    unknowns_[kDark] = dark.value_or(0);
    if (cells_.size() < 32) return;
    std::ranges::sort(cells_, {}, &Cell::mean);
    const double least_noise = 1e-4 * (std::abs(cells_[cells_.size() * 9 / 10]->mean) + 1e-20);
    // The offset lies between 0 and the darkest that was seen.
    const double darkest = dark ? 0 : std::max(cells_[cells_.size() / 50]->mean, 0.0);
    for (int round = 0; round < 10; ++round) {
      for (size_t i = 0; i < overlaps_.size(); ++i) {
        for (Cell& cell : overlaps_[i])
          cell.misfit = cell.difference - (cell.mean - unknowns_[kDark]) * contrast(cell, i);
      }
      estimate_noise(cells_, least_noise);
      step(darkest);
    }
  }

  /// Whether the overlaps differ, as shading makes them, far beyond chance.
  bool is_needed() const { return evidence_ > 50; }
  double dark() const { return unknowns_[kDark]; }
  double shading_at(const Terms& terms) const { return std::exp(unknowns_.head<kTerms>().dot(terms)); }

 private:
  double contrast(const Cell& cell, size_t overlap) const {
    return 2 * std::tanh((unknowns_.head<kTerms>().dot(cell.terms) + flickers_[overlap]) / 2);
  }

  void step(double darkest) {
    struct Flicker {
      Unknowns coupling = Unknowns::Zero();
      double weight = 1 / (kExpectedFlicker * kExpectedFlicker), pull = 0;
    };
    std::vector<Flicker> flickers(overlaps_.size());
    Normal normal = Normal::Zero();
    Unknowns pull = Unknowns::Zero();
    for (size_t i = 0; i < overlaps_.size(); ++i) {
      Flicker& flicker = flickers[i];
      flicker.pull = -flicker.weight * flickers_[i];
      for (const Cell& cell : overlaps_[i]) {
        const double weight = 1 / (cell.noise * cell.noise + cell.misfit * cell.misfit / 6);
        const double ratio = contrast(cell, i), rate = (cell.mean - dark()) * (1 - ratio * ratio / 4);
        Unknowns slopes;
        slopes << rate * cell.terms, -ratio;
        normal.noalias() += (weight * slopes).lazyProduct(slopes.transpose());
        pull += weight * cell.misfit * slopes;
        flicker.coupling += weight * rate * slopes;
        flicker.weight += weight * rate * rate;
        flicker.pull += weight * rate * cell.misfit;
      }
      normal -= flicker.coupling.lazyProduct(flicker.coupling.transpose()) / flicker.weight;
      pull -= flicker.coupling * flicker.pull / flicker.weight;
    }
    const Terms coefficients = unknowns_.head<kTerms>(), priors = kExpected.cwiseAbs2().cwiseInverse();
    evidence_ = coefficients.dot(normal.topLeftCorner<kTerms, kTerms>() * coefficients);
    normal.diagonal().head<kTerms>() += priors;
    pull.head<kTerms>() -= priors.cwiseProduct(coefficients);

    Unknowns change = Unknowns::Zero();
    if (darkest > 0) {
      normal(kDark, kDark) += 4 / (darkest * darkest);
      pull[kDark] -= 4 / (darkest * darkest) * dark();
      change[kDark] = std::clamp(dark() + Unknowns(normal.ldlt().solve(pull))[kDark], 0.0, darkest) - dark();
    }
    pull -= normal.col(kDark) * change[kDark];
    normal.row(kDark).setZero();
    normal.col(kDark).setZero();
    normal(kDark, kDark) = 1;
    pull[kDark] = change[kDark];
    change = normal.ldlt().solve(pull);
    unknowns_ += change;
    for (size_t i = 0; i < flickers.size(); ++i)
      flickers_[i] += (flickers[i].pull - flickers[i].coupling.dot(change)) / flickers[i].weight;
  }

  std::vector<Overlap> overlaps_;
  std::vector<Cell*> cells_;
  std::vector<double> flickers_;
  Unknowns unknowns_ = Unknowns::Zero();
  double evidence_ = 0;
};

Eigen::Map<Eigen::ArrayXf> values_of(const Array& frames, int64_t channel) {
  return {frames[channel].data<float>(), frames[channel].count()};
}

std::vector<double> for_each_channel(const std::vector<double>& dark, int channels) {
  require(dark.size() <= 1 || std::ssize(dark) == channels, "dark has {} numbers, but the tiles have {} channels",
          dark.size(), channels);
  return dark.size() <= 1 ? std::vector<double>(channels, dark.empty() ? 0 : dark[0]) : dark;
}

}  // namespace

Shading estimate_shading(const Tiles& tiles, const Places& places, const std::vector<double>& dark) {
  const std::vector<Link> pairs = overlapping_pairs(places, tiles.shape(), true);
  const int64_t count = std::min(std::ssize(pairs), kMostOverlaps);
  Shading shading{Array::empty(DType::kF32, {tiles.channels(), kFieldSide, kFieldSide}),
                  for_each_channel(dark, tiles.channels())};
  bool is_needed = false;
  for (int channel = 0; channel < tiles.channels(); ++channel) {
    std::vector<Overlap> overlaps(count);
    tiles.for_each(count, [&](int64_t i) {
      // Even steps could fall on pairs of one direction only.
      const int64_t first = i * std::ssize(pairs) / count, choices = (i + 1) * std::ssize(pairs) / count - first;
      overlaps[i] = cells_of(tiles, channel, pairs[first + i * i / 3 % choices], places);
    });
    const ShadingFit fit(std::move(overlaps), dark.empty() ? std::nullopt : std::optional(shading.dark[channel]));
    auto field = values_of(shading.field, channel);
    const Vector step = as_vector(tiles.shape() - 1) / (kFieldSide - 1);
    for (int64_t i = 0; i < field.size(); ++i) {
      const Vector place = step.cwiseProduct(as_vector({0, i / kFieldSide, i % kFieldSide}));
      field[i] = static_cast<float>(fit.shading_at(terms_at(place[1], place[2], tiles.shape())));
    }
    field /= field.mean();
    if (fit.is_needed() && field.maxCoeff() > 1.01F * field.minCoeff()) {
      is_needed = true;
      shading.dark[channel] = fit.dark();
    } else {
      field = 1;
    }
  }
  if (!is_needed) shading.field = {};
  return shading;
}

Correction evening_out(const Tiles& tiles, const Shading& shading) {
  return [&](Layers& layers, const Whole& start) {
    const int64_t rows = shading.field.shape(1), columns = shading.field.shape(2);
    const auto node_and_share = [&](int axis, int64_t pixel, int64_t nodes) {
      const double place = static_cast<double>((start[axis] + pixel) * (nodes - 1)) /
                           static_cast<double>(std::max<int64_t>(tiles.shape()[axis] - 1, 1));
      const int64_t node = std::min(static_cast<int64_t>(place), nodes - 2);
      return std::pair(node, static_cast<float>(place - static_cast<double>(node)));
    };
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      Patch& patch = layers[layer];
      const int channel = tiles.compared()[layer];
      const auto dark = static_cast<float>(shading.dark[channel]);
      const auto field = values_of(shading.field, channel);
      for (int64_t row = 0; row < patch.size[0] * patch.size[1]; ++row) {
        const auto [top, down] = node_and_share(1, row % patch.size[1], rows);
        const Eigen::ArrayXf line =
            (1 - down) * field.segment(top * columns, columns) + down * field.segment((top + 1) * columns, columns);
        for (int64_t x = 0; x < patch.size[2]; ++x) {
          const auto [left, across] = node_and_share(2, x, columns);
          float& value = patch.values[row * patch.size[2] + x];
          value = (value - dark) / (line[left] + across * (line[left + 1] - line[left]));
        }
      }
    }
  };
}

Shading shading_of_flat(const Image& flat, int channels, const std::vector<double>& dark) {
  StagePtr stage = cast(stage_of(flat), DType::kF32);
  const std::vector<int> plane = spatial_axes(stage->layout(), 2, "shading");
  std::vector<int> order;
  for (int axis = 0; axis < stage->layout().ndim(); ++axis) {
    if (std::ranges::count(plane, axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), plane.begin(), plane.end());
  stage = transpose(stage, order);
  Array frames = evaluate(stage, {.device = "cpu", .out = Array::empty(DType::kF32, stage->layout().shape)}).data;
  require(frames.shape(-2) > 1 && frames.shape(-1) > 1, "shading is {}; it needs at least 2x2 pixels",
          to_text(flat.data.shape()));
  frames = frames.reshape({-1, frames.shape(-2), frames.shape(-1)});
  require(frames.shape(0) == 1 || frames.shape(0) == channels,
          "shading has {} frames, but the tiles have {} channels; give one frame, or one for each", frames.shape(0),
          channels);
  Shading shading{Array::empty(DType::kF32, {channels, frames.shape(1), frames.shape(2)}),
                  for_each_channel(dark, channels)};
  for (int channel = 0; channel < channels; ++channel) {
    auto field = values_of(shading.field, channel);
    field = values_of(frames, channel % frames.shape(0)) - static_cast<float>(shading.dark[channel]);
    require(field.isFinite().all() && (field > 0).all(), "shading must be finite and above dark ({}) everywhere",
            shading.dark[channel]);
    field /= static_cast<float>(field.cast<double>().mean());
  }
  return shading;
}

Array flat_of(const Shading& shading) {
  Array flat = Array::empty(DType::kF32, shading.field.shape());
  for (int64_t channel = 0; channel < flat.shape(0); ++channel) {
    const auto dark = static_cast<float>(shading.dark[channel]);
    values_of(flat, channel) = dark + std::max(std::abs(dark), 1.0F) * values_of(shading.field, channel);
  }
  return flat;
}

}  // namespace voxelmill::mosaic
