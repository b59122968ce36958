#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/features/sift_patch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/features/sift_patch_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// The direction of (x, y) in turns, from 0 to 1, within 2e-5.
HWY_INLINE Floats turns_of(Floats x, Floats y) {
  const Floats across = hn::Abs(x), down = hn::Abs(y), zero = splat(0);
  const Floats t = hn::Div(hn::Min(across, down), hn::Max(hn::Max(across, down), splat(1e-30F))), tt = hn::Mul(t, t);
  Floats turns = hn::MulAdd(tt, hn::MulAdd(tt, splat(-0.0062049F), splat(0.0232787F)), splat(-0.0511166F));
  turns = hn::Mul(t, hn::MulAdd(tt, turns, splat(0.1590298F)));
  turns = hn::IfThenElse(hn::Gt(down, across), hn::Sub(splat(0.25F), turns), turns);
  turns = hn::IfThenElse(hn::Lt(x, zero), hn::Sub(splat(0.5F), turns), turns);
  return hn::IfThenElse(hn::Lt(y, zero), hn::Sub(splat(1), turns), turns);
}

/// Gradients of kSide x kSide samples, at the index of each square's first corner.
template <int kSide>
struct Patch {
  static constexpr int kSamples = (kSide * kSide + kLanes - 1) / kLanes * kLanes;

  struct Grid {
    explicit Grid(float sigma_in_steps) {
      for (int k = 0; k < kSamples; ++k) {
        i[k] = static_cast<float>(k % kSide) - 0.5F * (kSide - 1);
        j[k] = static_cast<float>(std::min(k / kSide, kSide - 1)) - 0.5F * (kSide - 1);
        window[k] = std::exp(-((i[k] + 0.5F) * (i[k] + 0.5F) + (j[k] + 0.5F) * (j[k] + 0.5F)) /
                             (2 * sigma_in_steps * sigma_in_steps));
      }
    }
    float i[kSamples], j[kSamples], window[kSamples];
  };

  /// Rows of samples run along (ux, uy). Directions are split between the two nearest of `bins`.
  Patch(const Level& level, const Extremum& e, float ux, float uy, const Grid& grid, float bins) {
    float values[kSamples + kSide + 1] = {};
    for (int k = 0; k < kSamples; k += kLanes) {
      const Floats i = load(grid.i + k), j = load(grid.j + k);
      const Floats x = hn::Clamp(hn::NegMulAdd(j, splat(uy), hn::MulAdd(i, splat(ux), splat(e.x))), splat(0),
                                 splat(static_cast<float>(level.width - 1)));
      const Floats y = hn::Clamp(hn::MulAdd(j, splat(ux), hn::MulAdd(i, splat(uy), splat(e.y))), splat(0),
                                 splat(static_cast<float>(level.height - 1)));
      const Ints column = hn::Min(hn::ConvertTo(kInts, x), hn::Set(kInts, level.width - 2));
      const Ints row = hn::Min(hn::ConvertTo(kInts, y), hn::Set(kInts, level.height - 2));
      hn::StoreU(hn::Add(hn::Mul(row, hn::Set(kInts, level.width)), column), kInts, bin + k);
      store(hn::Sub(x, hn::ConvertTo(kFloats, column)), lower + k);
      store(hn::Sub(y, hn::ConvertTo(kFloats, row)), upper + k);
    }
    // Neighbouring pixels are fetched as one, which is quicker than any gather.
    float above[2 * kSamples], below[2 * kSamples];
    for (int k = 0; k < kSamples; ++k) {
      std::memcpy(above + 2 * k, level.pixels + bin[k], 8);
      std::memcpy(below + 2 * k, level.pixels + bin[k] + level.width, 8);
    }
    for (int k = 0; k < kSamples; k += kLanes) {
      Floats a, b, c, d;
      hn::LoadInterleaved2(kFloats, above + 2 * k, a, b);
      hn::LoadInterleaved2(kFloats, below + 2 * k, c, d);
      const Floats top = hn::MulAdd(hn::Sub(b, a), load(lower + k), a),
                   bottom = hn::MulAdd(hn::Sub(d, c), load(lower + k), c);
      store(hn::MulAdd(hn::Sub(bottom, top), load(upper + k), top), values + k);
    }
    for (int k = 0; k < kSide * (kSide - 1); k += kLanes) {
      const Floats rising = hn::Sub(load(values + k + kSide + 1), load(values + k));
      const Floats falling = hn::Sub(load(values + k + 1), load(values + k + kSide));
      const Floats gx = hn::Add(rising, falling), gy = hn::Sub(rising, falling);
      const Floats size = hn::Mul(hn::Sqrt(hn::MulAdd(gx, gx, hn::Mul(gy, gy))), load(grid.window + k));
      const Floats position = hn::Mul(turns_of(gx, gy), splat(bins)),
                   whole = hn::Min(hn::Floor(position), splat(bins - 1));
      const Floats share = hn::Mul(size, hn::Sub(position, whole));
      hn::StoreU(hn::ConvertTo(kInts, whole), kInts, bin + k);
      store(hn::Sub(size, share), lower + k);
      store(share, upper + k);
    }
  }

  int32_t bin[kSamples];
  float lower[kSamples];  ///< The part of the gradient's size that goes to `bin`.
  float upper[kSamples];  ///< The part that goes to the next.
};

