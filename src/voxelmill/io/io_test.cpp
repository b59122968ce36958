// Every reader and writer at least once, so that the sanitizers see them.
#include "voxelmill/io/io.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/error.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/hdf5/hdf5.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/region.hpp"

namespace voxelmill {
namespace {

class Files : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  Array noise(DType dtype, const Shape& shape) {
    Array array = Array::empty(dtype, shape);
    std::generate_n(array.data<uint8_t>(), array.bytes(), [&] { return static_cast<uint8_t>(random_()); });
    return array;
  }

  Box any_box(const Shape& shape) {
    Box box = Box::whole(shape);
    for (int axis = 0; axis < box.ndim(); ++axis) {
      box.start[axis] = static_cast<int64_t>(random_() % shape[axis]);
      box.size[axis] = 1 + static_cast<int64_t>(random_() % (shape[axis] - box.start[axis]));
    }
    return box;
  }

  const std::string folder_ = testing::TempDir() + "voxelmill-files-" + std::to_string(getpid()) + "/";
  std::mt19937 random_{6};
  const Execution cpu_{.device = "cpu"};
};

TEST_F(Files, AnyRegionOfWhatWasWrittenComesBack) {
  const std::vector<std::tuple<std::string, DType, Shape>> cases = {
      {"a.tif", DType::kU16, {3, 301, 517}},  {"a.ome.tif", DType::kF32, {2, 3, 9, 11}},
      {"a.zarr", DType::kI16, {3, 1030, 77}}, {"a.h5", DType::kF64, {5, 37, 53}},
      {"a.mrc", DType::kF32, {5, 37, 53}},    {"a.npy", DType::kC64, {5, 37, 53}},
      {"a.exr", DType::kF16, {37, 53}},       {"frames/a##.png", DType::kU16, {12, 37, 53}}};
  for (const auto& [name, dtype, shape] : cases) {
    for (const Compression compression : {Compression::kNone, Compression::kDeflate, Compression::kZstd}) {
      const Array data = noise(dtype, shape);
      write(folder_ + name, data, {.overwrite = true, .compression = compression}, cpu_);
      const StagePtr stage = open(folder_ + name.substr(0, name.find('/')));
      for (const Box& box : {Box::whole(shape), any_box(shape), any_box(shape)}) {
        EXPECT_TRUE(bytes_of(evaluate(region(stage, box), cpu_).data) == bytes_of(contiguous_on_host(data.view(box))))
            << name;
      }
    }
  }
}

TEST_F(Files, EveryTruncationIsRefused) {
  for (const char* name : {"a.tif", "a.ome.tif", "a.npy", "a.mrc", "a.png", "a.jpg", "a.h5"}) {
    const std::string path = folder_ + name;
    const bool picture = path.ends_with('g');
    write(path, noise(DType::kU8, picture ? Shape{9, 11} : Shape{3, 9, 11}), {}, cpu_);
    for (auto size = static_cast<int64_t>(std::filesystem::file_size(path)) - 1; size >= 0; size -= 7) {
      std::filesystem::resize_file(path, size);
      EXPECT_THROW(read(path, {}, cpu_), Error) << name << " at " << size;
    }
  }
}

TEST_F(Files, ALargeTiffIsBigTiff) {
  // Only the last frame is written, so the file takes no room.
  const Layout layout{DType::kU8, {4200, 1024, 1024}, "ZYX"};
  const Box last{{4199, 0, 0}, {1, 1024, 1024}};
  const Array frame = noise(layout.dtype, last.size);
  const std::unique_ptr<Sink> sink = create(folder_ + "a.btf", layout);
  sink->write(last, frame);
  sink->commit();
  EXPECT_EQ(InputFile(folder_ + "a.btf").head(3), "II+");
  EXPECT_TRUE(bytes_of(evaluate(region(open(folder_ + "a.btf"), last), cpu_).data) == bytes_of(frame));
}

TEST_F(Files, Hdf5CanBeExplored) {
  const std::vector<float> values{1, 2.5};
  write(folder_ + "a.h5", Image(Array::borrow(values), "X", {{'X', 0.5}}), {}, cpu_);
  const Hdf5File file(folder_ + "a.h5");
  EXPECT_EQ(file.children("/"), std::vector<std::string>{"/data"});
  EXPECT_EQ(file.text_attribute("/", "signal"), "data");
  EXPECT_EQ(file.number_attribute("/data", "voxel_size_um"), std::vector<double>{0.5});
  EXPECT_EQ(file.numbers("/data"), (std::vector<double>{1, 2.5}));
  EXPECT_FALSE(file.is_dataset("/data/within") || file.is_group("/absent"));
}

TEST_F(Files, TwoWritersOfOneTargetDoNotMeet) {
  PendingFile first(folder_ + "a", false), second(folder_ + "a", false);
  first.write(0, "first");
  second.write(0, "second");
  first.commit();
  EXPECT_THROW(second.commit(), Error);
  EXPECT_EQ(InputFile(folder_ + "a").head(9), "first");
}

}  // namespace
}  // namespace voxelmill
