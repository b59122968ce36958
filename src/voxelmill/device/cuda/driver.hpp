#pragma once
// The part of the CUDA driver API that the library calls. It is declared here so that building needs no toolkit;
// driver_test.cpp holds these declarations against the real cuda.h.

#include <cstddef>
#include <cstdint>

namespace voxelmill::cuda {

using Result = int;
using Handle = void*;  // A context, stream, event, module, function or graph.
using Address = unsigned long long;

// X(name in the library, parameters)
#define VOXELMILL_CUDA_FUNCTIONS(X)                                             \
  X(cuInit, (unsigned))                                                         \
  X(cuDriverGetVersion, (int*))                                                 \
  X(cuGetErrorString, (Result, const char**))                                   \
  X(cuDeviceGetCount, (int*))                                                   \
  X(cuDeviceGet, (int*, int))                                                   \
  X(cuDeviceGetName, (char*, int, int))                                         \
  X(cuDeviceGetAttribute, (int*, int, int))                                     \
  X(cuDeviceTotalMem_v2, (size_t*, int))                                        \
  X(cuDevicePrimaryCtxRetain, (Handle*, int))                                   \
  X(cuCtxPushCurrent_v2, (Handle))                                              \
  X(cuCtxPopCurrent_v2, (Handle*))                                              \
  X(cuMemAlloc_v2, (Address*, size_t))                                          \
  X(cuMemGetInfo_v2, (size_t*, size_t*))                                        \
  X(cuMemFree_v2, (Address))                                                    \
  X(cuMemHostAlloc, (void**, size_t, unsigned))                                 \
  X(cuMemFreeHost, (void*))                                                     \
  X(cuMemcpyHtoDAsync_v2, (Address, const void*, size_t, Handle))               \
  X(cuMemcpyDtoHAsync_v2, (void*, Address, size_t, Handle))                     \
  X(cuMemcpyDtoDAsync_v2, (Address, Address, size_t, Handle))                   \
  X(cuStreamCreate, (Handle*, unsigned))                                        \
  X(cuStreamSynchronize, (Handle))                                              \
  X(cuGraphCreate, (Handle*, unsigned))                                         \
  X(cuGraphAddKernelNode, (Handle*, Handle, Handle*, size_t, Handle))           \
  X(cuGraphInstantiateWithFlags, (Handle*, Handle, unsigned long long))         \
  X(cuGraphLaunch, (Handle, Handle))                                            \
  X(cuGraphDestroy, (Handle))                                                   \
  X(cuGraphExecDestroy, (Handle))                                               \
  X(cuEventCreate, (Handle*, unsigned))                                         \
  X(cuEventDestroy_v2, (Handle))                                                \
  X(cuEventRecord, (Handle, Handle))                                            \
  X(cuEventQuery, (Handle))                                                     \
  X(cuEventSynchronize, (Handle))                                               \
  X(cuEventElapsedTime, (float*, Handle, Handle))                               \
  X(cuModuleLoadData, (Handle*, const void*))                                   \
  X(cuModuleUnload, (Handle))                                                   \
  X(cuModuleGetFunction, (Handle*, Handle, const char*))                        \
  X(cuFuncGetAttribute, (int*, int, Handle))                                    \
  X(cuFuncSetAttribute, (Handle, int, int))                                     \
  X(cuStreamWaitEvent, (Handle, Handle, unsigned))                              \
  X(cuArray3DCreate_v2, (Handle*, Handle))                                      \
  X(cuArray3DGetDescriptor_v2, (Handle, Handle))                                \
  X(cuArrayDestroy, (Handle))                                                   \
  X(cuMemcpy3DAsync_v2, (Handle, Handle))                                       \
  X(cuTexObjectCreate, (Address*, Handle, Handle, Handle))                      \
  X(cuTexObjectGetResourceDesc, (Handle, Address))                              \
  X(cuTexObjectGetTextureDesc, (Handle, Address))                               \
  X(cuTexObjectDestroy, (Address))                                              \
  X(cuSurfObjectCreate, (Address*, Handle))                                     \
  X(cuSurfObjectDestroy, (Address))                                             \
  X(cuGraphicsMapResources, (unsigned, Handle*, Handle))                        \
  X(cuGraphicsUnmapResources, (unsigned, Handle*, Handle))                      \
  X(cuGraphicsSubResourceGetMappedArray, (Handle*, Handle, unsigned, unsigned)) \
  X(cuGraphicsUnregisterResource, (Handle))                                     \
  X(cuLaunchKernel,                                                             \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**))

