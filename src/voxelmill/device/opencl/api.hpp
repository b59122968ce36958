#pragma once
// OpenCL 1.2, through the installable client driver loader, opened at run time.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace voxelmill::opencl {

#define VOXELMILL_OPENCL_FUNCTIONS(X) \
  X(clGetPlatformIDs)                 \
  X(clGetPlatformInfo)                \
  X(clGetDeviceIDs)                   \
  X(clGetDeviceInfo)                  \
  X(clCreateContext)                  \
  X(clCreateCommandQueue)             \
  X(clCreateBuffer)                   \
  X(clReleaseMemObject)               \
  X(clEnqueueMapBuffer)               \
  X(clEnqueueUnmapMemObject)          \
  X(clEnqueueReadBuffer)              \
  X(clEnqueueWriteBuffer)             \
  X(clEnqueueCopyBuffer)              \
  X(clCreateProgramWithSource)        \
  X(clCreateProgramWithBinary)        \
  X(clBuildProgram)                   \
  X(clGetProgramInfo)                 \
  X(clGetProgramBuildInfo)            \
  X(clReleaseProgram)                 \
  X(clCreateKernel)                   \
  X(clReleaseKernel)                  \
  X(clSetKernelArg)                   \
  X(clEnqueueNDRangeKernel)           \
  X(clEnqueueMarkerWithWaitList)      \
  X(clWaitForEvents)                  \
  X(clGetEventInfo)                   \
  X(clGetEventProfilingInfo)          \
  X(clReleaseEvent)                   \
  X(clEnqueueBarrierWithWaitList)     \
  X(clGetContextInfo)                 \
  X(clGetCommandQueueInfo)            \
  X(clGetMemObjectInfo)               \
  X(clGetKernelInfo)                  \
  X(clRetainContext)                  \
  X(clReleaseContext)                 \
  X(clRetainCommandQueue)             \
  X(clReleaseCommandQueue)            \
  X(clRetainEvent)                    \
  X(clRetainMemObject)                \
  X(clRetainProgram)                  \
  X(clRetainKernel)                   \
  X(clRetainSampler)                  \
  X(clGetSupportedImageFormats)       \
  X(clCreateImage)                    \
  X(clGetImageInfo)                   \
  X(clEnqueueCopyBufferToImage)       \
  X(clEnqueueCopyImageToBuffer)       \
  X(clCreateSampler)                  \
  X(clGetSamplerInfo)                 \
  X(clReleaseSampler)                 \
  X(clFlush)                          \
  X(clFinish)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define VOXELMILL_DECLARE(name) decltype(&::name) name = nullptr;
  VOXELMILL_OPENCL_FUNCTIONS(VOXELMILL_DECLARE)
#undef VOXELMILL_DECLARE
};

/// Throws if there is no loader.
const Api& api();
/// An entry point that not every driver has, or null.
void* optional_function(const char* name);
bool has_extension(void* device, const char* name);
/// Throws unless `status` is success. `action` completes "OpenCL failed to ...".
void check(cl_int status, const char* action);

/// One fact about an object, through a clGet...Info function. Throws if the object is not valid.
template <class Value, class Object>
Value fact(cl_int (*get)(Object, cl_uint, size_t, void*, size_t*), void* object, cl_uint what) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a handle is a pointer
  check(get(static_cast<Object>(object), what, sizeof value, static_cast<void*>(&value), nullptr), "query a handle");
  return value;
}

}  // namespace voxelmill::opencl
