#pragma once
// Users' code as stages, so that it streams, tiles and chains like any operation.

#include "voxelmill/kernel/user_kernel.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// Runs a kernel on every frame. Its parameters are (const T* in, T* out, int width, int height), then `extra`, with T
/// uint8, uint16, int16 or float. Input of another type is converted only if T is float. The grid is (width, height,
/// frames), and `in` and `out` are that many frames in a row. Colour samples are frames of their own.
///
/// With a `halo`, the kernel reads no further than that from its pixel and does not depend on where it is, so a frame
/// may come in overlapping tiles. Otherwise frames are whole.
StagePtr apply_kernel(StagePtr input, const UserKernel& kernel, std::vector<KernelArgument> extra = {},
                      std::optional<int64_t> halo = {});

struct Operand {
  std::string name;
  std::variant<Image, double> value;
};

/// An expression of the dialect at every element, in float32, stored as `dtype`. Arrays broadcast as in NumPy, and the
/// result has the axes and the place of the first that has its full shape.
Image elementwise(std::string_view expression, const std::vector<Operand>& operands, DType dtype = DType::kF32,
                  const Execution& execution = {});

}  // namespace voxelmill
