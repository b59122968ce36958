#include "voxelmill/device/opencl/api.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/shared_library.hpp"

namespace voxelmill::opencl {

const Api& api() {
  static const Api functions = [] {
    const std::string chosen = environment("VOXELMILL_OPENCL");
    const SharedLibrary library(chosen.empty() ? std::vector<std::string>{"libOpenCL.so.1", "libOpenCL.so"}
                                               : std::vector{chosen});
    if (!library) {
      fail(ErrorCode::kDevice,
           "libOpenCL.so.1 was not found; install ocl-icd-libopencl1 and your card's OpenCL driver");
    }
    Api bound;
#define VOXELMILL_BIND(name) library.bind(bound.name, #name);
    VOXELMILL_OPENCL_FUNCTIONS(VOXELMILL_BIND)
#undef VOXELMILL_BIND
    return bound;
  }();
  return functions;
}

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail(ErrorCode::kMemory, "OpenCL ran out of memory while trying to {}; set a lower memory limit", action);
  }
  fail(ErrorCode::kDevice, "OpenCL failed to {} (error {})", action, status);
}

}  // namespace voxelmill::opencl
