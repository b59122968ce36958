#include "voxelmill/align/still/still_edges.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

/// The share of 8 by 8 parts in which more than a few pixels are set.
double cover_of(const std::vector<bool>& flags, int64_t height, int64_t width) {
  std::array<int64_t, 64> counts{};
  for (int64_t p = 0; p < height * width; ++p)
    counts[8 * (8 * (p / width) / height) + 8 * (p % width) / width] += flags[p] ? 1 : 0;
  return static_cast<double>(
             std::ranges::count_if(counts, [&](int64_t count) { return 64 * count * 12 > height * width; })) /
         64;
}

/// The median distance of the set pixels from their middle, over that of all pixels.
double scatter_of(const std::vector<bool>& flags, int64_t height, int64_t width) {
  std::vector<Point> places;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      if (flags[y * width + x])
        places.push_back({static_cast<double>(x) / static_cast<double>(width),
                          static_cast<double>(y) / static_cast<double>(height)});
    }
  }
  if (places.empty()) return 1;
  const Point middle{quantile(places, 0.5, [](Point p) { return p.x; }),
                     quantile(places, 0.5, [](Point p) { return p.y; })};
  return quantile(places, 0.5, [&](Point p) { return std::hypot(p.x - middle.x, p.y - middle.y); }) / 0.4;
}

/// `stillness` rises to how many times less each pixel varies than a moving edge would.
void mark_edges(const Thumbnails::Variation& maps, double sigma, std::vector<float>& stillness,
                std::vector<bool>& changing) {
  const float *slope = maps.slope.data<float>(), *variance = maps.variance.data<float>(),
              *noise = maps.noise.data<float>();
  const int64_t pixels = maps.slope.count();
  const double beyond_chance = 1.3 + 3.5 / std::sqrt(maps.count - 1);
  // An edge that moves by d varies by its slope times d². The places that vary tell d.
  std::vector<double> squared_moves;
  for (int64_t p = 0; p < pixels; ++p) {
    if (variance[p] > beyond_chance * noise[p] && slope[p] > 0)
      squared_moves.push_back((variance[p] - noise[p]) / slope[p]);
  }
  if (squared_moves.empty()) return;
  // Beyond the blur's own width, an edge of the mean is what is left of many, and no further move adds variance.
  const double squared_move = std::min(quantile(squared_moves, 0.6) / 6, sigma * sigma * maps.count / 6);
  for (int64_t p = 0; p < pixels; ++p) {
    const auto own = static_cast<float>(slope[p] * squared_move / variance[p]);
    if (own > stillness[p]) stillness[p] = own;
    if (own < 1 && variance[p] > beyond_chance * noise[p]) changing[p] = true;
  }
}

Correction mask_of(const Frames& frames, const Thumbnails& thumbnails, const std::vector<bool>& still) {
  const int64_t height = thumbnails.pixels().shape(1), width = thumbnails.pixels().shape(2);
  const Shape& shape = frames.shape();
  const auto spacing = static_cast<int64_t>(thumbnails.to_frame()[0]);
  std::vector<float> offsets(element_count(shape));
  for (int64_t y = 0; y < shape[0]; ++y) {
    const int64_t row = std::min(y / spacing, height - 1) * width;
    for (int64_t x = 0; x < shape[1]; ++x)
      offsets[y * shape[1] + x] = still[row + std::min(x / spacing, width - 1)] ? NAN : 0;
  }
  return {frames.queue(), frames.queue().upload(offsets).reshape(shape), false};
}

}  // namespace

StillEdges find_still_edges(const Frames& frames, const Thumbnails& thumbnails) {
  const int64_t height = thumbnails.pixels().shape(1), width = thumbnails.pixels().shape(2);
  std::vector<float> sharp(height * width), faint(height * width);
  std::vector<bool> changing(height * width), all(height * width), crisp(height * width), strongest(height * width);
  mark_edges(thumbnails.as_recorded(1), 1, sharp, changing);
  mark_edges(thumbnails.as_recorded(2.5), 2.5, faint, changing);
  const double strong = std::max(2.0, quantile(sharp, 0.998) / 20);
  for (int64_t p = 0; p < height * width; ++p) {
    all[p] = std::max(sharp[p], faint[p]) > 1;
    crisp[p] = sharp[p] > 1;
    strongest[p] = sharp[p] > strong;
  }
  StillEdges found{
      {}, cover_of(crisp, height, width), cover_of(changing, height, width), scatter_of(changing, height, width)};
  for (const std::vector<bool>* still : {&all, &strongest}) {
    const auto count = std::ranges::count(*still, true);
    if (count > 0 && 10 * count < 7 * height * width) found.masks.push_back(mask_of(frames, thumbnails, *still));
  }
  return found;
}

}  // namespace voxelmill
