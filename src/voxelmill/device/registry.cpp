#include "voxelmill/device/registry.hpp"

#include <pthread.h>

#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/pool.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/backend.hpp"

namespace voxelmill {
namespace {

constexpr double kSmallJobCoreSeconds = 0.1;
constexpr double kLinkBytesPerSecond = 20e9;

std::atomic<bool> forked_after_driver = false;

/// One backend's devices, found at first use and opened one by one.
class Family {
 public:
  Family(DeviceSurvey (*survey)(), std::unique_ptr<Device> (*open)(const DeviceInfo&)) : survey_(survey), open_(open) {}

  const DeviceSurvey& found() {
    if (forked_after_driver) {
      fail(ErrorCode::kDevice,
           "a GPU cannot be used in a process forked after its driver was started; start workers with 'spawn'");
    }
    const std::lock_guard lock(mutex_);
    if (!found_) {
      found_ = survey_();
      if (!found_->devices.empty()) pthread_atfork(nullptr, nullptr, [] { forked_after_driver = true; });
    }
    return *found_;
  }

  Device& open(std::string_view name, size_t index) {
    const DeviceSurvey& survey = found();
    if (const std::lock_guard lock(mutex_); opened_[index]) return *opened_[index];
    if (survey.devices.empty()) fail(ErrorCode::kDevice, "device {} is not available: {}", name, survey.absence);
    if (index >= survey.devices.size()) {
      fail(ErrorCode::kDevice, "device {} does not exist; the last of its kind is {}", name, survey.devices.back().id);
    }
    const DeviceInfo& info = survey.devices[index];
    if (!info.problem.empty()) fail(ErrorCode::kDevice, "device {} cannot be used: {}", name, info.problem);
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Device>& device = opened_[index];
    if (!device) device = open_(info);
    return *device;
  }

  /// Adopted devices are numbered after the machine's own.
  Device& adopt(void* context, void* id, const std::function<std::unique_ptr<Device>(int index)>& make) {
    const size_t own = found().devices.size();
    const std::lock_guard lock(mutex_);
    const size_t index = adopted_.try_emplace({context, id}, own + adopted_.size()).first->second;
    if (!opened_[index]) opened_[index] = make(static_cast<int>(index));
    return *opened_[index];
  }

  void release_memory() {
    const std::lock_guard lock(mutex_);
    for (const auto& [index, device] : opened_) {
      if (!device) continue;
      device->memory_pool()->release_idle();
      if (device->pinned_pool() != nullptr) device->pinned_pool()->release_idle();
    }
  }

 private:
  DeviceSurvey (*survey_)();
  std::unique_ptr<Device> (*open_)(const DeviceInfo&);
  std::mutex mutex_;
  std::optional<DeviceSurvey> found_;
  std::map<size_t, std::unique_ptr<Device>> opened_;
  std::map<std::pair<void*, void*>, size_t> adopted_;
};

// Never destroyed: arrays may outlive main(), and drivers shut down in an order of their own.
Family& cuda_family() {
  static auto* const family = new Family(survey_cuda, open_cuda);
  return *family;
}

Family& opencl_family() {
  static auto* const family = new Family(survey_opencl, open_opencl);
  return *family;
}

/// Makers count compute units differently, and an integrated GPU may claim more than a card that is far quicker.
std::pair<bool, int> merit(const DeviceInfo& info) { return {!info.is_integrated, info.compute_units}; }

/// The best usable GPU of a family, or null. Those that cannot be used are reported once.
Device* best_gpu(Family& family) {
  static std::atomic<bool> warned = false;
  const DeviceInfo* best = nullptr;
  std::string problem;
  for (const DeviceInfo& info : family.found().devices) {
    if (!info.is_gpu) continue;
    if (!info.problem.empty()) {
      problem = fmt::format("{} is not used: {}", info.id, info.problem);
    } else if (best == nullptr || merit(info) > merit(*best)) {
      best = &info;
    }
  }
  try {
    if (best != nullptr) return &family.open(best->id, best->index);
  } catch (const Error& error) {
    problem = error.what();
  }
  if (!problem.empty() && !warned.exchange(true)) warn(problem);
  return nullptr;
}

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all{cpu_device().info()};
  for (Family* family : {&cuda_family(), &opencl_family()}) {
    all.insert(all.end(), family->found().devices.begin(), family->found().devices.end());
  }
  return all;
}

Device& open_device(std::string_view name) {
  if (name == "cpu") return cpu_device();
  const size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon);
  const double index = colon == std::string_view::npos ? 0 : parse_number(name.substr(colon + 1)).value_or(-1);
  require((kind == "cuda" || kind == "opencl") && index >= 0 && index < 1e6 && index == std::floor(index),
          "device is '{}'; it must be auto, cpu, cuda[:n] or opencl[:n]", name);
  return (kind == "cuda" ? cuda_family() : opencl_family()).open(name, static_cast<size_t>(index));
}

Device& register_adopted(void* context, void* id, const std::function<std::unique_ptr<Device>(int index)>& make) {
  return opencl_family().adopt(context, id, make);
}

void release_memory() {
  host_pool().release_idle();
  if (forked_after_driver) return;
  cuda_family().release_memory();
  opencl_family().release_memory();
}

DeviceChoice choose_device(std::string_view name, const JobSize& job) {
  const bool held = job.holder != nullptr;
  // "cuda" without a number means the card that holds the input.
  if (held && (name == "auto" || job.holder->info().id.starts_with(std::string(name) + ":"))) {
    return {open_device(job.holder->info().id), "the input is there"};
  }
  if (name != "auto") return {open_device(name), "it was asked for"};
  if (job.core_seconds < kSmallJobCoreSeconds) return {cpu_device(), "the job is too small to wait for a GPU"};
  if (job.core_seconds / thread_count() < static_cast<double>(job.moved_bytes) / kLinkBytesPerSecond) {
    return {cpu_device(), "moving the data to a GPU would take longer than the work"};
  }
  if (Device* gpu = best_gpu(cuda_family())) return {*gpu, "it is the largest usable CUDA GPU"};
  if (Device* gpu = best_gpu(opencl_family()))
    return {*gpu, "it is the largest usable OpenCL GPU, and there is none for CUDA"};
  return {cpu_device(), "there is no usable GPU"};
}

std::future<void> start_device(std::string name, const JobSize& job) {
  return std::async(std::launch::async, [name = std::move(name), job, caller = Job::current()] {
    const Job::Member member(caller);
    choose_device(name, job);
  });
}

}  // namespace voxelmill
