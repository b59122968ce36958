#include "voxelmill/jobs/pipeline.hpp"

#include <gtest/gtest.h>

#include "voxelmill/core/error.hpp"
#include "voxelmill/resample/rearrange.hpp"

namespace voxelmill {
namespace {

TEST(Pipeline, MixesNamedStepsAndFunctions) {
  const std::vector<float> values{1.4F, 2.6F, 300, -4, 5, 6};
  Pipeline pipeline;
  pipeline.then("convert", {{"dtype", "uint8"}, {"clip", true}}).then("turn", [](StagePtr input) {
    return transpose(std::move(input), {1, 0});
  });
  const Image result = pipeline.apply(Array::borrow(values.data(), {2, 3}), {.device = "cpu"});
  EXPECT_EQ(result.axes, "XY");
  EXPECT_EQ(std::vector(result.data.data<uint8_t>(), result.data.data<uint8_t>() + 6),
            (std::vector<uint8_t>{1, 0, 3, 5, 255, 6}));
  EXPECT_EQ(pipeline.write_options().history, "convert dtype=uint8 clip=true | turn");
}

TEST(Pipeline, NamesTheLineOfAMistake) {
  try {
    Pipeline::parse("[[step]]\nop = 'gaussian'\nsgima = 2\n", "r.toml");
    FAIL();
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("r.toml, line 3: ")) << error.what();
  }
}

TEST(Pipeline, BareNames) {
  EXPECT_EQ(bare_name("raw/scan.1.ome.tif"), "scan.1");
  EXPECT_EQ(bare_name("raw/scan.edf.gz"), "scan");
  EXPECT_EQ(with_name_of("raw/scan/*.tif", "{name}/{name}.h5"), "scan/scan.h5");
}

}  // namespace
}  // namespace voxelmill
