#pragma once
// What is read from a user's source before it is compiled, and how its textures are written out.

#include <map>

#include "voxelmill/texture/texture.hpp"

namespace voxelmill {

/// A parameter declared as VM_TEXTURE_2D(name), VM_SURFACE_3D(name) and so on.
struct TextureParameter {
  TextureKind kind;
  bool surface;
};

/// Such as float4. Vectors of three differ in size between the backends, and are left to the caller as bytes.
struct VectorType {
  DType part;
  int count;

  static std::optional<VectorType> named(std::string_view type);
};

/// Whether a type of plain source is a texture, surface, image or sampler.
bool is_handle(std::string_view type);

struct KernelSource {
  /// Finds kernel `entry`, or the only one if that is empty. `label` names the source in errors.
  KernelSource(std::string_view source, std::string_view entry, std::string label, Defines macros);

  /// The source to compile, given the defines of each of `textures` in order.
  std::string expanded(const std::vector<Defines>& bindings) const;

  /// The positions of the parameters whose size only the compiler knows, such as structs. If there are any, the
  /// expanded source has a kernel vm_sizes that writes their sizes to an array of int.
  std::vector<size_t> opaque_parameters() const;

  std::string text, file;
  Defines defines;
  /// The backend that plain CUDA C++ or OpenCL C is for; none for the dialect.
  std::optional<Backend> only;
  /// As the user sees it: a texture is one parameter.
  Signature signature;
  /// By position in the signature.
  std::map<size_t, TextureParameter> textures;
};

}  // namespace voxelmill
