#include "voxelmill/device/cuda/cuda_device.hpp"

#include <unistd.h>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/pool.hpp"
#include "voxelmill/device/backend.hpp"
#include "voxelmill/device/cuda/compiler.hpp"
#include "voxelmill/device/dialect.hpp"

namespace voxelmill {
namespace cuda {
namespace {

DeviceInfo describe(int index) {
  const Driver& api = driver();
  int device = 0, version = 0;
  check(api.cuDeviceGet(&device, index), "find a card");
  const auto attribute = [&](int which) {
    int value = 0;
    check(api.cuDeviceGetAttribute(&value, which, device), "query a card");
    return value;
  };
  std::array<char, 256> name{};
  size_t bytes = 0;
  api.cuDeviceGetName(name.data(), name.size() - 1, device);
  api.cuDeviceTotalMem_v2(&bytes, device);
  api.cuDriverGetVersion(&version);

  DeviceInfo info;
  info.id = fmt::format("cuda:{}", index);
  info.backend = Backend::kCuda;
  info.index = index;
  info.name = name.data();
  info.is_gpu = true;
  info.is_integrated = attribute(kIntegrated) != 0;
  info.compute_units = attribute(kMultiprocessors);
  info.cuda_arch = 10 * attribute(kArchMajor) + attribute(kArchMinor);
  info.memory_bytes = info.largest_array_bytes = static_cast<int64_t>(bytes);
  info.shared_bytes = attribute(kMaxSharedBytes);
  info.largest_group = attribute(kMaxThreadsPerBlock);
  info.detail = fmt::format("sm_{}, driver for CUDA {}.{}", info.cuda_arch, version / 1000, version % 1000 / 10);
  try {
    info.detail += ", " + compiler_version(info.cuda_arch);
  } catch (const Error& error) {
    info.problem = error.what();
  }
  return info;
}

DeviceInfo unusable_card(std::string problem) {
  DeviceInfo info;
  info.id = "cuda:0";
  info.backend = Backend::kCuda;
  info.name = "NVIDIA GPU";
  info.is_gpu = true;
  info.problem = std::move(problem);
  return info;
}

}  // namespace

CudaDevice::CudaDevice(const DeviceInfo& info) : Device(info) {
  int device = 0;
  check(driver().cuDeviceGet(&device, info.index), "find a card");
  check(driver().cuDevicePrimaryCtxRetain(&context_, device),
        "open the card, which may be full or held by another program");
  memory_pool_ = std::make_unique<Pool>(
      [this](int64_t bytes) {
        const ContextScope scope(context_);
        Address address = 0;
        const Result result = driver().cuMemAlloc_v2(&address, bytes);
        if (result != kOutOfMemory) check(result, "allocate memory");
        return reinterpret_cast<void*>(address);
      },
      [this](void* block, int64_t) {
        const ContextScope scope(context_);
        driver().cuMemFree_v2(reinterpret_cast<Address>(block));
      },
      info.memory_bytes / 3);
  pinned_pool_ = std::make_unique<Pool>(
      [this](int64_t bytes) {
        const ContextScope scope(context_);
        void* block = nullptr;
        return driver().cuMemHostAlloc(&block, bytes, kPortable) == 0 ? block : nullptr;
      },
      [this](void* block, int64_t) {
        const ContextScope scope(context_);
        driver().cuMemFreeHost(block);
      },
      host_memory_bytes() / 16);
}

int64_t CudaDevice::free_bytes() const {
  const ContextScope scope(context_);
  size_t unused = 0, total = 0;
  check(driver().cuMemGetInfo_v2(&unused, &total), "ask for the free memory");
  return static_cast<int64_t>(unused) + memory_pool_->idle_bytes();
}

void CudaDevice::build(const std::string& text, Program& program) {
  const std::string binary = cuda::compile(program.name, text, info().cuda_arch);
  const ContextScope scope(context_);
  Handle module = nullptr;
  check(driver().cuModuleLoadData(&module, binary.c_str()), "load a kernel");
  program.handle = {module, [this](void* loaded) {
                      const ContextScope unloading(context_);
                      driver().cuModuleUnload(loaded);
                    }};
  for (Kernel& kernel : program.kernels) {
    // Asking for a kernel that #if left out is harmless, but compute-sanitizer counts it as an error.
    const std::string& name = kernel.signature.name;
    if (find_word(binary, name) == std::string::npos ||
        driver().cuModuleGetFunction(&kernel.handle, module, name.c_str()) != 0) {
      kernel.handle = nullptr;
      continue;
    }
    int fixed = 0;
    check(driver().cuFuncGetAttribute(&fixed, kStaticSharedBytes, kernel.handle), "query a kernel");
    check(driver().cuFuncSetAttribute(kernel.handle, kMaxDynamicSharedBytes, info().shared_bytes - fixed),
          "allow a kernel its shared memory");
  }
}

}  // namespace cuda

DeviceSurvey survey_cuda() {
  const bool card_present = access("/dev/nvidiactl", F_OK) == 0;
  if (!cuda::driver_installed()) {
    const std::string cure = "libcuda.so.1 was not found; install the NVIDIA driver or add it to LD_LIBRARY_PATH";
    return card_present ? DeviceSurvey{{cuda::unusable_card(cure)}, ""}
                        : DeviceSurvey{{}, cure + ", or use the cpu device"};
  }
  try {
    const cuda::Result started = cuda::driver().cuInit(0);
    if (started == cuda::kNoDevice || started == cuda::kStubLibrary) {
      return {{}, "the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the cpu device"};
    }
    cuda::check(started, "start");
    int count = 0;
    cuda::check(cuda::driver().cuDeviceGetCount(&count), "count cards");
    DeviceSurvey survey{{}, "the NVIDIA driver sees no GPU; check nvidia-smi"};
    for (int index = 0; index < count; ++index) survey.devices.push_back(cuda::describe(index));
    return survey;
  } catch (const Error& error) {
    return {{cuda::unusable_card(fmt::format("{}; check nvidia-smi, and update or reload the driver", error.what()))},
            ""};
  }
}

std::unique_ptr<Device> open_cuda(const DeviceInfo& info) { return std::make_unique<cuda::CudaDevice>(info); }

}  // namespace voxelmill
