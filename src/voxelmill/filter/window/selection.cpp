#include "voxelmill/filter/window/selection.hpp"

#include <algorithm>
#include <bit>

namespace voxelmill {
namespace {

/// Batcher's merge exchange, which sorts any count.
std::vector<Exchange> sorting_exchanges(int count) {
  std::vector<Exchange> exchanges;
  const auto pass = [&](int bit, int wanted, int distance) {
    for (int i = 0; i + distance < count; ++i) {
      if ((i & bit) == wanted) exchanges.push_back({i, i + distance});
    }
  };
  const int half = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count))) / 2;
  for (int bit = half; bit > 0; bit /= 2) {
    pass(bit, 0, bit);
    for (int span = half; span > bit; span /= 2) pass(bit, bit, span - bit);
  }
  return exchanges;
}

}  // namespace

std::vector<Exchange> median_exchanges(int count) {
  const std::vector<Exchange> all = sorting_exchanges(count);
  std::vector<Exchange> kept;
  std::vector<bool> matters(count);
  matters[count / 2] = true;
  for (auto exchange = all.rbegin(); exchange != all.rend(); ++exchange) {
    if (!matters[exchange->low] && !matters[exchange->high]) continue;
    matters[exchange->low] = matters[exchange->high] = true;
    kept.push_back(*exchange);
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

}  // namespace voxelmill
