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
/// Throws unless `status` is success. `action` completes "OpenCL failed to ...".
void check(cl_int status, const char* action);

}  // namespace voxelmill::opencl
