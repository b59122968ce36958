#include "voxelmill/fft/plan.hpp"

#include <algorithm>
#include <map>
#include <numbers>

namespace voxelmill {
namespace {

constexpr int64_t kLongestTile = 16384;

/// The fewest passes, and of those the most even radices, largest first.
std::vector<int> split_into_radices(int length, int largest) {
  std::vector<int> best;
  for (const int radix : {2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 16}) {
    if (radix > largest || length % radix != 0) continue;
    std::vector<int> rest = split_into_radices(length / radix, radix);
    if (rest.empty() && length != radix) continue;
    rest.insert(rest.begin(), radix);
    if (best.empty() || rest.size() < best.size()) best = std::move(rest);
  }
  return best;
}

std::complex<float> root(int64_t index, int64_t order) {
  return std::complex<float>(
      std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(index) / static_cast<double>(order)));
}

FftPlan make_plan(Queue& queue, int length) {
  FftPlan plan{.length = length, .radices = split_into_radices(length, queue.on_cpu() ? 5 : 16)};
  std::vector<std::complex<float>> twiddles;
  for (int k = 0; k <= length / 2; ++k) twiddles.push_back(root(k, 2 * int64_t{length}));
  std::vector<int> places(length, 0);
  int span = length, step = 1;
  for (const int radix : plan.radices) {
    span /= radix;
    for (int64_t q = 1; q < radix; ++q) {
      for (int j = 0; j < span; ++j) twiddles.push_back(root(q * j, int64_t{radix} * span));
    }
    for (int k = 0; k < length; ++k) places[k] += k / step % radix * span;
    step *= radix;
  }
  plan.twiddles = queue.upload(twiddles);
  plan.places = queue.upload(places);
  queue.synchronize();
  return plan;
}

int64_t padded_bytes(int64_t elements) { return 8 * (elements + elements / 16 + elements / 256 + 1); }

}  // namespace

const FftPlan& fft_plan(Queue& queue, int64_t length) {
  static std::mutex mutex;
  // Never destroyed: the drivers may be gone by then.
  static auto& plans = *new std::map<std::pair<const Device*, int64_t>, FftPlan>;
  const std::pair key{&queue.device(), length};
  {
    const std::lock_guard lock(mutex);
    if (const auto found = plans.find(key); found != plans.end()) return found->second;
  }
  FftPlan plan = make_plan(queue, static_cast<int>(length));
  const std::lock_guard lock(mutex);
  return plans.try_emplace(key, std::move(plan)).first->second;
}

bool FftTiling::fits(const Queue& queue, int64_t length) {
  const DeviceInfo& info = queue.device().info();
  // A CPU's driver offers megabytes; it is held to a GPU's limit so that tests on it take the same paths.
  return length <= kLongestTile && padded_bytes(length) <= (info.is_gpu ? info.shared_bytes - 1024 : 31 * 1024);
}

FftTiling::FftTiling(Queue& queue, int64_t length, bool strided) : plan(fft_plan(queue, length)) {
  // Small tiles let several groups share a multiprocessor, so that one's loads overlap another's arithmetic. But
  // strided lines need four side by side to fill a memory sector, and eight to run at full speed.
  const auto worth = [&](int64_t lines) {
    return lines * length <= (!strided ? 1280 : lines > 8 ? 4608 : lines > 4 ? 8192 : kLongestTile);
  };
  int64_t lines = 1;
  while (lines < 32 && worth(2 * lines) && fits(queue, 2 * lines * length)) lines *= 2;
  layout.length = static_cast<uint32_t>(length);
  layout.lines = static_cast<uint32_t>(lines);
  layout.passes = static_cast<uint32_t>(plan.radices.size());
  layout.padded = strided && lines >= 16 ? 0 : 1;
  for (size_t pass = 0; pass < plan.radices.size(); ++pass) layout.radices |= int64_t{plan.radices[pass]} << (8 * pass);
  shared.count = padded_bytes(lines * length);

  const bool is_gpu = queue.device().info().is_gpu;
  threads = !is_gpu ? 32 : queue.on_cuda() && lines * length > 6144 ? 512 : lines * length > 2048 ? 256 : 128;
  defines.emplace_back("THREADS", threads);
  // A CPU's driver takes longer to compile a variant than it would ever save.
  if (is_gpu) {
    int64_t radix_set = 0;
    for (const auto radix : plan.radices) radix_set |= int64_t{1} << radix;
    defines.insert(defines.end(), {{"FFT_LENGTH", layout.length},
                                   {"FFT_LINES", layout.lines},
                                   {"FFT_RADICES", layout.radices},
                                   {"FFT_RADIX_SET", radix_set},
                                   {"FFT_PASSES", layout.passes},
                                   {"FFT_PADDED", layout.padded}});
  }
}

}  // namespace voxelmill
