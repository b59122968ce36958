#include "voxelmill/pixel/milc.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

template <class VOXEL>
struct Predictor {
  using i64 = int64_t;
  using u32 = uint32_t;
#define VM_FUNCTION static
#define VM_GLOBAL
#include "voxelmill/pixel/milc_formula.kernel"
#undef VM_FUNCTION
#undef VM_GLOBAL
};

template <class Voxel, class Residual>
void code_on_cpu(const Array& voxels, const Array& residuals, bool restoring) {
  using Formula = Predictor<Voxel>;
  const int64_t depth = voxels.shape(-3), height = voxels.shape(-2), width = voxels.shape(-1);
  // Restoring goes through a volume in order.
  parallel_for(voxels.count() / width, restoring ? depth * height : ceil_div(1 << 14, width),
               [&](int64_t first, int64_t end) {
                 for (int64_t row = first; row < end; ++row) {
                   if (row % 256 == 0) check_cancelled();
                   Voxel* voxel = voxels.data<Voxel>() + row * width;
                   Residual* residual = residuals.data<Residual>() + row * width;
                   const int64_t z = row / height % depth, y = row % height;
                   for (int64_t x = 0; x < width; ++x) {
                     const int guess = Formula::milc_prediction(voxel + x, z, y, x, height * width, width);
                     if (restoring) {
                       voxel[x] = static_cast<Voxel>(int64_t{guess} + Formula::milc_unfolded(residual[x]));
                     } else {
                       residual[x] = static_cast<Residual>(Formula::milc_folded(voxel[x] - guess));
                     }
                   }
                 }
               });
}

class MilcStep : public Step {
 public:
  MilcStep(const StagePtr& input, DType dtype, bool restoring)
      : Step("milc", input, input->layout().with_type(dtype)), restoring_(restoring) {}

 private:
  /// A residual needs one voxel more along each axis; a restored voxel needs everything before it.
  Box widen(const Box& box) const override {
    Box wide = box;
    for (int axis = box.ndim() - 3; axis < box.ndim(); ++axis) {
      const int64_t length = layout().shape[axis];
      wide.set_range(axis, restoring_ ? 0 : box.start[axis] - 1, restoring_ ? length : box.end(axis), length);
    }
    return wide;
  }

  Cost own_cost(const Box& box) const override { return {0, 3e-9 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Array &voxels = restoring_ ? out.data : in.data, &residuals = restoring_ ? in.data : out.data;
    if (queue.on_cpu()) {
      return (voxels.dtype() == DType::kU8 ? code_on_cpu<uint8_t, uint16_t>
                                           : code_on_cpu<uint16_t, uint32_t>)(voxels, residuals, restoring_);
    }
    const Program& program =
        queue.device().program("pixel/milc", {{"VOXEL", voxels.dtype()}, {"RESIDUAL", residuals.dtype()}});
    const int64_t depth = voxels.shape(-3), height = voxels.shape(-2), width = voxels.shape(-1),
                  rows = voxels.count() / width;
    if (!restoring_) {
      return queue.launch(program.kernel("milc_encode"), Grid::cover({voxels.count()}, {256}),
                          {voxels, residuals, depth, height, width, voxels.count()});
    }
    for (int64_t front = 0; front <= depth + height + width - 3; ++front) {
      queue.launch(program.kernel("milc_decode"), Grid::cover({rows}, {64}),
                   {residuals, voxels, depth, height, width, rows, front});
    }
  }

  bool restoring_;
};

StagePtr coded(const StagePtr& input, DType dtype, bool restoring) {
  return with_axes_last(input, spatial_axes(input->layout(), 3, "MILC"),
                        [&](const StagePtr& ordered) { return std::make_shared<MilcStep>(ordered, dtype, restoring); });
}

}  // namespace

StagePtr milc_residuals(StagePtr input, const MilcOptions&) {
  const DType type = input->layout().dtype;
  require(type == DType::kU8 || type == DType::kU16, "milc_residuals takes uint8 or uint16, not {}", name_of(type));
  return coded(input, type == DType::kU8 ? DType::kU16 : DType::kU32, false);
}

StagePtr milc_restore(StagePtr input, const MilcOptions&) {
  const DType type = input->layout().dtype;
  require(type == DType::kU16 || type == DType::kU32, "milc_restore takes uint16 or uint32, not {}", name_of(type));
  return coded(input, type == DType::kU16 ? DType::kU8 : DType::kU16, true);
}

}  // namespace voxelmill
