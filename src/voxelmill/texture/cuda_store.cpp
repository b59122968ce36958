#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/cuda/driver.hpp"
#include "voxelmill/texture/store.hpp"

namespace voxelmill {
namespace {

using namespace cuda;

constexpr std::array<std::pair<DType, int>, 8> kFormats{{{DType::kU8, kUnsigned8},
                                                         {DType::kU16, kUnsigned16},
                                                         {DType::kU32, kUnsigned32},
                                                         {DType::kI8, kSigned8},
                                                         {DType::kI16, kSigned16},
                                                         {DType::kI32, kSigned32},
                                                         {DType::kF16, kHalf},
                                                         {DType::kF32, kFloat}}};
/// In the order of TextureAddress.
constexpr std::array kAddresses{kClamp, kBorder, kWrap, kMirror};
/// The least that any card allows a row over linear memory.
constexpr int64_t kLongestLinear = 1 << 27;

int format_code(DType type) { return std::ranges::find(kFormats, type, &std::pair<DType, int>::first)->second; }

int64_t attribute(const Device& device, int which) {
  int value = 0;
  const auto card = static_cast<int>(reinterpret_cast<intptr_t>(handles_of(device).device));
  check(driver().cuDeviceGetAttribute(&value, which, card), "query a card");
  return value;
}

class CudaStore : public TexelStore {
 public:
  explicit CudaStore(const Device& device) : context_(handles_of(device).context) {}
  ~CudaStore() override {
    const ContextScope scope(context_);
    for (const Address made : textures_) driver().cuTexObjectDestroy(made);
    if (handles.surface != 0) driver().cuSurfObjectDestroy(handles.surface);
    if (own_array_ != nullptr) driver().cuArrayDestroy(own_array_);
  }

  void write(Queue& queue, const Array& texels) override { copy_cuda_array(queue, texels, array(), true); }
  void read(Queue& queue, const Array& texels) override { copy_cuda_array(queue, texels, array(), false); }

  void allocate(const TextureFormat& format) {
    const ContextScope scope(context_);
    ArrayDescription description{static_cast<size_t>(format.size[0]),
                                 format.axes() > 1 ? static_cast<size_t>(format.size[1]) : 0,
                                 format.axes() > 2 ? static_cast<size_t>(format.size[2]) : 0,
                                 format_code(format.dtype),
                                 static_cast<unsigned>(format.full_shape(true).back()),
                                 format.writable ? kSurfaceArray : 0U};
    if (format.kind == TextureKind::kLayered) description.flags |= kLayeredArray;
    if (format.kind == TextureKind::kCubemap) description.flags |= kCubemapArray;
    check(driver().cuArray3DCreate_v2(&own_array_, &description), "allocate a texture");
    view(format, {.type = kArrayResource, .memory = reinterpret_cast<Address>(own_array_)});
  }

  void view(const TextureFormat& format, ResourceDescription resource) {
    const ContextScope scope(context_);
    is_linear = resource.type == kLinearResource;
    SamplerDescription sampler{.address = {kClamp, kClamp, kClamp},
                               .flags = format.reads_floats() ? 0U : kReadAsInteger};
    // A cubemap takes directions, which CUDA counts as normalised.
    if (format.kind == TextureKind::kCubemap) sampler.flags |= kNormalizedCoordinates;
    handles.texture = fetcher = make_texture(resource, sampler);
    can_sample = !is_linear && (format.reads_floats() || format.filter == TextureFilter::kNearest);
    if (can_sample) {
      for (size_t axis = 0; axis < 3; ++axis)
        sampler.address[axis] = kAddresses[static_cast<size_t>(format.address[axis])];
      if (format.filter != TextureFilter::kNearest) sampler.filter = kLinearFilter;
      if (format.sampler_is_normalized()) sampler.flags |= kNormalizedCoordinates;
      handles.texture = make_texture(resource, sampler);
    }
    if (resource.type != kArrayResource) return;
    handles.array = resource.memory;
    Address surface = 0;
    if (format.writable) check(driver().cuSurfObjectCreate(&surface, &resource), "make a surface");
    handles.surface = surface;
  }

  std::shared_ptr<void> owner;

 private:
  Handle array() const { return reinterpret_cast<Handle>(handles.array); }

  Address make_texture(ResourceDescription& resource, SamplerDescription& sampler) {
    Address made = 0;
    check(driver().cuTexObjectCreate(&made, &resource, &sampler, nullptr), "make a texture");
    return textures_.emplace_back(made);
  }

