#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/opencl/api.hpp"
#include "voxelmill/texture/store.hpp"

namespace voxelmill {
namespace {

using namespace opencl;

struct ChannelType {
  DType dtype;
  bool normalized;
  cl_channel_type code;
};

constexpr std::array<ChannelType, 12> kTypes{{{DType::kU8, false, CL_UNSIGNED_INT8},
                                              {DType::kU16, false, CL_UNSIGNED_INT16},
                                              {DType::kU32, false, CL_UNSIGNED_INT32},
                                              {DType::kI8, false, CL_SIGNED_INT8},
                                              {DType::kI16, false, CL_SIGNED_INT16},
                                              {DType::kI32, false, CL_SIGNED_INT32},
                                              {DType::kU8, true, CL_UNORM_INT8},
                                              {DType::kU16, true, CL_UNORM_INT16},
                                              {DType::kI8, true, CL_SNORM_INT8},
                                              {DType::kI16, true, CL_SNORM_INT16},
                                              {DType::kF16, false, CL_HALF_FLOAT},
                                              {DType::kF32, false, CL_FLOAT}}};
// In the order of ChannelOrder, TextureKind and TextureAddress.
constexpr std::array<cl_uint, 7> kOrders{CL_R, CL_RG, CL_RGBA, CL_RGBA, CL_BGRA, CL_ARGB, CL_INTENSITY};
constexpr std::array<cl_uint, 5> kKinds{CL_MEM_OBJECT_IMAGE1D, CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D,
                                        CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY};
constexpr std::array<cl_uint, 4> kAddresses{CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT,
                                            CL_ADDRESS_MIRRORED_REPEAT};

cl_context context_of(const Device& device) { return static_cast<cl_context>(handles_of(device).context); }
cl_mem_flags flags_of(const TextureFormat& format) { return format.writable ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY; }

cl_image_format image_format(const TextureFormat& format) {
  const auto* type = std::ranges::find_if(kTypes, [&](const ChannelType& known) {
    return known.dtype == format.dtype && known.normalized == format.normalized_values;
  });
  return {kOrders[static_cast<size_t>(format.order)], type->code};
}

int64_t limit(const Device& device, cl_uint which) {
  return static_cast<int64_t>(fact<size_t>(api().clGetDeviceInfo, handles_of(device).device, which));
}

bool has_images(const Device& device) {
  return fact<cl_bool>(api().clGetDeviceInfo, handles_of(device).device, CL_DEVICE_IMAGE_SUPPORT) != 0;
}

class OpenClStore : public TexelStore {
 public:
  /// Takes over one reference to each. A sampler is made if there is none and the options allow one.
  OpenClStore(const Device& device, const TextureFormat& format, cl_mem image, cl_sampler sampler)
      : image_(image, api().clReleaseMemObject) {
    handles.texture = fetcher = reinterpret_cast<uint64_t>(image);
    if (format.writable) handles.surface = handles.texture;
    is_linear = fact<cl_mem_object_type>(api().clGetMemObjectInfo, image, CL_MEM_TYPE) == CL_MEM_OBJECT_IMAGE1D_BUFFER;
    const bool nearest = format.filter == TextureFilter::kNearest;
    // A sampler has one address mode for all axes.
    can_sample =
        !is_linear && (format.reads_floats() || nearest) && std::ranges::count(format.address, format.address[0]) == 3;
    if (sampler == nullptr && can_sample) {
      cl_int status = 0;
      sampler = api().clCreateSampler(context_of(device), format.sampler_is_normalized() ? CL_TRUE : CL_FALSE,
                                      kAddresses[static_cast<size_t>(format.address[0])],
                                      nearest ? CL_FILTER_NEAREST : CL_FILTER_LINEAR, &status);
      check(status, "make a sampler");
    }
    if (sampler != nullptr) sampler_ = {sampler, api().clReleaseSampler};
    handles.sampler = reinterpret_cast<uint64_t>(sampler);
    std::ranges::copy(format.size, region_.begin());
  }

  void write(Queue& queue, const Array& texels) override {
    check(api().clEnqueueCopyBufferToImage(static_cast<cl_command_queue>(queue.handle()),
                                           static_cast<cl_mem>(texels.memory().handle), image_.get(), texels.offset(),
                                           kOrigin.data(), region_.data(), 0, nullptr, nullptr),
          "copy a texture");
  }

  void read(Queue& queue, const Array& texels) override {
    check(api().clEnqueueCopyImageToBuffer(static_cast<cl_command_queue>(queue.handle()), image_.get(),
                                           static_cast<cl_mem>(texels.memory().handle), kOrigin.data(), region_.data(),
                                           texels.offset(), 0, nullptr, nullptr),
          "copy a texture");
  }

