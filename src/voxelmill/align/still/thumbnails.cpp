#include "voxelmill/align/still/thumbnails.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/filter/window/gaussian.hpp"

namespace voxelmill {
namespace {

/// Gives an image a mean of 0 and a spread of 1.
void standardise(const Array& image) {
  const std::span values(image.data<float>(), image.count());
  double sum = 0, squares = 0, count = 1e-30;
  for (const float value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    squares += 1.0 * value * value;
    count += 1;
  }
  const double mean = sum / count, gain = 1 / std::sqrt(std::max(squares / count - mean * mean, 1e-30));
  for (float& value : values) value = static_cast<float>((value - mean) * gain);
}

Array blurred_on_host(const Array& images, double sigma) {
  const Array in = images.reshape({-1, images.shape(-2), images.shape(-1)}),
              out = Array::empty(DType::kF32, in.shape());
  const std::vector<float> weights = gaussian_weights(sigma, 2.5);
  blur_frames(open_device("cpu").queue(), in, out, weights, weights);
  return out.reshape(images.shape());
}

/// The mean and the variance along the first axis. NaN where any image is.
std::pair<Array, Array> mean_and_variance(const Array& images) {
  const Shape shape{images.shape(1), images.shape(2)};
  const Array means = Array::zeros(DType::kF32, shape), variances = Array::zeros(DType::kF32, shape);
  float *mean = means.data<float>(), *variance = variances.data<float>();
  const int64_t pixels = means.count();
  const auto count = static_cast<float>(images.shape(0));
  for (int64_t i = 0; i < images.shape(0); ++i) {
    const float* values = images[i].data<float>();
    for (int64_t p = 0; p < pixels; ++p) mean[p] += values[p] / count;
  }
  for (int64_t i = 0; i < images.shape(0); ++i) {
    const float* values = images[i].data<float>();
    for (int64_t p = 0; p < pixels; ++p) variance[p] += (values[p] - mean[p]) * (values[p] - mean[p]) / (count - 1);
  }
  return {means, variances};
}

/// `noise_gain` is the variance of the noise's low frequencies, over that of a pixel.
Thumbnails::Variation variation_of(const Array& images, double sigma, double noise_gain) {
  const auto [means, variances] = mean_and_variance(blurred_on_host(images, sigma));
  const Array noise = blurred_on_host(mean_and_variance(images).second, 1.5 * sigma);
  const auto share = static_cast<float>(noise_gain / (4 * std::numbers::pi * sigma * sigma));
  for (float& value : std::span(noise.data<float>(), noise.count())) value *= share;
  const Array slopes = Array::empty(DType::kF32, means.shape());
  const int64_t height = means.shape(0), width = means.shape(1);
  const float* mean = means.data<float>();
  for (int64_t y = 0, p = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x, ++p) {
      const float dx = mean[x + 1 < width ? p + 1 : p] - mean[x > 0 ? p - 1 : p];
      const float dy = mean[y + 1 < height ? p + width : p] - mean[y > 0 ? p - width : p];
      slopes.data<float>()[p] = (dx * dx + dy * dy) / 4;
    }
  }
  return {means, blurred_on_host(slopes, sigma), blurred_on_host(variances, sigma), noise,
          static_cast<double>(images.shape(0))};
}

/// Halving makes neighbouring pixels share noise.
double noise_gain_of(const Matrix& to_frame) { return to_frame[0] > 1 ? 2.4 : 1; }

}  // namespace

Thumbnails::Thumbnails(const Frames& frames, std::vector<int64_t> indices) : indices_(std::move(indices)) {
  int level = 0;
  while (std::max(frames.shape()[0], frames.shape()[1]) >> level > 300 &&
         std::min(frames.shape()[0], frames.shape()[1]) >> level >= 64)
    ++level;
  to_frame_ = Pyramid::to_frame(level);
  pixels_ = Array::empty(DType::kF32, {std::ssize(indices_), frames.shape()[0] >> level, frames.shape()[1] >> level});
  frames.in_parallel(std::ssize(indices_), [&](Queue& queue, int64_t i) {
    queue.copy(Pyramid(queue, frames.at(queue, indices_[i])).level(queue, level), pixels_[i]);
    standardise(pixels_[i]);
  });
}

