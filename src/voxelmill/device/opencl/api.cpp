#include "voxelmill/device/opencl/api.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/shared_library.hpp"

namespace voxelmill::opencl {
namespace {

const SharedLibrary& loader() {
  static const std::string chosen = environment("VOXELMILL_OPENCL");
  static const auto* const opened = new SharedLibrary(
      chosen.empty() ? std::vector<std::string>{"libOpenCL.so.1", "libOpenCL.so"} : std::vector{chosen});
  return *opened;
}

}  // namespace

void* optional_function(const char* name) {
  void (*function)() = nullptr;
  try {
    loader().bind(function, name);
  } catch (const Error&) {
    return nullptr;
  }
  return reinterpret_cast<void*>(function);
}

const Api& api() {
  static const Api functions = [] {
    const SharedLibrary& library = loader();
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

bool has_extension(void* device, const char* name) {
  std::string list(16384, '\0');
  api().clGetDeviceInfo(static_cast<cl_device_id>(device), CL_DEVICE_EXTENSIONS, list.size(), list.data(), nullptr);
  return list.find(name) != std::string::npos;
}

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail(ErrorCode::kMemory, "OpenCL ran out of memory while trying to {}; set a lower memory limit", action);
  }
  fail(ErrorCode::kDevice, "OpenCL failed to {} (error {})", action, status);
}

}  // namespace voxelmill::opencl
