#include "voxelmill/device/opencl/opencl_device.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/pool.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/backend.hpp"
#include "voxelmill/device/dialect.hpp"
#include "voxelmill/device/disk_cache.hpp"

namespace voxelmill {
namespace opencl {
namespace {

template <class Value>
Value query(cl_device_id id, cl_device_info what) {
  Value value{};
  api().clGetDeviceInfo(id, what, sizeof value, &value, nullptr);
  return value;
}

std::string query_text(cl_device_id id, cl_device_info what) {
  std::array<char, 1024> text{};
  api().clGetDeviceInfo(id, what, text.size() - 1, text.data(), nullptr);
  return std::string(trim(text.data()));
}

/// The major version of the device's driver if that is PoCL.
std::optional<int> pocl_version(cl_device_id id) {
  std::array<char, 256> platform{};
  api().clGetPlatformInfo(fact<cl_platform_id>(api().clGetDeviceInfo, id, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME,
                          platform.size() - 1, platform.data(), nullptr);
  if (std::string_view(platform.data()) != "Portable Computing Language") return std::nullopt;
  const std::string version = query_text(id, CL_DRIVER_VERSION);
  int major = 0;
  std::from_chars(version.data(), version.data() + version.size(), major);
  return major;
}

std::string build_flags(cl_device_id id) {
  std::string flags = "-cl-std=CL1.2 -w";
  // Otherwise a quotient may be off in its last bits, and fall on the other side of a threshold than on the CPU.
  if ((query<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
    flags += " -cl-fp32-correctly-rounded-divide-sqrt";
  // PoCL 7 declares the image functions only under a macro of OpenCL C 3.0, which it leaves undefined for 1.2.
  return pocl_version(id) ? flags + " -D__opencl_c_images=1" : flags;
}

/// A simulator such as Oclgrind claims every type at once.
bool is_gpu(cl_device_id id) {
  return (query<cl_device_type>(id, CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU;
}

bool is_integrated(cl_device_id id) { return is_gpu(id) && query<cl_bool>(id, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0; }

std::string binary_of(cl_program program) {
  size_t size = 0;
  api().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string binary(size, '\0');
  char* target = binary.data();
  const cl_int status =
      api().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof target, static_cast<void*>(&target), nullptr);
  return status == CL_SUCCESS ? binary : "";
}

/// Khronos's loader, before 2026, cuts this list at its first colon, in the environment itself. A child process would
/// then see one driver alone, and run on another device than its parent.
void find_platforms(std::span<cl_platform_id> platforms, cl_uint& count) {
  char* drivers = std::getenv("OCL_ICD_FILENAMES");
  const std::string whole = drivers == nullptr ? "" : drivers;
  api().clGetPlatformIDs(platforms.size(), platforms.data(), &count);
  if (drivers != nullptr && whole != drivers) std::copy(whole.begin(), whole.end(), drivers);
}

}  // namespace

const std::vector<cl_device_id>& all_devices() {
  static const std::vector<cl_device_id> found = [] {
    constexpr cl_uint kMost = 64;
    std::array<cl_platform_id, kMost> platforms{};
    std::vector<cl_device_id> ids;
    cl_uint platform_count = 0;
    find_platforms(platforms, platform_count);
    for (cl_uint i = 0; i < std::min(platform_count, kMost); ++i) {
      std::array<cl_device_id, kMost> own{};
      cl_uint count = 0;
      api().clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, kMost, own.data(), &count);
      ids.insert(ids.end(), own.begin(), own.begin() + std::min(count, kMost));
    }
    const auto others = std::stable_partition(ids.begin(), ids.end(), is_gpu);
    std::stable_partition(ids.begin(), others, std::not_fn(is_integrated));
    return ids;
  }();
  return found;
}

DeviceInfo describe(cl_device_id id, int index) {
  DeviceInfo info;
  info.id = fmt::format("opencl:{}", index);
  info.backend = Backend::kOpenCl;
  info.index = index;
  info.name = query_text(id, CL_DEVICE_NAME);
  info.detail = fmt::format("{}, driver {}", query_text(id, CL_DEVICE_VERSION), query_text(id, CL_DRIVER_VERSION));
  info.is_gpu = is_gpu(id);
  info.is_integrated = is_integrated(id);
  info.has_double = query<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
  info.compute_units = static_cast<int>(query<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS));
  info.memory_bytes = static_cast<int64_t>(query<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE));
  info.largest_array_bytes = static_cast<int64_t>(query<cl_ulong>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  info.shared_bytes = static_cast<int>(query<cl_ulong>(id, CL_DEVICE_LOCAL_MEM_SIZE));
  info.largest_group = static_cast<int>(query<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  if (query<cl_bool>(id, CL_DEVICE_AVAILABLE) == 0 || query<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) == 0) {
    info.problem = "its driver reports no device or no compiler; reinstall the driver";
  } else if (info.largest_group < 256 || info.shared_bytes < 32 << 10) {
    info.problem = "the kernels need groups of 256 threads and 32 KiB of local memory; use another device";
  }
  return info;
}

OpenClDevice::OpenClDevice(const DeviceInfo& info, cl_device_id id, cl_context context)
    : Device(info), id_(id), context_(context) {
  cl_int status = 0;
  if (context_ == nullptr) context_ = api().clCreateContext(nullptr, 1, &id_, nullptr, nullptr, &status);
  check(status, "open the device");
  memory_pool_ = std::make_unique<Pool>(
      [this](int64_t bytes) {
        const int64_t size = std::min(bytes, this->info().largest_array_bytes);
        return api().clCreateBuffer(context_, CL_MEM_READ_WRITE, size, nullptr, nullptr);
      },
      [](void* block, int64_t) { api().clReleaseMemObject(static_cast<cl_mem>(block)); }, info.memory_bytes / 3);
  if (info.is_gpu) make_pinned_pool();
  if (const auto version = pocl_version(id_); version && *version < 6) launch_chain_ = std::make_unique<LaunchChain>();
}

/// OpenCL has no pinned memory as such; drivers pin a mapped buffer that they allocated on the host.
void OpenClDevice::make_pinned_pool() {
  cl_int status = 0;
  cl_command_queue queue = api().clCreateCommandQueue(context_, id_, 0, &status);
  check(status, "make a queue");
  const auto buffers = std::make_shared<std::map<void*, cl_mem>>();  // Guarded by the pool's lock.
  pinned_pool_ = std::make_unique<Pool>(
      [this, queue, buffers](int64_t bytes) -> void* {
        cl_mem buffer = api().clCreateBuffer(context_, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, nullptr);
        if (buffer == nullptr) return nullptr;
        void* block = api().clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr,
                                               nullptr, nullptr);
        block != nullptr ? void((*buffers)[block] = buffer) : void(api().clReleaseMemObject(buffer));
        return block;
      },
      [queue, buffers](void* block, int64_t) {
        cl_mem buffer = buffers->extract(block).mapped();
        api().clEnqueueUnmapMemObject(queue, buffer, block, 0, nullptr, nullptr);
        api().clFinish(queue);
        api().clReleaseMemObject(buffer);
      },
      std::min(host_memory_bytes(), info().memory_bytes) / 16);
}

cl_program OpenClDevice::build_binary(const std::string& binary) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl_program program = api().clCreateProgramWithBinary(context_, 1, &id_, &size, &bytes, nullptr, nullptr);
  if (program == nullptr ||
      api().clBuildProgram(program, 1, &id_, build_flags(id_).c_str(), nullptr, nullptr) == CL_SUCCESS) {
    return program;
  }
  api().clReleaseProgram(program);
  return nullptr;
}

cl_program OpenClDevice::build_source(const std::string& name, const std::string& text) const {
  cl_int status = 0;
  const char* source = text.c_str();
  cl_program program = api().clCreateProgramWithSource(context_, 1, &source, nullptr, &status);
  check(status, "take a kernel's source");
  if (api().clBuildProgram(program, 1, &id_, build_flags(id_).c_str(), nullptr, nullptr) == CL_SUCCESS) return program;
  size_t size = 0;
  api().clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  api().clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  api().clReleaseProgram(program);
  fail(ErrorCode::kCompile, "{} does not compile for {}:\n{}", name, info().id, with_source_lines(log.c_str(), text));
}

void OpenClDevice::build(const std::string& text, Program& program) {
  // Drivers' compilers have global state of their own.
  static std::mutex compiling;
  const std::lock_guard lock(compiling);
  // CPU drivers keep a cache of their own, and asking them for a binary compiles every kernel a second time.
  const DiskCache cache = info().is_gpu ? DiskCache::standard() : DiskCache("");
  const std::string key = fmt::format("{}\n{}\n{}\n{}", info().name, info().detail, build_flags(id_), text);
  const std::optional<std::string> cached = cache.load(key);
  cl_program built = cached ? build_binary(*cached) : nullptr;
  if (built == nullptr) {
    built = build_source(program.name, text);
    if (const std::string binary = info().is_gpu ? binary_of(built) : ""; !binary.empty()) cache.store(key, binary);
  }
  std::vector<cl_kernel> kernels;
  for (Kernel& kernel : program.kernels) {
    kernel.handle = kernels.emplace_back(api().clCreateKernel(built, kernel.signature.name.c_str(), nullptr));
  }
  program.handle = {built, [kernels](cl_program released) {
                      for (cl_kernel kernel : kernels) {
                        if (kernel != nullptr) api().clReleaseKernel(kernel);
                      }
                      api().clReleaseProgram(released);
                    }};
}

}  // namespace opencl

DeviceSurvey survey_opencl() {
  DeviceSurvey survey{{}, "no OpenCL driver is installed; install your card's, or pocl-opencl-icd for the CPU"};
  try {
    for (cl_device_id id : opencl::all_devices()) {
      survey.devices.push_back(opencl::describe(id, static_cast<int>(survey.devices.size())));
    }
  } catch (const Error& error) {
    survey.absence = error.what();
  }
  return survey;
}

std::unique_ptr<Device> open_opencl(const DeviceInfo& info) {
  return std::make_unique<opencl::OpenClDevice>(info, opencl::all_devices()[info.index]);
}

}  // namespace voxelmill
