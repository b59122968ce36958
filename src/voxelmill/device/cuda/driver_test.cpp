#include <gtest/gtest.h>

#include <cstdlib>
#include <type_traits>

#if __has_include(<cuda.h>)
#include <cuda.h>

// After cuda.h, whose macros rename some functions.
#include "voxelmill/device/cuda/driver.hpp"

namespace voxelmill::cuda {
namespace {

/// Whether two types are passed alike: equal in size and kind, also in what they point to, unless that is opaque.
template <class Ours, class Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_same_v<Ours, Handle>) {
    return std::is_pointer_v<Theirs>;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return std::is_same_v<Ours, Theirs> || passed_alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>) {
    return std::is_void_v<Ours> && std::is_void_v<Theirs>;
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <class... Ours, class... Theirs>
constexpr bool declared_alike(Result (*)(Ours...), CUresult (*)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) return (passed_alike<Ours, Theirs>() && ...);
  return false;
}

TEST(CudaDriver, FunctionsMatchTheRealHeader) {
#define VOXELMILL_COMPARE(name, parameters) \
  EXPECT_TRUE(declared_alike(decltype(Driver::name){}, decltype(&::name){})) << #name;
  VOXELMILL_CUDA_FUNCTIONS(VOXELMILL_COMPARE)
#undef VOXELMILL_COMPARE
}

TEST(CudaDriver, StructsMatchTheRealHeader) {
#define VOXELMILL_COMPARE(Ours, ours, Theirs, theirs) \
  EXPECT_EQ(sizeof(Ours), sizeof(Theirs));            \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs))
  VOXELMILL_COMPARE(KernelNode, arguments, CUDA_KERNEL_NODE_PARAMS_v1, kernelParams);
  VOXELMILL_COMPARE(ArrayDescription, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
  VOXELMILL_COMPARE(ResourceDescription, memory, CUDA_RESOURCE_DESC, res.array.hArray);
  VOXELMILL_COMPARE(ResourceDescription, width, CUDA_RESOURCE_DESC, res.linear.sizeInBytes);
  VOXELMILL_COMPARE(ResourceDescription, pitch, CUDA_RESOURCE_DESC, res.pitch2D.pitchInBytes);
  VOXELMILL_COMPARE(ResourceDescription, flags, CUDA_RESOURCE_DESC, flags);
  VOXELMILL_COMPARE(SamplerDescription, flags, CUDA_TEXTURE_DESC, flags);
  VOXELMILL_COMPARE(Copy3D, from.array, CUDA_MEMCPY3D, srcArray);
  VOXELMILL_COMPARE(Copy3D, to.address, CUDA_MEMCPY3D, dstDevice);
  VOXELMILL_COMPARE(Copy3D, depth, CUDA_MEMCPY3D, Depth);
#undef VOXELMILL_COMPARE
}

TEST(CudaDriver, ConstantsMatchTheRealHeader) {
#define VOXELMILL_COMPARE(ours, theirs, value) EXPECT_EQ(ours, static_cast<int>(theirs));
  VOXELMILL_CUDA_CONSTANTS(VOXELMILL_COMPARE)
#undef VOXELMILL_COMPARE
}

}  // namespace
}  // namespace voxelmill::cuda
#else

TEST(CudaDriver, MatchesTheRealHeader) {
  ASSERT_EQ(std::getenv("CI"), nullptr) << "cuda.h was not found";
  GTEST_SKIP() << "cuda.h was not found";
}

#endif
