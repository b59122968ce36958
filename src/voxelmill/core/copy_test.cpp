#include "voxelmill/core/copy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace voxelmill {
namespace {

TEST(CopyOnHost, FillsPinnedMemoryExactlyAtAnyAlignment) {
  std::vector<uint8_t> source((1 << 20) + 200);
  std::generate(source.begin(), source.end(), std::minstd_rand());
  for (const int64_t start : {0, 1, 17, 63}) {
    for (const int64_t extra : {0, 1, 65}) {
      const int64_t count = (1 << 20) + extra;
      std::vector<uint8_t> target(source.size(), 7), expected = target;
      std::copy_n(source.begin() + 3, count, expected.begin() + start);
      const Array pinned({.handle = target.data() + start, .pinned = true}, DType::kU8, {count}, {1});
      copy_on_host(Array::borrow(source).slice(0, 3, 3 + count), pinned);
      EXPECT_EQ(target, expected);
    }
  }
}

}  // namespace
}  // namespace voxelmill
