#include "voxelmill/voxelmill.hpp"

#include <gtest/gtest.h>

namespace voxelmill {
namespace {

TEST(WholeLibrary, WorksOnImagesInMemory) {
  const std::vector<uint8_t> pixels{1, 1, 1, 1, 200, 1, 1, 1, 1};
  const Array frame = Array::borrow(pixels.data(), {3, 3});
  EXPECT_EQ(median(frame).data.data<uint8_t>()[4], 1);
  EXPECT_EQ(dilate(frame).data.data<uint8_t>()[0], 200);
  EXPECT_EQ(pad(frame, {.before = {2}}).data.shape(), (Shape{7, 7}));
  EXPECT_THROW(median(frame, {.radius = 0}), Error);
}

}  // namespace
}  // namespace voxelmill
