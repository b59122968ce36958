#include "voxelmill/texture/texture.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/strides.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

const TextureBackend* backend_of(const Device& device) {
  const Backend backend = device.info().backend;
  return backend == Backend::kCpu ? nullptr : backend == Backend::kCuda ? &cuda_textures() : &opencl_textures();
}

Array copy_of(Queue& queue, const Array& array) {
  Array copy = queue.empty(array.dtype(), array.shape());
  queue.copy(array, copy);
  return copy;
}

/// A view of `data`, of the texture's shape, as (depth, height, width, channels).
Array with_all_axes(const TextureFormat& format, const Array& data, std::string_view name) {
  if (data.shape() != format.shape() || data.dtype() != format.dtype) {
    fail(ErrorCode::kArgument, "{} is {} {}; it must be {} {}, like the texture", name, to_text(data.shape()),
         name_of(data.dtype()), to_text(format.shape()), name_of(format.dtype));
  }
  Shape strides = data.strides();
  if (!format.has_channel_axis) strides.push_back(size_of(format.dtype));
  strides.insert(strides.begin(), 4 - strides.size(), 0);
  return restrided(data, format.full_shape(false), std::move(strides));
}

/// The value of an opaque alpha, or of the largest normalised integer.
double full_value(const TextureFormat& format) {
  const int bits = 8 * size_of(format.dtype) - (name_of(format.dtype).starts_with('i') ? 1 : 0);
  return format.normalized_values ? (1 << bits) - 1 : 1;
}

/// Copies texels into as many channels or, from three into four, with an opaque alpha.
void copy_padded(Queue& queue, const TextureFormat& format, const Array& from, const Array& to) {
  queue.copy(from, to.slice(-1, 0, from.shape(-1)));
  if (from.shape(-1) == to.shape(-1)) return;
  const std::vector opaque{static_cast<float>(full_value(format))};
  const Array alpha = to.slice(-1, 3, 4), one = resident_as(queue, Array::borrow(opaque), format.dtype);
  queue.copy(restrided(one, alpha.shape(), Shape(alpha.ndim(), 0)), alpha);
}

}  // namespace

struct Texture::State {
  State(Device& owner, const TextureFormat& fixed) : device(owner), format(fixed) {}
  ~State() {
    try {
      if (last_use) last_use->wait();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a failed device fails its next call too
    }
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  Device& device;
  TextureFormat format;
  Array memory;  // Of full_shape; set if there is no store, or if the store lies over it.
  std::unique_ptr<TexelStore> store;
  Array layer_sizes;  // int32 (layers, 2), if they differ.
  std::recursive_mutex mutex;
  std::unique_ptr<Event> last_use;
};

Texture::Texture(Queue& queue, const TextureFormat& format, const Array& memory)
    : state_(std::make_shared<State>(queue.device(), format)) {
  Device& device = queue.device();
  const std::array<int64_t, 3> largest = largest_texture(device, format.kind);
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t most = memory ? kLongestSoftwareAxis : largest[axis];
    require(format.size[axis] <= most, "data has shape {}, but a {} texture on {} has a {} of at most {}",
            to_text(format.shape()), name_of(format.kind), device.info().id,
            std::array{"width", "height", "depth"}[axis], most);
  }
  state_->memory = memory;
  const TextureBackend* backend = backend_of(device);
  if (backend != nullptr && backend->supports(device, format)) state_->store = backend->make(device, format, memory);
  if (!state_->store && !memory) state_->memory = queue.empty(format.dtype, format.full_shape(false));
}

Texture::Texture(Queue& queue, const Image& data, const TextureOptions& options) {
  const Layout layout = data.layout();
  require(!layout.has_color() || layout.axes.back() == 'S', "data has axes '{}'; S must be the last", layout.axes);
  const TextureFormat format = TextureFormat::of(layout.dtype, layout.shape, layout.has_color(), options);
  require(options.copy || queue.holds(data.data), "copy is off, but data is on {}; it must be on {}",
          data.data.on_host() ? "the host" : data.data.device()->info().id, queue.device().info().id);
  *this = Texture(queue, format, options.copy ? Array() : with_all_axes(format, data.data, "data"));
  options.copy ? upload(queue, data.data) : use(queue, [] {});
}

Texture Texture::zeros(Queue& queue, DType dtype, const Shape& shape, bool color, const TextureOptions& options) {
  const Texture texture(queue, TextureFormat::of(dtype, shape, color, options), {});
  texture.upload(queue, queue.zeros(dtype, shape));
  return texture;
}