  Handle context_;
  Handle own_array_ = nullptr;
  std::vector<Address> textures_;
};

std::array<int64_t, 3> largest(const Device& device, TextureKind kind) {
  if (kind == TextureKind::kCubemap) return {attribute(device, kMaxCubemap), attribute(device, kMaxCubemap), 6};
  // The attributes for height and depth follow that for the width.
  const int first = std::array{kMax1D, kMax2D, kMax3D, kMaxLayered}[static_cast<size_t>(kind)];
  std::array<int64_t, 3> size{1, 1, 1};
  for (int axis = 0; axis <= std::min(static_cast<int>(kind), 2); ++axis) size[axis] = attribute(device, first + axis);
  return size;
}

bool supports(const Device& device, const TextureFormat& format) {
  return !format.writable || format.kind != TextureKind::k1D || format.size[0] <= attribute(device, kMaxSurface1D);
}

std::unique_ptr<TexelStore> make(Device& device, const TextureFormat& format, const Array& memory) {
  auto store = std::make_unique<CudaStore>(device);
  if (!memory) {
    store->allocate(format);
    return store;
  }
  const auto address = reinterpret_cast<Address>(memory.data());
  const int64_t width = format.size[0], height = format.size[1], pitch = memory.strides()[1];
  if (format.axes() > 2 || format.channels() == 3 || !memory[0][0].contiguous() ||
      address % attribute(device, kTextureAlignment) != 0) {
    return nullptr;
  }
  ResourceDescription resource{kLinearResource, address, format_code(format.dtype),
                               static_cast<unsigned>(format.channels()), static_cast<size_t>(memory.bytes())};
  if (format.axes() == 2) {
    if (pitch < memory[0][0].bytes() || pitch % attribute(device, kPitchAlignment) != 0 ||
        pitch > attribute(device, kMaxPitch) || width > attribute(device, kMaxPitched) ||
        height > attribute(device, kMaxPitched + 1)) {
      return nullptr;
    }
    resource.type = kPitchedResource;
    resource.width = width, resource.height = height, resource.pitch = pitch;
  } else if (width > kLongestLinear) {
    return nullptr;
  }
  store->view(format, resource);
  return store;
}

AdoptedTexture adopt(Device& device, const Foreign& texture, const Foreign& separate_sampler) {
  check_foreign(device, texture, "texture", {});
  require(separate_sampler.handle == nullptr, "sampler is given, but a CUDA texture object holds its own");
  const ContextScope scope(handles_of(device).context);
  ResourceDescription resource{};
  SamplerDescription sampler{};
  const auto object = reinterpret_cast<Address>(texture.handle);
  check(driver().cuTexObjectGetResourceDesc(&resource, object), "query a texture");
  check(driver().cuTexObjectGetTextureDesc(&sampler, object), "query a texture");
  ArrayDescription array{resource.width, resource.type == kPitchedResource ? resource.height : 0, 0, resource.format,
                         resource.channels};
  if (resource.type == kArrayResource) {
    check(driver().cuArray3DGetDescriptor_v2(&array, reinterpret_cast<Handle>(resource.memory)), "query a texture");
  }
  const auto* known = std::ranges::find(kFormats, array.format, &std::pair<DType, int>::second);
  const bool layered = (array.flags & kLayeredArray) != 0, cubemap = (array.flags & kCubemapArray) != 0;
  require(known != kFormats.end() && !(layered && (cubemap || array.height == 0)),
          "the texture is mipmapped, compressed, or has layers of rows or of cubemaps, which cannot be adopted");
  const DType type = known->first;
  if (resource.type == kLinearResource) array.width /= size_t{array.channels} * size_of(type);

  TextureOptions options{
      .kind = cubemap   ? TextureKind::kCubemap
              : layered ? TextureKind::kLayered
                        : TextureKind::kAuto,
      .filter = sampler.filter == kLinearFilter ? TextureFilter::kLinear : TextureFilter::kNearest,
      .normalized_coordinates = (sampler.flags & kNormalizedCoordinates) != 0,
      .normalized_values = is_integer(type) && size_of(type) <= 2 && (sampler.flags & kReadAsInteger) == 0,
      .writable = (array.flags & kSurfaceArray) != 0};
  for (size_t axis = 0; axis < 3; ++axis) {
    const auto address =
        static_cast<TextureAddress>(std::ranges::find(kAddresses, sampler.address[axis]) - kAddresses.begin());
    // Without normalised coordinates, CUDA clamps where it is told to repeat or mirror.
    if (options.normalized_coordinates || address == TextureAddress::kBorder) options.address[axis] = address;
  }
  Shape shape;
  for (const size_t length :
       {array.depth, array.height, array.width, array.channels > 1 ? array.channels : size_t{0}}) {
    if (length > 0) shape.push_back(static_cast<int64_t>(length));
  }
  AdoptedTexture adopted{TextureFormat::of(type, shape, array.channels > 1, options)};
  if (resource.type == kArrayResource) {
    auto store = std::make_unique<CudaStore>(device);
    store->owner = texture.owner;
    store->view(adopted.format, resource);
    store->handles.texture = object;
    adopted.store = std::move(store);
  } else {
    const int64_t size = size_of(type);
    adopted.memory = Array(
        {reinterpret_cast<void*>(resource.memory), &device, texture.owner}, type, adopted.format.full_shape(false),
        {0, array.height > 0 ? static_cast<int64_t>(resource.pitch) : 0, size * array.channels, size});
  }
  return adopted;
}

}  // namespace

void copy_cuda_array(Queue& queue, const Array& texels, void* array, bool into_array) {
  const auto row_bytes = static_cast<size_t>(texels[0][0].bytes()), height = static_cast<size_t>(texels.shape(1));
  const Copy3D::Side linear{
      .type = kDeviceMemory, .address = reinterpret_cast<Address>(texels.data()), .pitch = row_bytes, .height = height};
  const Copy3D::Side tiled{.type = kArrayMemory, .array = array};
  Copy3D copy{into_array ? linear : tiled, into_array ? tiled : linear, row_bytes, height,
              static_cast<size_t>(texels.shape(0))};
  const ContextScope scope(handles_of(queue.device()).context);
  check(driver().cuMemcpy3DAsync_v2(&copy, queue.handle()), "copy a texture");
}

const TextureBackend& cuda_textures() {
  static constexpr TextureBackend kBackend{largest, supports, make, adopt};
  return kBackend;
}

}  // namespace voxelmill
