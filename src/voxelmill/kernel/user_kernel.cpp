#include "voxelmill/kernel/user_kernel.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/kernel/arguments.hpp"

namespace voxelmill {
namespace {

/// Plain source gets raw handles, which KernelArguments has checked. A last parameter that CUDA's kernel does not have
/// carries the size of its dynamic shared memory.
void take_raw_handles(Program& program, Backend backend) {
  for (Kernel& kernel : program.kernels) {
    for (Signature::Parameter& parameter : kernel.signature.parameters) {
      if (parameter.kind == Signature::Kind::kArray) parameter = {parameter.name, parameter.type};
    }
    if (backend == Backend::kCuda)
      kernel.signature.parameters.push_back({"shared_bytes", "char", {}, Signature::Kind::kLocal});
  }
}

Device& first_usable(const std::function<bool(const DeviceInfo&)>& suits, std::string_view otherwise) {
  for (const DeviceInfo& info : devices()) {
    if (info.problem.empty() && suits(info)) return open_device(info.id);
  }
  fail(ErrorCode::kDevice, "{}", otherwise);
}

Grid grid_of(const LaunchOptions& options, const DeviceInfo& info) {
  const Shape& threads = options.grid;
  require(!threads.empty() && threads.size() <= 3 && std::ranges::min(threads) >= 0 &&
              std::ranges::max(threads) < int64_t{1} << 48,
          "grid is ({}); it must be one to three counts of threads, x first", to_text(threads));
  const Shape group = !options.group.empty() ? options.group : threads.size() == 1 ? Shape{256} : Shape{32, 8};
  require(group.size() <= 3 && std::ranges::min(group) >= 1 && std::ranges::max(group) <= info.largest_group &&
              element_count(group) <= info.largest_group,
          "group is ({}); it must be one to three counts of threads, at most {} in all on {}", to_text(group),
          info.largest_group, info.id);
  Grid grid;
  for (size_t axis = 0; axis < group.size(); ++axis) grid.group_size[axis] = static_cast<int>(group[axis]);
  for (size_t axis = 0; axis < threads.size(); ++axis)
    grid.groups[axis] = ceil_div(threads[axis], grid.group_size[axis]);
  require(std::max(grid.groups[1], grid.groups[2]) <= Grid::kMostGroups,
          "grid is ({}); it may have at most {} groups along y and z", to_text(threads), Grid::kMostGroups);
  return grid;
}

}  // namespace

struct UserKernel::Variant {
  std::unique_ptr<Program> program;
  std::map<size_t, size_t> opaque_bytes;  // By the parameter's position.
};

struct UserKernel::State {
  KernelSource source;
  std::string device;
  std::mutex mutex;
  std::map<std::pair<const Device*, std::string>, Variant> variants;
};

UserKernel::UserKernel(std::string_view source, const KernelOptions& options)
    : state_(new State{{source, options.name, options.file, options.defines}, options.device}) {}

UserKernel UserKernel::adopt(Device& device, const Foreign& object, bool from_program, std::string_view declaration,
                             std::string_view name) {
  const std::string body = declaration.find('{') == std::string_view::npos
                               ? std::string(declaration.substr(0, declaration.rfind(')') + 1)) + " {}"
                               : std::string(declaration);
  const UserKernel kernel(body, {.name = std::string(name), .device = device.info().id, .file = "declaration"});
  require(kernel.source().only == device.info().backend, "declaration must be plain source for the backend of {}",
          device.info().id);
  std::unique_ptr<Program> program =
      (from_program ? adopt_program : adopt_kernel)(device, object, kernel.source().signature);
  take_raw_handles(*program, device.info().backend);
  kernel.state_->variants[{&device, ""}].program = std::move(program);
  return kernel;
}

const KernelSource& UserKernel::source() const { return state_->source; }

Device& UserKernel::device_for(const std::vector<KernelArgument>& arguments, Device* preferred) const {
  Device* holder = preferred;
  for (const KernelArgument& argument : arguments) {
    if (holder != nullptr && holder->info().backend != Backend::kCpu) break;
    if (const auto* array = std::get_if<Array>(&argument)) holder = array->device();
    if (const auto* texture = std::get_if<Texture>(&argument)) holder = &texture->device();
  }
  if (holder != nullptr && holder->info().backend == Backend::kCpu) holder = nullptr;
  const std::optional<Backend> only = source().only;
  const std::string_view language = only == Backend::kCuda ? "cuda" : "opencl";
  Device* device = &kernel_device(state_->device == "auto" && only ? language : state_->device, holder);
  if (device->info().backend == Backend::kCpu) {
    device =
        &first_usable([](const DeviceInfo& info) { return info.backend == Backend::kOpenCl && !info.is_gpu; },
                      "a kernel runs on the cpu through an OpenCL driver, and there is none; install pocl-opencl-icd");
  }
  require(!only || only == device->info().backend,
          "device is {}, but kernel {} is plain source for {}; write it in the dialect to run it on both",
          device->info().id, source().signature.name, language);
  return *device;
}

const UserKernel::Variant& UserKernel::variant(Device& device, const std::vector<Defines>& bindings) const {
  std::string key;
  for (const Defines& defines : bindings) {
    for (const Define& define : defines) key.append(define.value).append(" ");
  }
  const std::lock_guard lock(state_->mutex);
  Variant& variant = state_->variants[{&device, key}];
  if (variant.program) return variant;
  std::unique_ptr<Program> program = device.compile(source().file, source().expanded(bindings), source().defines);
  if (source().only) take_raw_handles(*program, device.info().backend);
  if (const std::vector<size_t> opaque = source().opaque_parameters(); !opaque.empty()) {
    Queue& queue = device.queue();
    const Array sizes = queue.empty(DType::kI32, {std::ssize(opaque)});
    const void* raw = sizes.data();
    std::vector<Argument> arguments{source().only ? Argument(Bytes(raw)) : Argument(sizes)};
    if (source().only == Backend::kCuda) arguments.emplace_back(LocalBytes{0});
    queue.launch(program->kernel("vm_sizes"), Grid(), arguments);
    const std::vector<int32_t> bytes = queue.download<int32_t>(sizes);
    for (size_t i = 0; i < opaque.size(); ++i) variant.opaque_bytes[opaque[i]] = bytes[i];
  }
  variant.program = std::move(program);
  return variant;
}

const Program& UserKernel::program(Device& device) const {
  require(source().textures.empty(), "kernel {} takes textures, so it has one program for each set of formats",
          source().signature.name);
  return *variant(device, {}).program;
}

double UserKernel::operator()(const std::vector<KernelArgument>& arguments, const LaunchOptions& options) const {
  Device& device = device_for(arguments, options.queue != nullptr ? &options.queue->device() : nullptr);
  Queue& queue = options.queue != nullptr && !options.queue->on_cpu() ? *options.queue : device.queue(options.stream);
  require(&queue.device() == &device, "queue is on {}, but the kernel is for {}", queue.device().info().id,
          device.info().id);
  const Grid grid = grid_of(options, device.info());
  KernelArguments bound(queue, source(), arguments);
  if (source().only == Backend::kCuda) {
    bound.list.emplace_back(LocalBytes{options.shared_bytes});
  } else {
    require(options.shared_bytes == 0,
            "shared_bytes is only for plain CUDA; give a VM_LOCAL pointer its size as an argument");
  }
  const Variant& built = variant(device, bound.texture_defines);
  const Kernel& kernel = built.program->kernel(source().signature.name);
  for (const auto& [position, size] : built.opaque_bytes) {
    const Signature::Parameter& parameter = source().signature.parameters[position];
    const size_t given = std::get<std::vector<std::byte>>(arguments[position]).size();
    require(given == size, "argument '{}' of kernel {} has {} bytes, but a {} has {}", parameter.name,
            kernel.signature.name, given, parameter.type, size);
  }
  double seconds = 0;
  bound.with_textures([&] {
    if (!options.timed || element_count(options.grid) == 0) return queue.launch(kernel, grid, bound.list);
    seconds = queue.timed_seconds(Launch(kernel, grid, bound.list));
  });
  bound.copy_back();
  return seconds;
}

}  // namespace voxelmill
