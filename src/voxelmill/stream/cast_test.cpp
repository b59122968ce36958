#include "voxelmill/stream/cast.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill {
namespace {

TEST(Cast, EveryHalfSurvivesARoundTrip) {
  Queue& queue = open_device("cpu").queue();
  std::vector<uint16_t> bits(0x7c01);  // From zero to infinity.
  std::iota(bits.begin(), bits.end(), 0);
  const Array halves = Array::borrow(bits).reinterpret(DType::kF16, {std::ssize(bits)});
  const Array singles = resident_as(queue, halves, DType::kF32);
  EXPECT_EQ(queue.download<float>(singles)[0x3c00], 1.0F);
  EXPECT_EQ(queue.download<uint16_t>(resident_as(queue, singles, DType::kF16).reinterpret(DType::kU16, halves.shape())),
            bits);
}

TEST(Cast, RoundsToEvenAndSaturates) {
  Queue& queue = open_device("cpu").queue();
  const std::vector<double> values{-1e30, -0.5, 0.5, 1.5, 2.5, NAN, 1e30};
  EXPECT_EQ(queue.download<int64_t>(resident_as(queue, Array::borrow(values), DType::kI64)),
            (std::vector<int64_t>{INT64_MIN, 0, 0, 2, 2, 0, INT64_MAX}));
}

}  // namespace
}  // namespace voxelmill
