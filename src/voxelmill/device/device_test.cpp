#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <numeric>

#include "voxelmill/core/error.hpp"
#include "voxelmill/core/pool.hpp"
#include "voxelmill/device/disk_cache.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill {
namespace {

TEST(DiskCache, ADamagedEntryIsAMiss) {
  const std::filesystem::path folder = testing::TempDir() + "voxelmill-cache-" + std::to_string(getpid());
  const DiskCache cache(folder);
  const std::string binary("a\0b", 3);
  cache.store("key", binary);
  EXPECT_EQ(cache.load("key"), binary);
  EXPECT_EQ(cache.load("another key"), std::nullopt);
  std::ofstream(std::filesystem::directory_iterator(folder)->path(), std::ios::app) << "x";
  EXPECT_EQ(cache.load("key"), std::nullopt);
  EXPECT_EQ(std::filesystem::remove_all(folder), 2);
}

TEST(Pool, ReusesOnlyUnderTheSameTagAndKeepsToItsLimit) {
  int held = 0;
  Pool pool([&](int64_t bytes) { return ++held, std::malloc(bytes); },
            [&](void* block, int64_t) { --held, std::free(block); }, 10000);
  const void* first = pool.acquire(4000, &held).get();
  EXPECT_EQ(pool.acquire(3900, &held).get(), first);
  EXPECT_NE(pool.acquire(4000).get(), first);
  EXPECT_NE(pool.acquire(9000), nullptr);
  EXPECT_EQ(held, 1);
  pool.release_idle();
  EXPECT_EQ(held, 0);
}

/// Runs `body` on each device that takes kernels.
void on_each_device(const std::function<void(Queue&)>& body) {
  int tested = 0;
  for (const DeviceInfo& info : devices()) {
    if (info.backend == Backend::kCpu || !info.problem.empty()) continue;
    SCOPED_TRACE(info.id);
    body(open_device(info.id).queue());
    ++tested;
  }
  if (tested > 0) return;
  ASSERT_EQ(std::getenv("CI"), nullptr) << "there is no OpenCL or CUDA device";
  GTEST_SKIP() << "there is no OpenCL or CUDA device";
}

constexpr const char* kAddReversed = R"(
VM_KERNEL void add_reversed(VM_GLOBAL int* values, VM_LOCAL int* staged, u8 extra) {
  staged[vm_local_x()] = values[vm_local_x()];
  vm_barrier();
  values[vm_local_x()] = staged[vm_group_size_x() - 1 - vm_local_x()] + extra;
})";

TEST(Queue, LaunchesOnAViewAndReplaysARecording) {
  on_each_device([](Queue& queue) {
    const auto program = queue.device().compile("test", kAddReversed, {});
    const Array values = queue.upload(std::vector{0, 1, 2, 3, 4});
    Recording recording = queue.record([&] {
      queue.launch(program->kernel("add_reversed"), Grid::cover({3}, {3}), {values.slice(0, 1, 4), LocalBytes{12}, 10});
      queue.zero(values.slice(0, 4, 5));
    });
    EXPECT_EQ(queue.download<int>(values), (std::vector{0, 1, 2, 3, 4}));
    for (int i = 0; i < 3; ++i) queue.replay(recording);
    EXPECT_EQ(queue.download<int>(values), (std::vector{0, 33, 32, 31, 0}));
  });
}

TEST(Queue, RefusesWrongArguments) {
  on_each_device([](Queue& queue) {
    const auto program = queue.device().compile("test", kAddReversed, {});
    const auto launch = [&](std::initializer_list<Argument> arguments) {
      queue.launch(program->kernel("add_reversed"), Grid::cover({1}, {1}), arguments);
    };
    const Array values = queue.zeros(DType::kI32, {4});
    EXPECT_THROW(launch({values, LocalBytes{4}}), Error);
    EXPECT_THROW(launch({values, LocalBytes{4}, 256}), Error);
    EXPECT_THROW(launch({values.flip(0), LocalBytes{4}, 1}), Error);
    EXPECT_THROW(launch({queue.zeros(DType::kF32, {4}), LocalBytes{4}, 1}), Error);
    EXPECT_THROW(launch({Array::zeros(DType::kI32, {4}), LocalBytes{4}, 1}), Error);
  });
}

TEST(Queue, CopiesLargeStridedArraysBothWays) {
  on_each_device([](Queue& queue) {
    std::vector<int> values(3 * 1500 * 2001);
    std::iota(values.begin(), values.end(), 0);
    const Array source = Array::borrow(values).reshape({3, 1500, 2001}).transpose({1, 2, 0}).flip(1);
    const Array back = queue.to_host(queue.resident(source).flip(1).transpose({2, 0, 1}));
    EXPECT_TRUE(std::equal(values.begin(), values.end(), back.data<int>()));
  });
}

}  // namespace
}  // namespace voxelmill
