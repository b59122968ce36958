#include "voxelmill/align/stitch/patch.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "voxelmill/device/registry.hpp"
#include "voxelmill/fft/fft.hpp"

namespace voxelmill::mosaic {
namespace {

/// Running sums along a line of `length` items, each of which is `width` neighbouring values.
void sum_across(const float* from, float* to, int64_t length, int64_t width, int radius) {
  const auto item = [&](int64_t i) { return Eigen::Map<const Eigen::ArrayXf>(from + i * width, width); };
  Eigen::ArrayXf sum = Eigen::ArrayXf::Zero(width);
  for (int64_t i = -radius; i < length; ++i) {
    if (i + radius < length) sum += item(i + radius);
    if (i > radius) sum -= item(i - radius - 1);
    if (i >= 0) Eigen::Map<Eigen::ArrayXf>(to + i * width, width) = sum;
  }
}

void sum_along_row(const float* from, float* to, int64_t length, int radius) {
  float sum = 0;
  for (int64_t i = -radius; i < length; ++i) {
    sum += (i + radius < length ? from[i + radius] : 0) - (i > radius ? from[i - radius - 1] : 0);
    if (i >= 0) to[i] = sum;
  }
}

Shape shape_of(const Whole& size) { return {size[0], size[1], size[2]}; }

}  // namespace

Extent shared_extent(const Whole& shape, const Whole& offset) {
  return {offset.max(0).min(shape), (shape - offset.abs()).max(0)};
}

Patch box_sums(Patch patch, int radius) {
  const int64_t depth = patch.size[0], height = patch.size[1], width = patch.size[2];
  Patch other(patch.size);
  for (int64_t row = 0; row < depth * height; ++row)
    sum_along_row(&patch.values[row * width], &other.values[row * width], width, radius);
  for (int64_t z = 0; z < depth; ++z)
    sum_across(&other.values[z * height * width], &patch.values[z * height * width], height, width, radius);
  if (depth == 1) return patch;
  sum_across(patch.values.data(), other.values.data(), depth, height * width, radius);
  return other;
}

Patch detail_of(const Patch& patch, Eigen::ArrayXf weights, int radius) {
  Patch detail = patch;
  double total = 0, total_weight = 1e-30;
  for (int64_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(detail.values[i])) detail.values[i] = weights[i] = 0;
    total += weights[i] * static_cast<double>(detail.values[i]);
    total_weight += weights[i];
  }
  // Without the mean, running sums in float32 keep the detail of a bright image.
  detail.values -= static_cast<float>(total / total_weight);
  const auto blurred = [&](const Eigen::ArrayXf& values) {
    Patch part;
    part.size = patch.size;
    part.values = values;
    return box_sums(box_sums(std::move(part), radius), radius).values;
  };
  detail.values = weights * (detail.values - blurred(weights * detail.values) / blurred(weights).max(0.1F));
  return detail;
}

double noise_of(const Patch& patch) {
  double squares = 0, count = 0;
  for (int64_t row = 0; row < patch.size[0] * patch.size[1]; ++row) {
    const float* values = &patch.values[row * patch.size[2]];
    for (int64_t x = 1; x + 1 < patch.size[2]; ++x) {
      const double bend = values[x - 1] - 2.0 * values[x] + values[x + 1];
      if (!std::isfinite(bend)) continue;
      squares += bend * bend;
      ++count;
    }
  }
  return std::sqrt(squares / (6 * std::max(count, 1.0)));
}

void limit_spikes(Patch& patch, bool is_binned) {
  const int64_t height = patch.size[1], width = patch.size[2], pairs = patch.values.size() - 1;
  if (height < 2 || width < 2) return;
  // The typical step between neighbours, on which the spikes themselves have little effect.
  const Eigen::ArrayXf steps = (patch.values.head(pairs) - patch.values.tail(pairs)).abs();
  const float mean_step = steps.isFinite().select(steps, 0).mean();
  const float step = (steps < 8 * mean_step).select(steps, 0).mean();
  if (!(step > 0)) return;
  for (int64_t row = 0; row < patch.size[0] * height; ++row) {
    float* values = &patch.values[row * width];
    const float* above = values + (row % height > 0 ? -width : width);
    const float* below = values + (row % height + 1 < height ? width : -width);
    for (int64_t x = 0; x < width; ++x) {
      const int64_t left = x > 0 ? x - 1 : 1, right = x + 1 < width ? x + 1 : x - 1;
      if (!(std::abs(2 * values[x] - values[left] - values[right]) > 6 * step)) continue;
      std::array around{above[left],   above[x],    above[right], values[left],
                        values[right], below[left], below[x],     below[right]};
      if (std::ranges::any_of(around, [](float value) { return std::isnan(value); })) continue;
      std::ranges::sort(around);
      const float allowance = 6 * step + 4 * (around[5] - around[2]);
      const bool is_hot = !is_binned && std::abs(values[x] - around[4]) > 5 * allowance;
      values[x] = is_hot ? around[4] : std::clamp(values[x], around[2] - allowance, around[5] + allowance);
    }
  }
}

Whole fft_shape(const Whole& least) {
  return {least[0] > 1 ? good_fft_size(least[0]) : 1, good_fft_size(least[1]), good_fft_size(least[2])};
}

Eigen::ArrayXcf spectrum_of(const Patch& patch, const Whole& padded) {
  Patch canvas(padded);
  for (int64_t z = 0; z < patch.size[0]; ++z) {
    for (int64_t y = 0; y < patch.size[1]; ++y)
      std::copy_n(&patch.values[patch.index(z, y, 0)], patch.size[2], &canvas.values[canvas.index(z, y, 0)]);
  }
  const Shape half = half_spectrum_shape(shape_of(padded));
  Eigen::ArrayXcf spectrum(element_count(half));
  real_fft(open_device("cpu").queue(), Array::borrow(canvas.values.data(), shape_of(padded)),
           Array::borrow(spectrum.data(), half), padded[0] > 1 ? 3 : 2);
  return spectrum;
}

Patch patch_of(Eigen::ArrayXcf spectrum, const Whole& padded) {
  Patch patch(padded);
  inverse_real_fft(open_device("cpu").queue(), Array::borrow(spectrum.data(), half_spectrum_shape(shape_of(padded))),
                   Array::borrow(patch.values.data(), shape_of(padded)), padded[0] > 1 ? 3 : 2);
  return patch;
}

}  // namespace voxelmill::mosaic
