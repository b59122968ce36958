#pragma once
// What each backend gives Texture: texels behind a texture unit.

#include "voxelmill/device/interop.hpp"
#include "voxelmill/texture/format.hpp"

namespace voxelmill {

/// Without a texture unit, any length that leaves room for mirroring in an int.
constexpr int64_t kLongestSoftwareAxis = 1 << 29;

/// Handles of a CUDA texture, or of an OpenCL image. A missing one is 0.
struct TextureHandles {
  uint64_t texture = 0;  ///< The CUtexObject with the texture's own options, or the cl_mem.
  uint64_t sampler = 0;  ///< The cl_sampler with those options.
  uint64_t surface = 0;  ///< The CUsurfObject, or the cl_mem, if it is writable.
  uint64_t array = 0;    ///< The CUarray.
};

class TexelStore {
 public:
  TexelStore() = default;
  virtual ~TexelStore() = default;
  TexelStore(const TexelStore&) = delete;
  TexelStore& operator=(const TexelStore&) = delete;

  /// Copies all texels from or to a contiguous array of the padded full_shape, on the device. Not for a store in place.
  virtual void write(Queue& queue, const Array& texels) = 0;
  virtual void read(Queue& queue, const Array& texels) = 0;

  TextureHandles handles;
  /// What reads single texels at whole coordinates: a CUtexObject, or the cl_mem.
  uint64_t fetcher = 0;
  /// Whether `handles` can filter and address as the options say.
  bool can_sample = false;
  /// A row over linear memory, which has fetch instructions of its own.
  bool is_linear = false;
};

struct AdoptedTexture {
  TextureFormat format;
  std::unique_ptr<TexelStore> store;  ///< Null if `memory` is set.
  Array memory;                       ///< Of full_shape, for a texture over linear or pitched memory.
};

struct TextureBackend {
  std::array<int64_t, 3> (*largest)(const Device&, TextureKind);
  bool (*supports)(const Device&, const TextureFormat&);
  /// New texels, or a view of `memory` (of full_shape) if that is set. Null where the hardware cannot.
  std::unique_ptr<TexelStore> (*make)(Device&, const TextureFormat&, const Array& memory);
  AdoptedTexture (*adopt)(Device&, const Foreign& texture, const Foreign& sampler);
};

const TextureBackend& cuda_textures();
const TextureBackend& opencl_textures();

/// Queues a copy between a contiguous array of (depth, height, width, channels) and a CUarray.
void copy_cuda_array(Queue& queue, const Array& texels, void* array, bool into_array);

}  // namespace voxelmill
