#include "voxelmill/texture/opengl.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/cuda/driver.hpp"
#include "voxelmill/device/opencl/api.hpp"
#include "voxelmill/device/shared_library.hpp"

namespace voxelmill {
namespace {

// The little of OpenGL that is used is declared here, so that building needs none of its headers.
constexpr unsigned kTexture2D = 0x0DE1, kBoundTexture2D = 0x8069, kWidth = 0x1000, kHeight = 0x1001,
                   kInternalFormat = 0x1003, kVendor = 0x1F00, kUnpackBuffer = 0x88EC, kBoundUnpackBuffer = 0x88EF;
/// Row length, skipped rows, skipped pixels and alignment, as tight rows need them.
constexpr std::array<std::pair<unsigned, int>, 4> kUnpacking{{{0x0CF2, 0}, {0x0CF3, 0}, {0x0CF4, 0}, {0x0CF5, 1}}};
/// GL_RED, GL_RG, GL_RGB and GL_RGBA.
constexpr std::array<unsigned, 4> kLayouts{0x1903, 0x8227, 0x1907, 0x1908};

struct PixelType {
  DType dtype;
  unsigned code;
  std::array<unsigned, 4> internal_formats;  // By the number of channels.
};

constexpr std::array<PixelType, 5> kPixelTypes{{{DType::kU8, 0x1401, {0x8229, 0x822B, 0x8051, 0x8058}},
                                                {DType::kU8, 0x1401, kLayouts},
                                                {DType::kU16, 0x1403, {0x822A, 0x822C, 0x8054, 0x805B}},
                                                {DType::kF16, 0x140B, {0x822D, 0x822F, 0x881B, 0x881A}},
                                                {DType::kF32, 0x1406, {0x822E, 0x8230, 0x8815, 0x8814}}}};

struct OpenGl {
  OpenGl() {
    const SharedLibrary library({"libOpenGL.so.0", "libGL.so.1"});
    if (!library) fail(ErrorCode::kDevice, "libOpenGL.so.0 was not found; install libopengl0");
    library.bind(get_string, "glGetString");
    library.bind(get_integer, "glGetIntegerv");
    library.bind(get_level, "glGetTexLevelParameteriv");
    library.bind(is_texture, "glIsTexture");
    library.bind(bind_texture, "glBindTexture");
    library.bind(bind_buffer, "glBindBuffer");
    library.bind(set_storage, "glPixelStorei");
    library.bind(put, "glTexSubImage2D");
    library.bind(finish, "glFinish");
  }

  int integer(unsigned name) const {
    int value = 0;
    get_integer(name, &value);
    return value;
  }

  int level(unsigned name) const {
    int value = 0;
    get_level(kTexture2D, 0, name, &value);
    return value;
  }