Texture Texture::layered(Queue& queue, const std::vector<Image>& layers, TextureOptions options) {
  require(options.copy && (options.kind == TextureKind::kAuto || options.kind == TextureKind::kLayered),
          "a list of layers makes a copied texture of kind layered");
  options.kind = TextureKind::k2D;
  std::vector<TextureFormat> formats;
  std::vector<int32_t> sizes;
  for (const Image& layer : layers) {
    TextureOptions own = options;
    if (options.order == ChannelOrder::kRgba && layer.data.ndim() == 3 && layer.data.shape(2) == 3)
      own.order = ChannelOrder::kRgb;
    formats.push_back(TextureFormat::of(layer.data.dtype(), layer.data.shape(), layer.layout().has_color(), own));
    sizes.insert(sizes.end(), formats.back().size.begin(), formats.back().size.end() - 1);
  }
  options.kind = TextureKind::kLayered;
  if (layers.empty()) return zeros(queue, DType::kU8, {1, 128, 128, 4}, true, options);

  TextureFormat format = std::ranges::max(formats, {}, &TextureFormat::channels);
  format.kind = TextureKind::kLayered;
  format.size[2] = std::ssize(layers);
  for (const TextureFormat& own : formats) {
    require(own.dtype == format.dtype && (own.channels() == format.channels() || own.channels() == 3),
            "layers must have one type and one set of channels, not {} {} and {} {}", name_of(format.order),
            name_of(format.dtype), name_of(own.order), name_of(own.dtype));
    for (size_t axis = 0; axis < 2; ++axis) format.size[axis] = std::max(format.size[axis], own.size[axis]);
  }
  const Texture texture(queue, format, {});
  const Array all = queue.empty(format.dtype, format.full_shape(false));
  for (int64_t index = 0; index < format.size[2]; ++index) {
    const Array layer = all.slice(0, index, index + 1);
    const auto [width, height, one] = formats[index].size;
    copy_padded(queue, format, with_all_axes(formats[index], layers[index].data, "layer"),
                layer.slice(1, 0, height).slice(2, 0, width));
    for (const auto& [axis, part, own] : {std::tuple{2, layer.slice(1, 0, height), width}, {1, layer, height}}) {
      for (int64_t done = own; done < part.shape(axis); done *= 2) {
        const int64_t more = std::min(done, part.shape(axis) - done);
        queue.copy(part.slice(axis, 0, more), part.slice(axis, done, done + more));
      }
    }
  }
  if (std::ranges::any_of(formats, [&](const TextureFormat& own) { return own.size != formats[0].size; })) {
    texture.state_->layer_sizes = queue.upload(sizes);
  }
  texture.upload(queue, all.reshape(format.shape()));
  return texture;
}

Texture Texture::adopt(Device& device, const Foreign& texture, const Foreign& sampler) {
  require(backend_of(device) != nullptr, "device is cpu, which has no texture to adopt");
  AdoptedTexture adopted = backend_of(device)->adopt(device, texture, sampler);
  if (adopted.memory) return {device.queue(), adopted.format, adopted.memory};
  const auto state = std::make_shared<State>(device, adopted.format);
  state->store = std::move(adopted.store);
  return Texture(state);
}

const TextureFormat& Texture::format() const { return state_->format; }
Device& Texture::device() const { return state_->device; }
bool Texture::in_hardware() const { return state_->store != nullptr; }

TextureHandles Texture::handles(std::string_view name) const {
  const TexelStore* store = state_->store.get();
  if (store == nullptr) {
    fail(ErrorCode::kArgument, "{} has no handles: {} lacks its format or layout, so it is held in software", name,
         device().info().id);
  }
  require(store->is_linear || store->can_sample,
          "{} has no handles: no sampler blends plain integers, nor does one of OpenCL mix address modes; use filter "
          "nearest, or normalized_values",
          name);
  require(store->is_linear || format().normalized_coordinates == format().sampler_is_normalized(),
          "{} has no handles: a sampler repeats or mirrors only with normalized_coordinates", name);
  return store->handles;
}

void Texture::use(Queue& queue, const std::function<void()>& body) const {
  require(&queue.device() == &device(), "queue is on {}, but the texture is on {}", queue.device().info().id,
          device().info().id);
  const std::lock_guard lock(state_->mutex);
  if (state_->last_use) wait_in_queue(queue, *state_->last_use);
  body();
  state_->last_use = queue.mark();
}

void Texture::upload(Queue& queue, const Array& data) const {
  const Array texels = with_all_axes(format(), data, "data");
  use(queue, [&] {
    if (state_->memory)
      return queue.copy(texels.overlaps(state_->memory) ? copy_of(queue, texels) : texels, state_->memory);
    if (format().channels() != 3) return state_->store->write(queue, queue.resident(texels));
    const Array padded = queue.empty(format().dtype, format().full_shape(true));
    copy_padded(queue, format(), texels, padded);
    state_->store->write(queue, padded);
  });
}

void Texture::download(Queue& queue, const Array& out) const {
  const Array target = with_all_axes(format(), out, "out");
  use(queue, [&] {
    if (state_->memory)
      return queue.copy(target.overlaps(state_->memory) ? copy_of(queue, state_->memory) : state_->memory, target);
    const bool direct = format().channels() != 3 && queue.holds(target) && target.contiguous();
    const Array texels = direct ? target : queue.empty(format().dtype, format().full_shape(true));
    state_->store->read(queue, texels);
    if (!direct) queue.copy(texels.slice(-1, 0, format().channels()), target);
  });
}

