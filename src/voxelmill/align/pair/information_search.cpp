#include "voxelmill/align/pair/information_search.hpp"

#include <algorithm>
#include <numbers>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/transform/warp.hpp"

namespace voxelmill {
namespace {

constexpr int kSearchBins = 5;

struct Candidate {
  float height;
  Matrix matrix;
};

/// For each bin, the spectrum of each pixel's share in it.
std::vector<Spectrum> bin_spectra(const Array& image, const Shape& canvas, const Matrix& canvas_to_image) {
  const Array placed = Array::empty(DType::kF32, {1, canvas[0], canvas[1]}), shares = Array::empty(DType::kF32, canvas);
  warp_frames(open_device("cpu").queue(), image.reshape({1, image.shape(0), image.shape(1)}), placed, canvas_to_image,
              {Interpolation::kLinear, NAN});
  std::vector<Spectrum> spectra;
  for (int bin = 0; bin < kSearchBins; ++bin) {
    std::transform(placed.data<float>(), placed.data<float>() + placed.count(), shares.data<float>(), [&](float level) {
      const float share = 1 - std::abs(level * (kSearchBins - 1) - static_cast<float>(bin));
      return share > 0 ? share : 0;
    });
    spectra.emplace_back(shares);
  }
  return spectra;
}

/// Pearson's chi-squared of the joint histogram at each shift, with the middle of the canvas for none. NaN where the
/// images overlap too little.
Array dependence(const std::vector<Spectrum>& reference, const std::vector<Spectrum>& moving, const Shape& canvas) {
  const Array product = Array::empty(DType::kC64, moving[0].data.shape());
  const Array joint = Array::empty(DType::kF32, {int64_t{kSearchBins} * kSearchBins, canvas[0], canvas[1]});
  for (int pair = 0; pair < kSearchBins * kSearchBins; ++pair) {
    const Spectrum &one = moving[pair % kSearchBins], &other = reference[pair / kSearchBins];
    std::transform(one.values(), one.values() + product.count(), other.values(), product.data<std::complex<float>>(),
                   times_conjugate);
    inverse_real_fft(open_device("cpu").queue(), product, joint[pair], 2);
  }
  const int64_t pixels = element_count(canvas);
  const float* counts = joint.data<float>();
  float whole = 0;
  for (int pair = 0; pair < kSearchBins * kSearchBins; ++pair) whole += counts[pair * pixels];
  Array surface = Array::empty(DType::kF32, {1, canvas[0], canvas[1]});
  for (int64_t p = 0; p < pixels; ++p) {
    std::array<float, kSearchBins> rows{}, columns{};
    float total = 0, sum = 0;
    for (int pair = 0; pair < kSearchBins * kSearchBins; ++pair) {
      rows[pair / kSearchBins] += counts[pair * pixels + p];
      columns[pair % kSearchBins] += counts[pair * pixels + p];
      total += counts[pair * pixels + p];
    }
    for (int pair = 0; pair < kSearchBins * kSearchBins && total > 0.4F * whole; ++pair)
      sum += counts[pair * pixels + p] * counts[pair * pixels + p] /
             (rows[pair / kSearchBins] * columns[pair % kSearchBins] + 1);
    const int64_t y = (p / canvas[1] + canvas[0] / 2) % canvas[0], x = (p % canvas[1] + canvas[1] / 2) % canvas[1];
    surface.data<float>()[y * canvas[1] + x] = total > 0.4F * whole ? (sum - 1) * total / whole : NAN;
  }
  return surface;
}

/// The peaks of a surface by how far they stand above their surroundings: shading makes broad hills of its own.
std::vector<std::pair<float, Point>> sharp_peaks(const Array& surface) {
  const int64_t height = surface.shape(1), width = surface.shape(2);
  const Array around = Array::empty(DType::kF32, surface.shape());
  const std::vector<float> weights = gaussian_weights(3, 2);
  blur_frames(open_device("cpu").queue(), surface, around, weights, weights);
  const float* values = surface.data<float>();
  std::vector<std::pair<float, Point>> peaks;
  for (int64_t y = 1; y < height - 1; ++y) {
    for (int64_t x = 1; x < width - 1; ++x) {
      const int64_t p = y * width + x;
      const float above = values[p] - around.data<float>()[p];
      bool is_peak = above > 0;
      for (int n = 0; n < 9 && is_peak; ++n) is_peak = values[p + (n / 3 - 1) * width + n % 3 - 1] <= values[p];
      if (is_peak)
        peaks.push_back({above, {static_cast<double>(2 * x - width) / 2, static_cast<double>(2 * y - height) / 2}});
    }
  }
  return peaks;
}

}  // namespace

Array evened_out(const Array& image) {
  const std::span values(image.data<float>(), image.count());
  std::vector<float> sorted;
  for (size_t p = 0; p < values.size(); p += values.size() / 4096 | 1) {
    if (!std::isnan(values[p])) sorted.push_back(values[p]);
  }
  std::ranges::sort(sorted);
  Array out = Array::zeros(DType::kF32, image.shape());
  if (sorted.empty()) return out;
  // The rank is read from a smooth table: a staircase would put false edges into the image.
  constexpr int kSteps = 64;
  const float low = sorted[sorted.size() / 500], span = sorted[sorted.size() - 1 - sorted.size() / 500] - low + 1e-20F;
  std::array<float, kSteps + 2> ranks{};
  for (int i = 1; i <= kSteps + 1; ++i) {
    const auto below = std::ranges::upper_bound(sorted, low + span * static_cast<float>(i) / kSteps) - sorted.begin();
    ranks[i] = static_cast<float>(below) / static_cast<float>(sorted.size());
  }
  std::ranges::transform(values, out.data<float>(), [&](float value) {
    if (std::isnan(value)) return value;
    const float level = std::clamp((value - low) / span, 0.0F, 1.0F);
    const auto step = static_cast<int>(level * kSteps);
    return (level + std::lerp(ranks[step], ranks[step + 1], level * kSteps - static_cast<float>(step))) / 2;
  });
  return out;
}

std::vector<Matrix> most_dependent(const Array& reference, const Array& moving, const std::vector<double>& angles_deg,
                                   const Reach& reach) {
  Shape canvas;
  for (const int axis : {0, 1})
    canvas.push_back(good_fft_size(std::max(reference.shape(axis), moving.shape(axis)) * 3 / 2));
  const Matrix to_moving = to_middle(moving.shape()) * to_middle(canvas).inverse();
  const std::vector<Spectrum> own = bin_spectra(moving, canvas, to_moving);
  std::vector<std::vector<Candidate>> each(angles_deg.size());
  parallel_for(std::ssize(each), 1, [&](int64_t i, int64_t) {
    const Matrix placement = to_middle(canvas) * Matrix::rotation(angles_deg[i] * std::numbers::pi / 180) *
                             to_middle(reference.shape()).inverse();
    for (const auto& [height, shift] :
         sharp_peaks(dependence(bin_spectra(reference, canvas, placement.inverse()), own, canvas))) {
      const Point middle = to_middle(moving.shape())(shift);
      if (std::hypot(middle.x - reach.centre.x, middle.y - reach.centre.y) <= reach.radius + 1)
        each[i].push_back({height, to_moving * Matrix::translation(shift.x, shift.y) * placement});
    }
  });
  std::vector<Candidate> all;
  for (const auto& candidates : each) all.insert(all.end(), candidates.begin(), candidates.end());
  std::ranges::stable_sort(all, std::greater(), &Candidate::height);
  std::vector<Matrix> best;
  for (size_t i = 0; i < std::min<size_t>(all.size(), 3) && all[i].height > 0.6F * all[0].height; ++i)
    best.push_back(all[i].matrix);
  return best;
}

}  // namespace voxelmill