void directions_loop(const Level& level, const Extremum& e, std::vector<float>& directions) {
  static const Patch<16>::Grid grid(1.5F / 0.6F);
  const Patch<16> patch(level, e, 0.6F * e.sigma, 0, grid, 36);
  // Neighbours mostly vote for the same bin, so they take turns among histograms and do not wait for each other.
  float votes[5][37] = {}, sums[40] = {}, smooth[38];
  for (int j = 0; j < 15; ++j) {
    for (int i = 0; i < 15; ++i) {
      const int k = 16 * j + i;
      votes[i % 5][patch.bin[k]] += patch.lower[k];
      votes[i % 5][patch.bin[k] + 1] += patch.upper[k];
    }
  }
  for (auto& own : votes) {
    own[0] += own[36];
    for (int bin = 0; bin < 36; ++bin) sums[bin + 2] += own[bin];
  }
  std::copy_n(sums + 36, 2, sums);
  std::copy_n(sums + 2, 2, sums + 38);
  for (int bin = 0; bin < 36; ++bin)
    smooth[bin + 1] = sums[bin] + sums[bin + 4] + 4 * (sums[bin + 1] + sums[bin + 3]) + 6 * sums[bin + 2];
  smooth[0] = smooth[36];
  smooth[37] = smooth[1];
  const float top = *std::max_element(smooth, smooth + 36);
  std::vector<std::pair<float, float>> peaks;
  for (int bin = 0; bin < 36; ++bin) {
    const float before = smooth[bin], own = smooth[bin + 1], after = smooth[bin + 2];
    if (own < 0.8F * top || own <= before || own < after) continue;
    const float turns = (static_cast<float>(bin) + 0.5F * (before - after) / (before - 2 * own + after)) / 36;
    peaks.emplace_back(-own, turns < 0 ? turns + 1 : turns);
  }
  std::sort(peaks.begin(), peaks.end());
  peaks.resize(std::clamp<size_t>(peaks.size(), 1, 4));
  for (const auto& peak : peaks) directions.push_back(peak.second);
}

void describe_loop(const Level& level, const Extremum& e, float turns, uint8_t* descriptor) {
  static const Patch<21>::Grid grid(6 / 0.75F);
  const float step = 0.75F * e.sigma, radians = 2 * std::numbers::pi_v<float> * turns;
  const Patch<21> patch(level, e, step * std::cos(radians), step * std::sin(radians), grid, 8);
  // Each gradient is spread into eight bins; cells then gather them under a tent, first across rows and then along.
  constexpr int kRow = 20 * 8;
  float spread[20 * kRow] = {}, bands[4][kRow], cells[128];
  for (int j = 0; j < 20; ++j) {
    for (int i = 0; i < 20; ++i) {
      const int k = 21 * j + i;
      spread[j * kRow + 8 * i + patch.bin[k]] = patch.lower[k];
      spread[j * kRow + 8 * i + ((patch.bin[k] + 1) & 7)] = patch.upper[k];
    }
  }
  constexpr float kTent[] = {0.5F, 1.5F, 2.5F, 3.5F, 3.5F, 2.5F, 1.5F, 0.5F};
  const hn::CappedTag<float, 8> eight;
  for (int band = 0; band < 4; ++band) {
    for (int i = 0; i < kRow; i += kLanes) {
      Floats sum = splat(0);
      HWY_UNROLL(8)
      for (int k = 0; k < 8; ++k) sum = hn::MulAdd(load(spread + (4 * band + k) * kRow + i), splat(kTent[k]), sum);
      store(sum, bands[band] + i);
    }
    for (int i = 0; i < 32; i += std::min(kLanes, 8)) {
      auto sum = hn::Zero(eight);
      HWY_UNROLL(8)
      for (int k = 0; k < 8; ++k)
        sum = hn::MulAdd(hn::LoadU(eight, bands[band] + i / 8 * 32 + i % 8 + 8 * k), hn::Set(eight, kTent[k]), sum);
      hn::StoreU(sum, eight, cells + 32 * band + i);
    }
  }
  Floats cap = splat(INFINITY), squares = splat(0);
  for (int pass = 0; pass < 2; ++pass) {
    if (pass == 1) cap = splat(0.2F * std::sqrt(sum_lanes(squares)));
    squares = splat(0);
    for (int i = 0; i < 128; i += kLanes)
      squares = hn::MulAdd(hn::Min(load(cells + i), cap), hn::Min(load(cells + i), cap), squares);
  }
  const Floats gain = splat(512 / std::sqrt(std::max(sum_lanes(squares), 1e-30F)));
  for (int i = 0; i < 128; i += kLanes) store(hn::Mul(hn::Min(load(cells + i), cap), gain), descriptor + i);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(directions_loop);
HWY_EXPORT(describe_loop);

std::vector<float> directions_of(const Level& level, const Extremum& extremum) {
  std::vector<float> directions;
  HWY_DYNAMIC_DISPATCH(directions_loop)(level, extremum, directions);
  return directions;
}

void describe(const Level& level, const Extremum& extremum, float turns, uint8_t* descriptor) {
  HWY_DYNAMIC_DISPATCH(describe_loop)(level, extremum, turns, descriptor);
}

}  // namespace voxelmill
#endif