std::future<void> Texture::download_later(Queue& queue, const Array& out) const {
  with_all_axes(format(), out, "out");
  const Array snapshot = queue.empty(format().dtype, format().shape());
  download(queue, snapshot);
  return std::async(std::launch::async, [snapshot, out, taken = queue.mark(), &device = device()] {
    taken->wait();
    const std::shared_ptr<Queue> own = device.lease_queue();
    own->copy(snapshot, out);
    own->synchronize();
  });
}

Texture::Binding Texture::binding(bool surface) const {
  const TextureFormat& own = format();
  const TexelStore* store = surface && state_->memory ? nullptr : state_->store.get();
  const bool cubemap_as_layers = own.kind == TextureKind::kCubemap && device().info().backend != Backend::kCuda;
  const bool hardware_filter = own.filter == TextureFilter::kHardware && store != nullptr && store->can_sample &&
                               !state_->layer_sizes && !cubemap_as_layers;
  const std::array images{"image1d_t", "image2d_t", "image3d_t", "image2d_array_t", "image2d_array_t"};
  const auto number = [](auto value) { return static_cast<int64_t>(value); };
  Binding result{.texels = store == nullptr ? state_->memory : Array(), .layer_sizes = state_->layer_sizes};
  result.defines = {
      {"TEX_ACCESS", store == nullptr ? "memory"
                     : surface        ? "write"
                                      : "read"},
      {"TEX_IMAGE", store != nullptr && store->is_linear ? "image1d_buffer_t" : images[static_cast<size_t>(own.kind)]},
      {"TEX_T", own.dtype},
      {"TEX_STORE", store == nullptr   ? 0
                    : store->is_linear ? 2
                                       : 1},
      {"TEX_KIND", number(own.kind)},
      {"TEX_ORDER", number(own.order)},
      {"TEX_NUMBER", !is_integer(own.dtype)                ? 0
                     : name_of(own.dtype).starts_with('u') ? 1
                                                           : 2},
      {"TEX_BYTES", size_of(own.dtype)},
      {"TEX_SCALE", own.normalized_values ? number(full_value(own)) : 0},
      {"TEX_FILTER", surface                                 ? 0
                     : hardware_filter                       ? 2
                     : own.filter == TextureFilter::kNearest ? 0
                                                             : 1},
      {"TEX_ADDRESS", surface ? 0 : number(own.address[0]) + 4 * number(own.address[1]) + 16 * number(own.address[2])},
      {"TEX_NORMALIZED", own.normalized_coordinates},
      {"TEX_RAGGED", static_cast<bool>(state_->layer_sizes)}};
  std::ranges::transform(own.size, result.shape.size.begin(),
                         [](int64_t length) { return static_cast<int32_t>(length); });
  result.shape.size[3] = own.channels();
  if (store != nullptr) {
    result.handle = surface ? store->handles.surface : store->fetcher;
    result.shape.sampled = store->handles.texture;
  }
  return result;
}

void Texture::Binding::append_to(std::vector<Argument>& arguments) {
  for (int axis = 0; texels && axis < 4; ++axis) shape.strides[axis] = texels.strides()[axis] / size_of(texels.dtype());
  arguments.insert(arguments.end(), {Bytes(handle), Strided{texels}, layer_sizes, Bytes(shape)});
}

std::array<int64_t, 3> largest_texture(const Device& device, TextureKind kind) {
  require(kind != TextureKind::kAuto, "kind is auto; name one");
  if (backend_of(device) != nullptr) return backend_of(device)->largest(device, kind);
  return {kLongestSoftwareAxis, kind == TextureKind::k1D ? 1 : kLongestSoftwareAxis,
          kind == TextureKind::kCubemap ? 6
          : kind < TextureKind::k3D     ? 1
                                        : kLongestSoftwareAxis};
}

std::vector<TextureFormat> hardware_formats(const Device& device, TextureKind kind, bool writable) {
  require(kind != TextureKind::kAuto, "kind is auto; name one");
  std::vector<TextureFormat> formats;
  for (const DType type :
       {DType::kU8, DType::kI8, DType::kU16, DType::kI16, DType::kU32, DType::kI32, DType::kF16, DType::kF32}) {
    for (int order = 0; backend_of(device) != nullptr && order < static_cast<int>(ChannelOrder::kAuto); ++order) {
      for (const bool normalized : {false, true}) {
        const TextureFormat format{{.kind = kind,
                                    .order = static_cast<ChannelOrder>(order),
                                    .normalized_values = normalized,
                                    .writable = writable},
                                   type};
        if ((!normalized || type <= DType::kI16) && backend_of(device)->supports(device, format))
          formats.push_back(format);
      }
    }
  }
  return formats;
}

Device& kernel_device(std::string_view name, Device* holder) {
  Device& chosen = choose_device(name, {.core_seconds = 1e6, .holder = holder}).device;
  if (name != "auto" || chosen.info().backend != Backend::kCpu) return chosen;
  for (const DeviceInfo& info : devices()) {
    if (info.backend == Backend::kOpenCl && info.problem.empty()) return open_device(info.id);
  }
  return chosen;
}

}  // namespace voxelmill
