#include "voxelmill/device/dialect.hpp"

#include <gtest/gtest.h>

namespace voxelmill {
namespace {

TEST(Dialect, ALogThatIgnoresLineDirectivesGetsTheUsersLines) {
  const std::string text = "a\nb\n#line 7 \"mine\"\nc\nd\n#line 1 \"other\"\ne\n";
  EXPECT_EQ(with_source_lines("<kernel>:5:3: x\n<kernel>:7:1: y\n<kernel>:1:1: z", text),
            "mine:8:3: x\nother:1:1: y\n<kernel>:1:1: z");
}

}  // namespace
}  // namespace voxelmill