 private:
  static constexpr std::array<size_t, 3> kOrigin{};
  std::shared_ptr<std::remove_pointer_t<cl_mem>> image_;
  std::shared_ptr<void> sampler_;
  std::array<size_t, 3> region_{};
};

std::array<int64_t, 3> largest(const Device& device, TextureKind kind) {
  if (!has_images(device)) return {kLongestSoftwareAxis, kLongestSoftwareAxis, kLongestSoftwareAxis};
  if (kind == TextureKind::k3D) {
    return {limit(device, CL_DEVICE_IMAGE3D_MAX_WIDTH), limit(device, CL_DEVICE_IMAGE3D_MAX_HEIGHT),
            limit(device, CL_DEVICE_IMAGE3D_MAX_DEPTH)};
  }
  return {limit(device, CL_DEVICE_IMAGE2D_MAX_WIDTH),
          kind == TextureKind::k1D ? 1 : limit(device, CL_DEVICE_IMAGE2D_MAX_HEIGHT),
          kind == TextureKind::kLayered   ? limit(device, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE)
          : kind == TextureKind::kCubemap ? 6
                                          : 1};
}

bool supports(const Device& device, const TextureFormat& format) {
  if (!has_images(device)) return false;
  if (format.writable && format.kind == TextureKind::k3D &&
      !has_extension(handles_of(device).device, "cl_khr_3d_image_writes"))
    return false;
  std::vector<cl_image_format> known(512);
  check(api().clGetSupportedImageFormats(context_of(device), flags_of(format), kKinds[static_cast<size_t>(format.kind)],
                                         known.size(), known.data(), nullptr),
        "list image formats");
  const cl_image_format wanted = image_format(format);
  return std::ranges::any_of(known, [&](const cl_image_format& one) {
    return one.image_channel_order == wanted.image_channel_order &&
           one.image_channel_data_type == wanted.image_channel_data_type;
  });
}

std::unique_ptr<TexelStore> make(Device& device, const TextureFormat& format, const Array& memory) {
  cl_image_desc description{};
  description.image_type = kKinds[static_cast<size_t>(format.kind)];
  description.image_width = format.size[0];
  description.image_height = format.size[1];
  (format.kind == TextureKind::k3D ? description.image_depth : description.image_array_size) = format.size[2];
  if (memory) {
    // OpenCL 1.2 lays only rows over a buffer.
    if (format.axes() > 1 || format.channels() == 3 || !memory.contiguous() || memory.offset() != 0 ||
        format.size[0] > limit(device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE)) {
      return nullptr;
    }
    description.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
    description.buffer = static_cast<cl_mem>(memory.memory().handle);
  }
  const cl_image_format texel = image_format(format);
  cl_int status = 0;
  cl_mem image = api().clCreateImage(context_of(device), flags_of(format), &texel, &description, nullptr, &status);
  if (image == nullptr && memory) return nullptr;
  check(status, "allocate a texture");
  return std::make_unique<OpenClStore>(device, format, image, nullptr);
}

void take_sampling(const Device& device, const Foreign& sampler, TextureOptions& options) {
  const auto about = [&](cl_uint what) { return fact<cl_uint>(api().clGetSamplerInfo, sampler.handle, what); };
  check_foreign(device, sampler, "sampler",
                [&] { return fact<void*>(api().clGetSamplerInfo, sampler.handle, CL_SAMPLER_CONTEXT); });
  options.filter = about(CL_SAMPLER_FILTER_MODE) == CL_FILTER_LINEAR ? TextureFilter::kLinear : TextureFilter::kNearest;
  options.normalized_coordinates = about(CL_SAMPLER_NORMALIZED_COORDS) != 0;
  // No address mode at all is taken as clamping.
  options.address.fill(static_cast<TextureAddress>(
      (std::ranges::find(kAddresses, about(CL_SAMPLER_ADDRESSING_MODE)) - kAddresses.begin()) % 4));
}

AdoptedTexture adopt(Device& device, const Foreign& texture, const Foreign& sampler) {
  check_foreign(device, texture, "texture",
                [&] { return fact<void*>(api().clGetMemObjectInfo, texture.handle, CL_MEM_CONTEXT); });
  const auto* kind =
      std::ranges::find(kKinds, fact<cl_mem_object_type>(api().clGetMemObjectInfo, texture.handle, CL_MEM_TYPE));
  require(kind != kKinds.end(),
          "the texture is a buffer, a row over one or layers of rows; it must be another kind of image");
  const auto texel = fact<cl_image_format>(api().clGetImageInfo, texture.handle, CL_IMAGE_FORMAT);
  const auto* type = std::ranges::find(kTypes, texel.image_channel_data_type, &ChannelType::code);
  const auto order = std::find(kOrders.rbegin(), kOrders.rend(), texel.image_channel_order);
  const auto flags = fact<cl_mem_flags>(api().clGetMemObjectInfo, texture.handle, CL_MEM_FLAGS);
  require(type != kTypes.end() && order != kOrders.rend(),
          "the texture's channel order {:#x} or type {:#x} is not supported", texel.image_channel_order,
          texel.image_channel_data_type);
  require((flags & CL_MEM_WRITE_ONLY) == 0, "the texture is write-only; make it with READ_WRITE");

  TextureFormat wanted{{.kind = static_cast<TextureKind>(kind - kKinds.begin()),
                        .order = static_cast<ChannelOrder>(kOrders.rend() - order - 1),
                        .normalized_values = type->normalized,
                        .writable = (flags & CL_MEM_READ_ONLY) == 0}};
  if (sampler.handle != nullptr) take_sampling(device, sampler, wanted);
  const std::array<cl_uint, 3> lengths{
      CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT,
      static_cast<cl_uint>(wanted.kind == TextureKind::k3D ? CL_IMAGE_DEPTH : CL_IMAGE_ARRAY_SIZE)};
  for (int axis = 0; axis < wanted.axes(); ++axis) {
    wanted.size[axis] = static_cast<int64_t>(fact<size_t>(api().clGetImageInfo, texture.handle, lengths[axis]));
  }
  wanted.has_channel_axis = wanted.channels() > 1;
  const TextureFormat format = TextureFormat::of(type->dtype, wanted.shape(), false, wanted);
  auto* image = static_cast<cl_mem>(texture.handle);
  auto* own_sampler = static_cast<cl_sampler>(sampler.handle);
  if (texture.retain) api().clRetainMemObject(image);
  if (own_sampler != nullptr && sampler.retain) api().clRetainSampler(own_sampler);
  return {format, std::make_unique<OpenClStore>(device, format, image, own_sampler)};
}

}  // namespace

const TextureBackend& opencl_textures() {
  static constexpr TextureBackend kBackend{largest, supports, make, adopt};
  return kBackend;
}

}  // namespace voxelmill