double Thumbnails::Variation::excess() const {
  double all = 0, white = 0, pixels = 1e-30;
  for (int64_t p = 0; p < variance.count(); ++p) {
    const float own = variance.data<float>()[p], expected = noise.data<float>()[p];
    if (std::isnan(own + expected)) continue;
    all += own;
    white += expected;
    pixels += 1;
  }
  return all > white * (1.05 + 20 / std::sqrt(pixels * (count - 1))) ? (all - white) / pixels : 0;
}

Thumbnails::Variation Thumbnails::as_recorded(double sigma) const {
  return variation_of(pixels_, sigma, noise_gain_of(to_frame_));
}

std::vector<Placed> Thumbnails::placed(const Findings& findings) const {
  std::vector<Placed> all;
  for (int64_t i = 0; i < std::ssize(indices_); ++i) {
    const Finding& found = findings.at(indices_[i]);
    if (found.ok || found.is_ambiguous) all.emplace_back(i, to_frame_.inverse() * found.matrix * to_frame_);
  }
  return all;
}

bool Thumbnails::leaves_still_detail(const Findings& findings) const {
  const std::vector<Placed> found = placed(findings);
  if (found.size() < 4) return false;
  Queue& queue = open_device("cpu").queue();
  const Array smooth = blurred_on_host(pixels_, 0.8),
              rests = Array::empty(DType::kF32, {std::ssize(found), smooth.shape(1), smooth.shape(2)});
  Accumulator scene(queue, smooth[0].shape(), Accumulator::Kind::kMean);
  for (const auto& [i, matrix] : found) scene.add(warped_frame(queue, smooth[i], matrix));
  // Differences along the diagonal stand for the gradient, which is what pulls at a fit.
  const int64_t step = smooth.shape(2) + 1, pixels = smooth[0].count();
  for (int64_t n = 0; n < std::ssize(found); ++n) {
    const Array expected = warped_frame(queue, scene.result(), found[n].second.inverse());
    // The scene has been interpolated twice, which must not count as a difference.
    const Array alike =
        warped_frame(queue, warped_frame(queue, smooth[found[n].first], found[n].second), found[n].second.inverse());
    const float *own = alike.data<float>(), *other = expected.data<float>();
    float* rest = rests[n].data<float>();
    for (int64_t p = 0; p < pixels; ++p)
      rest[p] =
          p + step < pixels && (p + 1) % (step - 1) != 0 ? own[p + step] - own[p] - other[p + step] + other[p] : NAN;
  }
  const auto [means, variances] = mean_and_variance(rests);
  const float* scenery = scene.result().data<float>();
  double still = 0, chance = 0, detail = 0;
  for (int64_t p = 0; p + step < pixels; ++p) {
    const double mean = means.data<float>()[p], slope = scenery[p + step] - scenery[p];
    if (std::isnan(mean + slope)) continue;
    still += mean * mean;
    chance += variances.data<float>()[p] / static_cast<double>(found.size());
    detail += slope * slope;
  }
  return still > 1.15 * chance && still > 1e-3 * detail;
}

Thumbnails::Variation Thumbnails::as_aligned(const Findings& findings, double sigma) const {
  Queue& queue = open_device("cpu").queue();
  const Array aligned = Array::empty(DType::kF32, pixels_.shape());
  int64_t count = 0;
  for (const auto& [i, matrix] : placed(findings)) {
    warp_frames(queue, pixels_.slice(0, i, i + 1), aligned.slice(0, count, count + 1), matrix,
                {Interpolation::kCubic, NAN});
    ++count;
  }
  if (count < 2) return as_recorded(sigma);
  // Frames were made alike over different parts of the scene; now they share one.
  const Array shared = aligned.slice(0, 0, count), everywhere = mean_and_variance(shared).first;
  for (int64_t i = 0; i < count; ++i) {
    float* values = shared[i].data<float>();
    for (int64_t p = 0; p < everywhere.count(); ++p) values[p] += 0 * everywhere.data<float>()[p];
    standardise(shared[i]);
  }
  // Interpolation takes about a quarter off the noise of a pixel, and nothing off its low frequencies.
  const bool has_moved = std::ranges::any_of(findings, [&](const auto& entry) {
    return entry.second.ok && std::hypot(entry.second.matrix[2], entry.second.matrix[5]) > 0.3 * to_frame_[0];
  });
  return variation_of(shared, sigma, noise_gain_of(to_frame_) * (has_moved ? 1.45 : 1));
}

}  // namespace voxelmill
