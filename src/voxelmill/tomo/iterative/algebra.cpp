#include "voxelmill/tomo/iterative/algebra.hpp"

#include "voxelmill/device/pointwise.hpp"

namespace voxelmill::tomo {
namespace {

struct Vectors : Pointwise {
  static constexpr const char* kFile = "tomo/iterative/algebra";
#include "voxelmill/tomo/iterative/algebra.kernel"
};

int64_t problems_in_pack(const Operator& projector, const Array& vector) {
  return projector.crosses_slices() ? 1 : vector.shape(3);
}

Array dot_of_part(Queue& queue, const Array& a, const Array& b, int64_t lanes) {
  const int64_t packs = a.shape(0);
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

}  // namespace

Array filled(const Operator& projector, Array array, float value) {
  projector.for_each_part({{array, Operand::kWritten}}, 0, [&](const std::vector<Array>& parts) {
    FOR_EACH_POINT(projector.queue(), Vectors, fill_vector, {parts[0].count()}, parts[0], value, parts[0].count());
  });
  return array;
}

void assign(const Operator& projector, const Array& to, const Array& from) {
  projector.for_each_part({{from}, {to, Operand::kWritten}}, 0,
                          [&](const std::vector<Array>& parts) { projector.queue().copy(parts[0], parts[1]); });
}

Array dot(const Operator& projector, const Array& a, const Array& b) {
  Queue& queue = projector.queue();
  std::vector<Array> sums;
  projector.for_each_part({{a}, {b}}, 0, [&](const std::vector<Array>& parts) {
    sums.push_back(dot_of_part(queue, parts[0], parts[1], problems_in_pack(projector, a)));
  });
  if (sums.size() == 1) return sums.front();
  // Only a single problem comes in parts.
  double total = 0;
  for (const Array& sum : sums) total += queue.download<float>(sum).front();
  return queue.upload(std::vector{static_cast<float>(total)});
}

void combine(const Operator& projector, const Array& out, Term a, Term b, const Array& above, const Array& below) {
  projector.for_each_part({{a.vector}, {b.vector}, {out, Operand::kWritten}}, 0, [&](const std::vector<Array>& parts) {
    const int64_t packs = out.shape(0), count = parts[2].count() / packs;
    FOR_EACH_POINT(projector.queue(), Vectors, combine_vectors, {count, packs}, parts[0], parts[1], parts[2], a.gain,
                   b.gain, above, below, count, problems_in_pack(projector, out));
  });
}

}  // namespace voxelmill::tomo
