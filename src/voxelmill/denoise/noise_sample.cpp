#include "voxelmill/denoise/noise_sample.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <span>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/denoise/noise_model.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kBlocksInAll = 4096;

using Square = std::array<float, 64>;

/// Where a block lies, with what tells whether to use it.
struct RawBlock {
  const Array* window;
  int64_t y, x;
  float lowest = INFINITY, highest = -INFINITY;
  bool is_finite = true;

  int depth() const { return static_cast<int>(window->shape(0)); }

  Square plane(int z) const {
    Square pixels;
    const int64_t height = window->shape(1), width = window->shape(2);
    for (int64_t row = 0; row < 8; ++row)
      std::copy_n(window->data<float>() + (z * height + y + row) * width + x, 8, pixels.begin() + 8 * row);
    return pixels;
  }

  void find_range() {
    for (int z = 0; z < depth(); ++z) {
      for (const float value : plane(z)) {
        lowest = std::min(lowest, value);
        highest = std::max(highest, value);
        // Its cube must be finite too.
        is_finite &= std::abs(value) < 1e12F;
      }
    }
  }
};

void add_blocks(const Array& window, int64_t wanted, std::vector<RawBlock>& blocks) {
  const int64_t rows = window.shape(1) - 7, columns = window.shape(2) - 7;
  const double spacing = std::sqrt(static_cast<double>(rows * columns) / static_cast<double>(wanted));
  const int64_t step = std::max<int64_t>(std::llround(spacing), 1);
  for (int64_t y = 0; y < rows; y += step) {
    for (int64_t x = 0; x < columns; x += step) blocks.push_back({&window, y, x});
  }
}

/// Of the pixels above the lowest value and their neighbours to the right and below: how many pairs there are, and how
/// many are equal.
struct Neighbours {
  std::atomic<int64_t> all = 0, equal = 0;

  void add(std::span<const RawBlock> blocks, float lowest) {
    int own_all = 0, own_equal = 0;
    for (const RawBlock& block : blocks) {
      const Square plane = block.plane(0);
      for (int i = 0; i < 56; ++i) {
        const int counts = static_cast<int>(i % 8 < 7) & static_cast<int>(plane[i] > lowest);
        own_all += 2 * counts;
        own_equal += counts * (static_cast<int>(plane[i] == plane[i + 1]) + static_cast<int>(plane[i] == plane[i + 8]));
      }
    }
    all += own_all, equal += own_equal;
  }

  /// Even where the image is not constant. Sparse counts are not.
  bool are_mostly_equal() const { return 3 * equal > 2 * all; }
};

/// Transforms the columns, and gives them as rows.
Square transform_columns(const Square& pixels) {
  static const Square basis = [] {
    Square table;
    for (int i = 0; i < 64; ++i) table[i] = static_cast<float>(cosine_basis(8, i % 8, i / 8));
    return table;
  }();
  Square result{};
  for (int x = 0; x < 8; ++x) {
    for (int y = 0; y < 8; ++y) {
      for (int k = 0; k < 8; ++k) result[8 * x + k] += basis[8 * y + k] * pixels[8 * y + x];
    }
  }
  return result;
}

/// From each inner pixel less the mean of its four neighbours; the cubes of those weights add up to 15/16.
float third_cumulant_of(const Square& plane) {
  float sum = 0;
  for (int y = 1; y < 7; ++y) {
    for (int i = 8 * y + 1; i < 8 * y + 7; ++i) {
      const float excess = plane[i] - (plane[i - 1] + plane[i + 1] + plane[i - 8] + plane[i + 8]) / 4;
      sum += excess * excess * excess;
    }
  }
  return sum / (36 * 15.0F / 16);
}

NoiseBlock measure_block(const RawBlock& raw, float lowest) {
  static const std::array<float, 16> depth_basis = [] {
    std::array<float, 16> table;
    for (int i = 0; i < 16; ++i) table[i] = static_cast<float>(cosine_basis(4, i / 4, i % 4));
    return table;
  }();
  const int count = raw.depth();
  const auto depth = static_cast<float>(count);
  std::array<Square, 4> planes;
  NoiseBlock block{};
  for (int z = 0; z < count; ++z) {
    planes[z] = raw.plane(z);
    block.lowest_share += static_cast<float>(std::ranges::count(planes[z], lowest)) / (64 * depth);
  }
  for (int k = 0; k < count; ++k) {
    Square mixed{};
    for (int z = 0; z < count; ++z) {
      const float weight = count == 1 ? 1 : depth_basis[4 * k + z];
      for (int i = 0; i < 64; ++i) mixed[i] += weight * (planes[z][i] - raw.lowest);
    }
    const Square coefficients = transform_columns(transform_columns(mixed));
    if (k == 0) block.mean = raw.lowest + coefficients[0] / (8 * std::sqrt(depth));
    const float share = count == 1 ? 1 : k >= 2 ? 0.5F : 0;
    for (int i = 0; i < 64; ++i) {
      const float energy = coefficients[i] * coefficients[i];
      block.energies[i] += share * energy;
      block.depth_energies[k] += is_fine_detail(i) ? energy / 36 : 0;
    }
    block.third_cumulant += third_cumulant_of(planes[k]) / depth;
  }
  return block;
}

}  // namespace

std::vector<NoiseBlock> noise_blocks(const std::vector<Array>& windows) {
  std::vector<RawBlock> raw;
  for (const Array& window : windows) add_blocks(window, kBlocksInAll / std::ssize(windows), raw);
  parallel_for(std::ssize(raw), 256, [&](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) raw[i].find_range();
  });
  std::erase_if(raw, [](const RawBlock& block) { return !block.is_finite || block.lowest == block.highest; });
  float lowest = INFINITY, highest = -INFINITY;
  for (const RawBlock& block : raw) lowest = std::min(lowest, block.lowest), highest = std::max(highest, block.highest);

  // Where counts are sparse, most blocks reach the highest value without being saturated.
  const auto is_saturated = [&](const RawBlock& block) { return block.highest == highest; };
  if (2 * std::ranges::count_if(raw, is_saturated) < std::ssize(raw)) std::erase_if(raw, is_saturated);

  std::vector<NoiseBlock> blocks(raw.size());
  Neighbours neighbours;
  parallel_for(std::ssize(raw), 128, [&](int64_t from, int64_t to) {
    neighbours.add(std::span(raw).subspan(from, to - from), lowest);
    for (int64_t i = from; i < to; ++i) blocks[i] = measure_block(raw[i], lowest);
  });
  if (neighbours.are_mostly_equal()) blocks.clear();
  return blocks;
}

}  // namespace voxelmill
