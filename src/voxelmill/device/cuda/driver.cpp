#include "voxelmill/device/cuda/driver.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/shared_library.hpp"

namespace voxelmill::cuda {
namespace {

const SharedLibrary& library() {
  static const auto* const opened = new SharedLibrary({"libcuda.so.1"});
  return *opened;
}

}  // namespace

bool driver_installed() { return static_cast<bool>(library()); }

const Driver& driver() {
  static const Driver functions = [] {
    if (!driver_installed()) fail(ErrorCode::kDevice, "libcuda.so.1 was not found; install the NVIDIA driver");
    Driver bound;
#define VOXELMILL_BIND(name, parameters) library().bind(bound.name, #name);
    VOXELMILL_CUDA_FUNCTIONS(VOXELMILL_BIND)
#undef VOXELMILL_BIND
    return bound;
  }();
  return functions;
}

void check(Result result, const char* action) {
  if (result == 0) return;
  const char* text = nullptr;
  driver().cuGetErrorString(result, &text);
  fail(result == kOutOfMemory ? ErrorCode::kMemory : ErrorCode::kDevice, "CUDA failed to {}: {} (error {})", action,
       text == nullptr ? "unknown error" : text, result);
}

}  // namespace voxelmill::cuda