  const char* (*get_string)(unsigned) = nullptr;
  void (*get_integer)(unsigned, int*) = nullptr;
  void (*get_level)(unsigned, int, unsigned, int*) = nullptr;
  unsigned char (*is_texture)(unsigned) = nullptr;
  void (*bind_texture)(unsigned, unsigned) = nullptr;
  void (*bind_buffer)(unsigned, unsigned) = nullptr;
  void (*set_storage)(unsigned, int) = nullptr;
  void (*put)(unsigned, int, int, int, int, int, unsigned, unsigned, const void*) = nullptr;
  void (*finish)() = nullptr;
};

const OpenGl& gl() {
  static const OpenGl functions;
  return functions;
}

/// Binds a texture until the result is dropped.
std::shared_ptr<void> bound(unsigned texture) {
  require(gl().get_string(kVendor) != nullptr, "no OpenGL context is current on this thread");
  require(gl().is_texture(texture) != 0, "texture is {}, which names no texture of the current OpenGL context",
          texture);
  std::shared_ptr<void> restore(
      nullptr, [before = gl().integer(kBoundTexture2D)](void*) { gl().bind_texture(kTexture2D, before); });
  gl().bind_texture(kTexture2D, texture);
  require(static_cast<unsigned>(gl().integer(kBoundTexture2D)) == texture, "texture is {}, which is no GL_TEXTURE_2D",
          texture);
  return restore;
}

std::shared_ptr<void> share_with_cuda(const Device& device, unsigned texture) {
  if (std::string_view(gl().get_string(kVendor)).find("NVIDIA") == std::string_view::npos) return nullptr;
  int (*register_image)(void**, unsigned, unsigned, unsigned) = nullptr;
  SharedLibrary({"libcuda.so.1"}).bind(register_image, "cuGraphicsGLRegisterImage");
  void *context = handles_of(device).context, *resource = nullptr;
  const cuda::ContextScope scope(context);
  if (register_image(&resource, texture, kTexture2D, 0) != 0) return nullptr;
  return {resource, [context](void* registered) {
            const cuda::ContextScope releasing(context);
            cuda::driver().cuGraphicsUnregisterResource(registered);
          }};
}

std::shared_ptr<void> share_with_opencl(const Device& device, unsigned texture) {
  constexpr cl_context_properties kGlContext = 0x2008;
  auto* context = static_cast<cl_context>(handles_of(device).context);
  if (!opencl::has_extension(handles_of(device).device, "cl_khr_gl_sharing")) return nullptr;
  std::array<cl_context_properties, 32> properties{};
  opencl::api().clGetContextInfo(context, CL_CONTEXT_PROPERTIES, sizeof properties, properties.data(), nullptr);
  const auto wrap = reinterpret_cast<cl_mem (*)(cl_context, cl_mem_flags, unsigned, int, unsigned, cl_int*)>(
      opencl::optional_function("clCreateFromGLTexture"));
  if (std::ranges::count(properties, kGlContext) == 0 || wrap == nullptr) return nullptr;
  cl_mem image = wrap(context, CL_MEM_WRITE_ONLY, kTexture2D, 0, texture, nullptr);
  return image == nullptr ? nullptr : std::shared_ptr<void>(image, opencl::api().clReleaseMemObject);
}

void write_through_cuda(Queue& queue, void* resource, const Array& pixels) {
  const cuda::ContextScope scope(handles_of(queue.device()).context);
  cuda::check(cuda::driver().cuGraphicsMapResources(1, &resource, queue.handle()), "map an OpenGL texture");
  const std::shared_ptr<void> unmap(
      nullptr, [&](void*) { cuda::driver().cuGraphicsUnmapResources(1, &resource, queue.handle()); });
  void* array = nullptr;
  cuda::check(cuda::driver().cuGraphicsSubResourceGetMappedArray(&array, resource, 0, 0), "map an OpenGL texture");
  copy_cuda_array(queue, pixels, array, true);
}

void write_through_opencl(Queue& queue, cl_mem image, const Array& pixels) {
  using HandOver = cl_int (*)(cl_command_queue, cl_uint, const cl_mem*, cl_uint, const cl_event*, cl_event*);
  auto* handle = static_cast<cl_command_queue>(queue.handle());
  const auto hand_over = [&](const char* name) {
    opencl::check(reinterpret_cast<HandOver>(opencl::optional_function(name))(handle, 1, &image, 0, nullptr, nullptr),
                  "share an OpenGL texture");
  };
  const std::array<size_t, 3> origin{},
      region{static_cast<size_t>(pixels.shape(2)), static_cast<size_t>(pixels.shape(1)), 1};
  gl().finish();
  hand_over("clEnqueueAcquireGLObjects");
  const cl_int status =
      opencl::api().clEnqueueCopyBufferToImage(handle, static_cast<cl_mem>(pixels.memory().handle), image,
                                               pixels.offset(), origin.data(), region.data(), 0, nullptr, nullptr);
  hand_over("clEnqueueReleaseGLObjects");
  opencl::check(status, "write an OpenGL texture");
  queue.synchronize();
}

}  // namespace

OpenGlTarget::OpenGlTarget(Device& device, unsigned texture) : device_(device), texture_(texture) {
  const auto binding = bound(texture);
  const auto format = static_cast<unsigned>(gl().level(kInternalFormat));
  for (const PixelType& type : kPixelTypes) {
    const auto* found = std::ranges::find(type.internal_formats, format);
    if (found == type.internal_formats.end()) continue;
    dtype_ = type.dtype;
    shape_ = {gl().level(kHeight), gl().level(kWidth), found - type.internal_formats.begin() + 1};
  }
  require(!shape_.empty() && element_count(shape_) > 0,
          "texture has no storage, or the internal format {:#x}; it must be R, RG, RGB or RGBA of 8, 16, 16F or 32F",
          format);
  // Neither CUDA nor OpenCL shares three channels.
  if (shape_[2] == 3 || device.info().backend == Backend::kCpu) return;
  shared_ =
      device.info().backend == Backend::kCuda ? share_with_cuda(device, texture) : share_with_opencl(device, texture);
}

void OpenGlTarget::upload(const Array& pixels) const {
  std::array<int, kUnpacking.size()> before{};
  for (size_t i = 0; i < before.size(); ++i) {
    before[i] = gl().integer(kUnpacking[i].first);
    gl().set_storage(kUnpacking[i].first, kUnpacking[i].second);
  }
  const int buffer = gl().integer(kBoundUnpackBuffer);
  gl().bind_buffer(kUnpackBuffer, 0);
  gl().put(kTexture2D, 0, 0, 0, static_cast<int>(shape_[1]), static_cast<int>(shape_[0]), kLayouts[shape_[2] - 1],
           std::ranges::find(kPixelTypes, dtype_, &PixelType::dtype)->code, pixels.data());
  gl().bind_buffer(kUnpackBuffer, buffer);
  for (size_t i = 0; i < before.size(); ++i) gl().set_storage(kUnpacking[i].first, before[i]);
}

void OpenGlTarget::write(Queue& queue, const Array& pixels) const {
  require(&queue.device() == &device_, "queue is on {}; it must be on {}", queue.device().info().id, device_.info().id);
  const bool fits = pixels.shape() == shape_ || (shape_[2] == 1 && pixels.shape() == Shape{shape_[0], shape_[1]});
  require(fits && pixels.dtype() == dtype_, "pixels is {} {}; it must be {} {}, like the OpenGL texture",
          to_text(pixels.shape()), name_of(pixels.dtype()), to_text(shape_), name_of(dtype_));
  const auto binding = bound(texture_);
  require(gl().level(kHeight) == shape_[0] && gl().level(kWidth) == shape_[1],
          "the OpenGL texture has changed its size; wrap it anew");
  if (!shared_ || pixels.on_host()) return upload(queue.to_host(pixels));
  const Array plane = queue.resident(pixels).reshape({1, shape_[0], shape_[1], shape_[2]});
  queue.on_cuda() ? write_through_cuda(queue, shared_.get(), plane)
                  : write_through_opencl(queue, static_cast<cl_mem>(shared_.get()), plane);
}

}  // namespace voxelmill