// X(our name, name in cuda.h, value)
#define VOXELMILL_CUDA_CONSTANTS(X)                                             \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                  \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                                  \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                       \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                       \
  X(kMaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)          \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)             \
  X(kIntegrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                            \
  X(kArchMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)               \
  X(kArchMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)               \
  X(kMaxSharedBytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(kStaticSharedBytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                 \
  X(kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(kPortable, CU_MEMHOSTALLOC_PORTABLE, 1)                                     \
  X(kNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                    \
  X(kTextureAlignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 14)               \
  X(kPitchAlignment, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, 51)           \
  X(kMax1D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH, 21)                    \
  X(kMax2D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH, 22)                    \
  X(kMax3D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH, 24)                    \
  X(kMaxLayered, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH, 27)       \
  X(kMaxCubemap, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH, 52)          \
  X(kMaxSurface1D, CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH, 55)             \
  X(kMaxPitched, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH, 70)        \
  X(kMaxPitch, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH, 72)          \
  X(kDeviceMemory, CU_MEMORYTYPE_DEVICE, 2)                                     \
  X(kArrayMemory, CU_MEMORYTYPE_ARRAY, 3)                                       \
  X(kArrayResource, CU_RESOURCE_TYPE_ARRAY, 0)                                  \
  X(kLinearResource, CU_RESOURCE_TYPE_LINEAR, 2)                                \
  X(kPitchedResource, CU_RESOURCE_TYPE_PITCH2D, 3)                              \
  X(kLayeredArray, CUDA_ARRAY3D_LAYERED, 1)                                     \
  X(kSurfaceArray, CUDA_ARRAY3D_SURFACE_LDST, 2)                                \
  X(kCubemapArray, CUDA_ARRAY3D_CUBEMAP, 4)                                     \
  X(kReadAsInteger, CU_TRSF_READ_AS_INTEGER, 1)                                 \
  X(kNormalizedCoordinates, CU_TRSF_NORMALIZED_COORDINATES, 2)                  \
  X(kWrap, CU_TR_ADDRESS_MODE_WRAP, 0)                                          \
  X(kClamp, CU_TR_ADDRESS_MODE_CLAMP, 1)                                        \
  X(kMirror, CU_TR_ADDRESS_MODE_MIRROR, 2)                                      \
  X(kBorder, CU_TR_ADDRESS_MODE_BORDER, 3)                                      \
  X(kLinearFilter, CU_TR_FILTER_MODE_LINEAR, 1)                                 \
  X(kUnsigned8, CU_AD_FORMAT_UNSIGNED_INT8, 1)                                  \
  X(kUnsigned16, CU_AD_FORMAT_UNSIGNED_INT16, 2)                                \
  X(kUnsigned32, CU_AD_FORMAT_UNSIGNED_INT32, 3)                                \
  X(kSigned8, CU_AD_FORMAT_SIGNED_INT8, 8)                                      \
  X(kSigned16, CU_AD_FORMAT_SIGNED_INT16, 9)                                    \
  X(kSigned32, CU_AD_FORMAT_SIGNED_INT32, 10)                                   \
  X(kHalf, CU_AD_FORMAT_HALF, 16)                                               \
  X(kFloat, CU_AD_FORMAT_FLOAT, 32)                                             \
  X(kNoTiming, CU_EVENT_DISABLE_TIMING, 2)

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define VOXELMILL_DECLARE(ours, theirs, value) constexpr int ours = value;
VOXELMILL_CUDA_CONSTANTS(VOXELMILL_DECLARE)
#undef VOXELMILL_DECLARE

// CUDA_KERNEL_NODE_PARAMS_v1, CUDA_ARRAY3D_DESCRIPTOR, CUDA_RESOURCE_DESC, CUDA_TEXTURE_DESC and CUDA_MEMCPY3D.
struct KernelNode {
  Handle function;
  unsigned groups[3], group_size[3], shared_bytes;
  void** arguments;
  void** extra;
};

struct ArrayDescription {
  size_t width, height, depth;
  int format;
  unsigned channels, flags;
};

struct ResourceDescription {
  int type;
  Address memory;  ///< An array, or a device pointer.
  int format;
  unsigned channels;
  size_t width, height, pitch;  ///< The width of linear memory is in bytes.
  int reserved[22];
  unsigned flags;
};

struct SamplerDescription {
  int address[3], filter;
  unsigned flags;
  int unused[21];
};

struct Copy3D {
  struct Side {
    size_t origin[4];
    int type;
    void* host;
    Address address;
    Handle array, reserved;
    size_t pitch, height;
  } from, to;
  size_t row_bytes, height, depth;
};

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define VOXELMILL_DECLARE(name, parameters) Result(*name) parameters = nullptr;
  VOXELMILL_CUDA_FUNCTIONS(VOXELMILL_DECLARE)
#undef VOXELMILL_DECLARE
};

/// Whether libcuda can be opened at all.
bool driver_installed();
/// Throws if the driver is absent or too old.
const Driver& driver();
/// Throws unless `result` is success. `action` completes "CUDA failed to ...".
void check(Result result, const char* action);

/// Makes a context current for a scope, and leaves the caller's own as it was.
class ContextScope {
 public:
  explicit ContextScope(Handle context) : pushed_(driver().cuCtxPushCurrent_v2(context) == 0) {}
  ~ContextScope() {
    Handle popped = nullptr;
    if (pushed_) driver().cuCtxPopCurrent_v2(&popped);
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool pushed_;
};

}  // namespace voxelmill::cuda
