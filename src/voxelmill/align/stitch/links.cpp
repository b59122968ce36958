#include "voxelmill/align/stitch/links.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <numeric>
#include <set>

#include "voxelmill/align/stitch/search.hpp"
#include "voxelmill/align/stitch/subpixel.hpp"

namespace voxelmill::mosaic {
namespace {

constexpr int64_t kLeastShared = 4;
/// Of the binned patches that are searched, and of each window that is compared at full resolution.
constexpr int64_t kSearchPixels = 1 << 17, kWindowPixels = 1 << 17;
constexpr int64_t kMostWindows = 3;

Extent widened(const Extent& extent, const Whole& margin, const Whole& shape) {
  const Whole start = (extent.start - margin).max(0);
  return {start, (extent.start + extent.size + margin).min(shape) - start};
}

/// Parts of a large overlap, spread along it. One lies around `best`.
std::vector<Extent> windows_in(const Extent& shared, const Whole& best, bool is_volume) {
  Whole size = shared.size;
  const auto pixels = [&] { return is_volume ? size.prod() : size.tail<2>().prod(); };
  int longest = 0;
  while (pixels() > kWindowPixels) {
    (size * Whole(is_volume ? 1 : 0, 1, 1)).maxCoeff(&longest);
    size[longest] = size[longest] * 3 / 4;
  }
  const Whole room = shared.size - size, first = (best - shared.start - size / 2).max(0).min(room);
  const int64_t count = std::min((shared.size / size).maxCoeff(&longest), kMostWindows);
  std::vector<Extent> windows;
  for (int64_t i = 0; i < count; ++i) {
    Whole start = first;
    start[longest] =
        std::min((first[longest] + i * shared.size[longest] / count) % shared.size[longest], room[longest]);
    windows.push_back({shared.start + start, size});
  }
  return windows;
}

/// Sets the link's offset and information, or gives false. `correct` may be empty.
bool refine(const Tiles& tiles, const Vector& doubt, const Correction& correct, Link& link) {
  const Whole whole = rounded(link.offset);
  const Extent shared = shared_extent(tiles.shape(), whole);
  if ((shared.size == 0).any()) return false;
  const Whole factor(tiles.is_volume() ? 1 : shared.size[0], 1, 1);
  const auto add = [&](Layers& all, int64_t tile, const Extent& window) {
    Layers layers = tiles.read_layers(tile, window, factor);
    if (correct) correct(layers, window.start);
    std::ranges::move(layers, std::back_inserter(all));
  };
  Layers first, second;
  for (const Extent& window : windows_in(shared, link.best_place, tiles.is_volume())) {
    add(first, link.first, window);
    add(second, link.second, {window.start - whole, window.size});
  }
  const std::optional<Shift> shift = fit_shift(first, second, link.offset - as_vector(whole), doubt);
  if (!shift) return false;
  link.offset = shift->offset + as_vector(whole);
  // Photon noise is greatest where the features are, which the fit does not know.
  link.information = blunted(shift->information / 2, link.added_error_px);
  return true;
}

}  // namespace

Square blunted(const Square& information, double error_px) {
  return (Square::Identity() + error_px * error_px * information).inverse() * information;
}

std::vector<Link> overlapping_pairs(const Places& places, const Whole& shape, bool with_corners) {
  const size_t most = (shape[0] > 1 ? 6 : 4) * (with_corners ? 3 : 1) + 2;
  std::vector<int64_t> order(places.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t tile) { return places[tile][2]; });
  std::vector<std::vector<std::pair<int64_t, int64_t>>> neighbours(places.size());
  for (size_t i = 0; i < order.size(); ++i) {
    for (size_t j = i + 1; j < order.size(); ++j) {
      const Whole size = shared_extent(shape, rounded(places[order[j]] - places[order[i]])).size;
      if (size[2] == 0) break;
      if ((size < shape.min(kLeastShared)).any() || (!with_corners && (2 * size < shape).count() > 1)) continue;
      neighbours[order[i]].emplace_back(-size.prod(), order[j]);
      neighbours[order[j]].emplace_back(-size.prod(), order[i]);
    }
  }
  std::set<std::pair<int64_t, int64_t>> pairs;
  for (int64_t tile = 0; tile < std::ssize(places); ++tile) {
    std::ranges::sort(neighbours[tile]);
    neighbours[tile].resize(std::min(neighbours[tile].size(), most));
    for (const auto& [size, other] : neighbours[tile]) pairs.emplace(std::min(tile, other), std::max(tile, other));
  }
  std::vector<Link> links;
  links.reserve(pairs.size());
  for (const auto& [first, second] : pairs) links.push_back({first, second});
  return links;
}

void measure_link(const Tiles& tiles, const Vector& expected, const Vector& reach, Link& link) {
  const Whole whole = rounded(expected), margin = reach.array().ceil().cast<int64_t>();
  const Extent own = shared_extent(tiles.shape(), whole), other = shared_extent(tiles.shape(), -whole);
  const Extent first = widened(own, margin, tiles.shape()), second = widened(other, margin, tiles.shape());
  const Whole factor = tiles.factor_for(first.size, kSearchPixels, 24);
  const Vector scale = as_vector(factor), between = as_vector(second.start - first.start);
  const auto in_patches = [&](const Whole& offset) {
    return rounded((as_vector(offset) + between).cwiseQuotient(scale));
  };
  // A peak is known only within a border of one place.
  const Whole border = (margin > 0).cast<int64_t>();
  const SearchRange range{
      in_patches(whole - margin) - border, in_patches(whole + margin) + border,
      (whole.abs() * 10 > tiles.shape()).any() ? Whole::Constant(INT32_MAX) : in_patches({0, 0, 0})};
  const Match match =
      search(tiles.read_layers(link.first, first, factor), tiles.read_layers(link.second, second, factor), range);
  link = {link.first, link.second, match.verdict == Match::kAmbiguous ? Link::kAmbiguous : Link::kNoMatch,
          match.offset.cwiseProduct(scale) - between};
  link.correlation = match.correlation;
  link.is_weak = match.is_weak;
  if (match.verdict == Match::kFound) {
    const Vector doubt(tiles.is_volume() ? scale[0] : 1, scale[1], scale[2]);
    link.best_place = first.start + match.best_place * factor;
    link.added_error_px = match.is_poor ? 4 * scale[2] : 0;
    if (refine(tiles, doubt, {}, link)) link.verdict = Link::kUsed;
  } else if (match.verdict == Match::kNoMatch) {
    link.has_structure = {has_structure(tiles.read_layers(link.first, own, factor.min(own.size))),
                          has_structure(tiles.read_layers(link.second, other, factor.min(own.size)))};
    if (!link.has_structure[0] || !link.has_structure[1]) link.verdict = Link::kEmpty;
  }
}

void refit_link(const Tiles& tiles, const Correction& correct, Link& link) {
  if (refine(tiles, Vector::Ones(), correct, link)) link.verdict = Link::kUsed;
}

}  // namespace voxelmill::mosaic
