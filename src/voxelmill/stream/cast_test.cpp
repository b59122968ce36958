#include "voxelmill/stream/cast.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "voxelmill/core/half.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill {
namespace {

TEST(Half, EveryValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const float value = to_float({static_cast<uint16_t>(bits)});
    if (!std::isnan(value)) {
      ASSERT_EQ(to_half(value).bits, bits);
    }
  }
}

TEST(Cast, RoundsToEvenAndSaturates) {
  Queue& queue = open_device("cpu").queue();
  const std::vector<double> values{-1e30, -0.5, 0.5, 1.5, 2.5, NAN, 1e30};
  EXPECT_EQ(queue.download<int64_t>(resident_as(queue, Array::borrow(values), DType::kI64)),
            (std::vector<int64_t>{INT64_MIN, 0, 0, 2, 2, 0, INT64_MAX}));
}

}  // namespace
}  // namespace voxelmill
