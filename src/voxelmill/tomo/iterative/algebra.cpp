#include "voxelmill/tomo/iterative/algebra.hpp"

#include "voxelmill/device/pointwise.hpp"

namespace voxelmill::tomo {
namespace {

struct Vectors : Pointwise {
  static constexpr const char* kFile = "tomo/iterative/algebra";
#include "voxelmill/tomo/iterative/algebra.kernel"
};

int64_t problems_in_pack(const Projector& projector) {
  return projector.is_cone() ? 1 : projector.image_shape().back();
}

}  // namespace

Array filled(const Projector& projector, Array array, float value) {
  FOR_EACH_POINT(projector.queue(), Vectors, fill_vector, {array.count()}, array, value, array.count());
  return array;
}

Array dot(const Projector& projector, const Array& a, const Array& b) {
  Queue& queue = projector.queue();
  const int64_t packs = a.shape(0), lanes = problems_in_pack(projector);
  // A CPU's cache holds only a few streams that are a power of two apart.
  const int64_t fold = queue.on_cpu() ? 4 : 32;
  Array sums = a, factors = b;
  do {
    const int64_t count = sums.count() / packs, folded = lanes * ceil_div(count / lanes, fold);
    Array next = queue.empty(DType::kF32, {packs, folded});
    FOR_EACH_POINT(queue, Vectors, fold_vectors, {folded, packs}, sums, factors, next, count, folded);
    sums = std::move(next);
    factors = {};
  } while (sums.shape(1) > lanes);
  return sums;
}

void combine(const Projector& projector, const Array& out, Term a, Term b, const Array& above, const Array& below) {
  const int64_t packs = out.shape(0), count = out.count() / packs;
  FOR_EACH_POINT(projector.queue(), Vectors, combine_vectors, {count, packs}, a.vector, b.vector, out, a.gain, b.gain,
                 above, below, count, problems_in_pack(projector));
}

}  // namespace voxelmill::tomo
