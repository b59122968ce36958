#pragma once

#include "voxelmill/texture/texture.hpp"

namespace voxelmill {

/// Level 0 of a caller's GL_TEXTURE_2D, as a place to put results. Its OpenGL context must be current on the thread of
/// every call, and the texture must keep its storage while this lives. OpenGL's state is left as it was.
///
/// Pixels go from the device straight into the texture where the driver shares it: CUDA with NVIDIA's OpenGL, or OpenCL
/// in a context that was made for sharing and then adopted. Otherwise they are uploaded through the host.
class OpenGlTarget {
 public:
  /// The texture has one to four channels of 8 or 16 normalised bits, or of half or single floats.
  OpenGlTarget(Device& device, unsigned texture);

  bool shared() const { return static_cast<bool>(shared_); }
  DType dtype() const { return dtype_; }
  /// Height, width and channels.
  const Shape& shape() const { return shape_; }

  /// `pixels` has the texture's type and shape, and lies anywhere; a last axis of 1 may be left out. Its row 0 becomes
  /// the texture's. OpenGL commands after this see the new pixels.
  void write(Queue& queue, const Array& pixels) const;

 private:
  void upload(const Array& pixels) const;

  Device& device_;
  unsigned texture_;
  DType dtype_ = DType::kU8;
  Shape shape_;
  std::shared_ptr<void> shared_;  // A CUgraphicsResource or cl_mem.
};

}  // namespace voxelmill
