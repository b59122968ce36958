#pragma once

#include <future>

#include "voxelmill/core/execution.hpp"
#include "voxelmill/core/image.hpp"
#include "voxelmill/texture/store.hpp"

namespace voxelmill {

/// Texels that are read at any position, by a GPU's rule: x comes first, and the centre of texel i is at i + 0.5.
/// It is a CUDA texture object or an OpenCL image where the device has the format, and otherwise plain memory that
/// gives the same values. A Texture is a handle: its copies share the texels. Safe from any thread.
///
/// Calls that take a queue are done in its order, and after every earlier use of the texture on any queue.
class Texture {
 public:
  /// `data` is ([depth or layers,] [height,] width[, channels]), with any strides, anywhere. The last axis holds
  /// channels if it is S, or if `options.order` names several.
  Texture(Queue& queue, const Image& data, const TextureOptions& options = {});
  /// A texture of zeros.
  static Texture zeros(Queue& queue, DType dtype, const Shape& shape, bool color = false,
                       const TextureOptions& options = {});
  /// Layers of one type, which may differ in size: each is sampled within its own, and is stored repeated up to the
  /// largest. RGB among RGBA is opaque. No layers at all give one of 128 by 128 RGBA zeros.
  static Texture layered(Queue& queue, const std::vector<Image>& layers, TextureOptions options = {});
  /// A CUtexObject; or a cl_mem image, with the cl_sampler that says how to read it.
  static Texture adopt(Device& device, const Foreign& texture, const Foreign& sampler = {});

  const TextureFormat& format() const;
  Device& device() const;
  bool in_hardware() const;
  /// Throws, naming `name`, unless other code that uses the handles would read what `sample` does.
  TextureHandles handles(std::string_view name = "the texture") const;
  bool operator==(const Texture& other) const { return state_ == other.state_; }

  /// Replaces all texels. `data` has their shape and type, any strides and any place. Returns before the device is
  /// done.
  void upload(Queue& queue, const Array& data) const;
  /// Copies the texels into `out`, likewise. Waits only if `out` is on the host.
  void download(Queue& queue, const Array& out) const;
  /// As download, without waiting. `out` gets the texels as they are at this point of the queue.
  std::future<void> download_later(Queue& queue, const Array& out) const;

  /// The values at `points` of shape (..., axes), as float32 in the place of `points` or in `execution.out`. A point is
  /// x, y, z; or x, y and the nearest layer; or a direction, for a cubemap. The last axis of the result holds as many
  /// of red, green, blue and alpha as the texture has; there is none for plain values.
  Array sample(const Array& points, const Execution& execution = {}) const;

  /// How a kernel that includes access.kernel gets the texture. It refers to the texture, and to itself.
  struct Binding {
    Defines defines;
    uint64_t handle = 0;
    Array texels, layer_sizes;
    struct {
      std::array<int64_t, 4> strides;
      std::array<int32_t, 4> size;
      uint64_t sampled;
    } shape{};

    void append_to(std::vector<Argument>& arguments);
  };
  /// For reading, or for writing as a surface. The texels of a texture on the cpu are host arrays.
  Binding binding(bool surface) const;
  /// Calls `body`, which uses the texture on `queue`, in order with every other use.
  void use(Queue& queue, const std::function<void()>& body) const;

 private:
  struct State;
  Texture(Queue& queue, const TextureFormat& format, const Array& memory);
  explicit Texture(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// The largest width, height, and depth or layers of a texture that is copied to the device.
std::array<int64_t, 3> largest_texture(const Device& device, TextureKind kind);
/// The formats that the device's texture units hold, of one kind. Only their type, order and normalisation are set.
std::vector<TextureFormat> hardware_formats(const Device& device, TextureKind kind, bool writable = false);

/// Resolves a device's name for textures and users' kernels. "auto" is `holder` if that is set, or else the best GPU,
/// or else an OpenCL driver for the CPU, or else the cpu.
Device& kernel_device(std::string_view name, Device* holder = nullptr);

}  // namespace voxelmill
