#include "voxelmill/denoise/noise_sample.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/denoise/noise_model.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kBlocksInAll = 4096;

using Square = std::array<float, 64>;

/// The pixels of a block, with what tells whether to use it.
struct RawBlock {
  std::array<Square, 4> planes;
  int depth;
  float lowest, highest;
  bool is_finite;

  int count(float value) const {
    int found = 0;
    for (int z = 0; z < depth; ++z) found += static_cast<int>(std::ranges::count(planes[z], value));
    return found;
  }
};

RawBlock cut_block(const Array& window, int64_t y, int64_t x) {
  RawBlock block{
      .depth = static_cast<int>(window.shape(0)), .lowest = INFINITY, .highest = -INFINITY, .is_finite = true};
  const int64_t height = window.shape(1), width = window.shape(2);
  for (int z = 0; z < block.depth; ++z) {
    for (int i = 0; i < 64; ++i) {
      const float value = block.planes[z][i] = window.data<float>()[(z * height + y + i / 8) * width + x + i % 8];
      block.lowest = std::min(block.lowest, value);
      block.highest = std::max(block.highest, value);
      // Its cube must be finite too.
      block.is_finite &= std::abs(value) < 1e12F;
    }
  }
  return block;
}

void add_blocks(const Array& window, int64_t wanted, std::vector<RawBlock>& blocks) {
  const int64_t rows = window.shape(1) - 7, columns = window.shape(2) - 7;
  const double spacing = std::sqrt(static_cast<double>(rows * columns) / static_cast<double>(wanted));
  const int64_t step = std::max<int64_t>(std::llround(spacing), 1);
  const int64_t across = ceil_div(columns, step), count = ceil_div(rows, step) * across, first = std::ssize(blocks);
  blocks.resize(first + count);
  parallel_for(count, 256, [&](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) blocks[first + i] = cut_block(window, i / across * step, i % across * step);
  });
}

/// Whether most pixels above the lowest value equal their neighbour even where the image is not constant. Sparse
/// counts do not.
bool has_even_areas(const std::vector<RawBlock>& blocks, float lowest) {
  int64_t equal = 0, all = 0;
  for (const RawBlock& block : blocks) {
    for (int y = 0; y < 7; ++y) {
      for (int i = 8 * y; i < 8 * y + 7; ++i) {
        const Square& plane = block.planes[0];
        all += plane[i] > lowest ? 2 : 0;
        equal += plane[i] > lowest ? (plane[i] == plane[i + 1]) + (plane[i] == plane[i + 8]) : 0;
      }
    }
  }
  return 3 * equal > 2 * all;
}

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
  const auto depth = static_cast<float>(raw.depth);
  NoiseBlock block{.lowest_share = static_cast<float>(raw.count(lowest)) / (64 * depth)};
  for (int k = 0; k < raw.depth; ++k) {
    Square mixed{};
    for (int z = 0; z < raw.depth; ++z) {
      const float weight = raw.depth == 1 ? 1 : depth_basis[4 * k + z];
      for (int i = 0; i < 64; ++i) mixed[i] += weight * (raw.planes[z][i] - raw.lowest);
    }
    const Square coefficients = transform_columns(transform_columns(mixed));
    if (k == 0) block.mean = raw.lowest + coefficients[0] / (8 * std::sqrt(depth));
    const float share = raw.depth == 1 ? 1 : k >= 2 ? 0.5F : 0;
    for (int i = 0; i < 64; ++i) {
      const float energy = coefficients[i] * coefficients[i];
      block.energies[i] += share * energy;
      block.depth_energies[k] += is_fine_detail(i) ? energy / 36 : 0;
    }
    block.third_cumulant += third_cumulant_of(raw.planes[k]) / depth;
  }
  return block;
}

}  // namespace

std::vector<NoiseBlock> noise_blocks(const std::vector<Array>& windows) {
  std::vector<RawBlock> raw;
  for (const Array& window : windows) add_blocks(window, kBlocksInAll / std::ssize(windows), raw);
  std::erase_if(raw, [](const RawBlock& block) { return !block.is_finite || block.lowest == block.highest; });
  float lowest = INFINITY, highest = -INFINITY;
  for (const RawBlock& block : raw) lowest = std::min(lowest, block.lowest), highest = std::max(highest, block.highest);

  // Where counts are sparse, most blocks reach the highest value without being saturated.
  const auto is_saturated = [&](const RawBlock& block) { return block.highest == highest; };
  if (2 * std::ranges::count_if(raw, is_saturated) < std::ssize(raw)) std::erase_if(raw, is_saturated);
  if (has_even_areas(raw, lowest)) return {};

  std::vector<NoiseBlock> blocks(raw.size());
  parallel_for(std::ssize(raw), 128, [&](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) blocks[i] = measure_block(raw[i], lowest);
  });
  return blocks;
}

}  // namespace voxelmill
