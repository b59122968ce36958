#include "voxelmill/transform/mapping_simd.hpp"

#include <vector>

#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/transform/spline.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/transform/mapping_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/transform/sample-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

HWY_INLINE Floats blend(Floats from, Floats to, Floats t) { return hn::MulAdd(t, hn::Sub(to, from), from); }

/// A frame's field along one row of the result.
class FieldRow {
 public:
  explicit FieldRow(const MappingPlan& plan)
      : plan_(plan), pitch_(plan.nodes[0] + kLanes + 1), values_(static_cast<size_t>(3) * pitch_) {}

  void move_to(const float* field, int y, int z) {
    const int64_t width = plan_.nodes[0], plane = width * plan_.nodes[1];
    const Between rows = between(1, y), planes = between(2, z);
    for (int axis = 0; axis < plan_.displaced_axes; ++axis) {
      const float* layer = field + axis * plane * plan_.nodes[2];
      const auto in_plane = [&](int64_t node_z, int64_t x) {
        const float* first = layer + node_z * plane + x;
        return blend(load_some(first + rows.below * width, width - x), load_some(first + rows.above * width, width - x),
                     splat(rows.t));
      };
      for (int64_t x = 0; x < width; x += kLanes) {
        const Floats near = in_plane(planes.below, x);
        store(plan_.nodes[2] == 1 ? near : blend(near, in_plane(planes.above, x), splat(planes.t)),
              &values_[axis * pitch_ + x]);
      }
    }
  }

  /// At the columns `x`.
  HWY_INLINE void read(Floats x, Floats* d) const {
    const Floats place = hn::Clamp(hn::Mul(hn::Sub(x, splat(plan_.first[0])), splat(plan_.per_pixel[0])), splat(0),
                                   splat(static_cast<float>(plan_.nodes[0] - 1)));
    const Floats below = hn::Floor(place), t = hn::Sub(place, below);
    const Ints node = small_ints(below);
    const int first = hn::GetLane(node);
    const bool fits_a_vector = plan_.per_pixel[0] <= 0.6F;
    const auto lanes =
        hn::IndicesFromVec(kFloats, fits_a_vector ? hn::Sub(node, hn::Set(kInts, first)) : hn::Zero(kInts));
    const auto pick = [&](const float* row) {
      return fits_a_vector ? hn::TableLookupLanes(load(row + first), lanes) : hn::GatherIndex(kFloats, row, node);
    };
    for (int axis = 0; axis < plan_.displaced_axes; ++axis) {
      const float* row = &values_[axis * pitch_];
      d[axis] = hn::Mul(blend(pick(row), pick(row + 1), t), splat(plan_.unit[axis]));
    }
  }

 private:
  struct Between {
    int64_t below, above;
    float t;
  };
  Between between(int axis, int pixel) const {
    const int last = plan_.nodes[axis] - 1;
    const float place = std::clamp((static_cast<float>(pixel) - plan_.first[axis]) * plan_.per_pixel[axis], 0.0F,
                                   static_cast<float>(last));
    const auto below = static_cast<int>(place);
    return {below, std::min(below + 1, last), place - static_cast<float>(below)};
  }

  const MappingPlan& plan_;
  int64_t pitch_;
  std::vector<float> values_;
};

/// The taps of a vector of points in one frame or volume, row by row.
template <int kCount, int kDimensions>
class TapReader {
 public:
  HWY_INLINE TapReader(const float* pixels, const MappingPlan::Ints& size, int margin, const Ints* at)
      : pixels_(pixels) {
    Ints offsets = hn::Zero(kInts), room = offsets;
    int64_t stride = 1;
    for (int axis = 0; axis < kDimensions; stride *= lengths_[axis++]) {
      lengths_[axis] = size[axis] + 2 * margin;
      const Ints first = hn::Add(at[axis], hn::Set(kInts, margin - kCount / 4));
      hn::Store(first, kInts, firsts_[axis]);
      // A row is loaded four values at a time.
      room = hn::Or(hn::Or(room, first),
                    hn::Sub(hn::Set(kInts, lengths_[axis] - std::max(axis == 0 ? 4 : 0, kCount)), first));
      offsets = hn::Add(offsets, hn::Mul(first, hn::Set(kInts, static_cast<int>(stride))));
    }
    is_inside_ = stride <= INT32_MAX && hn::AllFalse(kInts, hn::Lt(room, hn::Zero(kInts)));
    hn::Store(offsets, kInts, offsets_);
  }

  HWY_INLINE void read(int plane, int row, Floats* taps) const {
    if (HWY_LIKELY(is_inside_))
      return load_taps<kCount>(pixels_ + (int64_t{plane} * lengths_[1] + row) * lengths_[0], offsets_, taps);
    HWY_ALIGN float values[kCount][kLanes];
    read_clamped(plane, row, values);
    for (int i = 0; i < kCount; ++i) taps[i] = load(values[i]);
  }

 private:
  HWY_NOINLINE void read_clamped(int plane, int row, float (*values)[kLanes]) const {
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto tap = [&](int axis, int step) -> int64_t {
        return axis < kDimensions ? std::clamp(firsts_[axis][lane] + step, 0, lengths_[axis] - 1) : 0;
      };
      const float* line = pixels_ + (tap(2, plane) * lengths_[1] + tap(1, row)) * lengths_[0];
      for (int i = 0; i < kCount; ++i) values[i][lane] = line[tap(0, i)];
    }
  }

  HWY_ALIGN int32_t firsts_[3][kLanes];
  HWY_ALIGN int32_t offsets_[kLanes];
  const float* pixels_;
  int lengths_[3];
  bool is_inside_;
};

/// `kWatches` also finds the least and the greatest tap.
template <Interpolation kKind, int kDimensions, bool kWatches = false>
HWY_INLINE Floats interpolate(const float* pixels, const MappingPlan& plan, const Ints* at, const Floats* t,
                              Floats* extremes = nullptr) {
  constexpr int kCount = kTaps<kKind>, kPlanes = kDimensions == 3 ? kCount : 1;
  const TapReader<kCount, kDimensions> reader(pixels, plan.in_size, kKind == Interpolation::kSpline ? kSplineMargin : 0,
                                              at);
  Floats weights[kDimensions][kCount], taps[kCount], rows[kCount], planes[kPlanes];
  for (int axis = 0; axis < kDimensions; ++axis) tap_weights<kKind>(t[axis], weights[axis]);
  for (int k = 0; k < kPlanes; ++k) {
    HWY_UNROLL(4)
    for (int j = 0; j < kCount; ++j) {
      reader.read(k, j, taps);
      rows[j] = weighted_sum<kCount>(taps, weights[0]);
      if constexpr (kWatches) {
        extremes[0] = hn::Min(extremes[0], hn::Min(hn::Min(taps[0], taps[1]), hn::Min(taps[2], taps[3])));
        extremes[1] = hn::Max(extremes[1], hn::Max(hn::Max(taps[0], taps[1]), hn::Max(taps[2], taps[3])));
      }
    }
    planes[k] = weighted_sum<kCount>(rows, weights[1]);
  }
  return kDimensions == 3 ? weighted_sum<kPlanes>(planes, weights[kDimensions - 1]) : planes[0];
}

template <Interpolation kKind, int kDimensions>
HWY_INLINE Floats value_between(const float* pixels, const float* coefficients, const MappingPlan& plan, const Ints* at,
                                const Floats* t) {
  constexpr bool kIsSpline = kKind == Interpolation::kSpline;
  if (kTaps<kKind> < 4 || plan.sparse_rule == 0)
    return interpolate<kKind, kDimensions>(kIsSpline ? coefficients : pixels, plan, at, t);
  Floats extremes[] = {splat(INFINITY), splat(0)};
  Floats value = interpolate<Interpolation::kCubic, kDimensions, true>(pixels, plan, at, t, extremes);
  if constexpr (kIsSpline) value = interpolate<kKind, kDimensions>(coefficients, plan, at, t);
  auto is_sparse = hn::Lt(extremes[1], splat(kFewCounts));
  if (plan.sparse_rule == 2)
    is_sparse = hn::Or(is_sparse, hn::Lt(extremes[0], hn::Mul(extremes[1], splat(kSparseShare))));
  if (hn::AllFalse(kFloats, is_sparse)) return value;
  return hn::IfThenElse(is_sparse, interpolate<Interpolation::kLinear, kDimensions>(pixels, plan, at, t), value);
}

/// Moves the pixels `at` to where they fall in the input, as mapping.kernel does. Gives which of them it covers.
template <Interpolation kKind, int kDimensions>
HWY_INLINE auto locate_mapped(const MappingPlan& plan, const float* m, const FieldRow& field, Ints* at, Floats* t) {
  const Floats zero = splat(0), one = splat(1);
  const Floats p[] = {hn::ConvertTo(kFloats, at[0]), hn::ConvertTo(kFloats, at[1]), hn::ConvertTo(kFloats, at[2])};
  Floats d[] = {zero, zero, zero};
  if (plan.layers > 0) field.read(p[0], d);
  const Floats bent[] = {hn::Add(p[0], d[0]), hn::Add(p[1], d[1]), hn::Add(p[2], d[2])};
  const auto row_of = [&](int row) {
    const float* own = m + static_cast<ptrdiff_t>(4) * row;
    const Floats last = hn::MulAdd(splat(own[2]), bent[2], splat(own[3]));
    return hn::MulAdd(splat(own[0]), bent[0], hn::MulAdd(splat(own[1]), bent[1], last));
  };
  const bool is_projective = m[12] != 0 || m[13] != 0 || m[15] != 0;
  const Floats excess = is_projective ? row_of(3) : zero;
  auto is_covered = hn::RebindMask(kInts, hn::Gt(excess, splat(-1)));
  HWY_UNROLL(3)
  for (int axis = 0; axis < kDimensions; ++axis) {
    Floats move = hn::Add(row_of(axis), d[axis]);
    if (axis < 2 && is_projective) move = hn::Div(hn::NegMulAdd(p[axis], excess, move), hn::Add(one, excess));
    move = hn::IfThenElse(hn::Gt(move, splat(-1e9F)), hn::Min(move, splat(1e9F)), splat(-1e9F));
    const Floats whole = hn::Floor(move);
    t[axis] = hn::Sub(move, whole);
    const Ints below = hn::Add(at[axis], hn::ConvertTo(kInts, whole));
    const Ints nearest = hn::Sub(below, hn::VecFromMask(kInts, hn::RebindMask(kInts, hn::Ge(t[axis], splat(0.5F)))));
    is_covered = hn::And(is_covered, hn::And(hn::Gt(nearest, hn::Set(kInts, plan.inset[axis] - 1)),
                                             hn::Lt(nearest, hn::Set(kInts, plan.whole[axis] - plan.inset[axis]))));
    at[axis] = hn::Sub(kKind == Interpolation::kNearest ? nearest : below, hn::Set(kInts, plan.in_start[axis]));
  }
  return is_covered;
}

template <Interpolation kKind, int kDimensions>
void map_rows_of(const MappingJob& job, int64_t first, int64_t end) {
  const MappingPlan plan = job.plan;
  const int64_t frames = job.out.shape(0), width = plan.out_size[0];
  const auto of_frame = [&](const Array& all, int64_t frame) {
    return all ? all.data<float>() + all.count() / frames * frame : nullptr;
  };
  FieldRow field(plan);
  std::vector<float> values(width + kLanes);
  for (int64_t row = first; row < end; ++row) {
    const int64_t plane = row / plan.out_size[1], frame = plane / plan.out_size[2];
    const int y = static_cast<int>(row % plan.out_size[1]) + plan.out_start[1];
    const int z = static_cast<int>(plane % plan.out_size[2]) + plan.out_start[2];
    const float *pixels = of_frame(job.in, frame), *coefficients = of_frame(job.coefficients, frame);
    const float* matrix = of_frame(job.matrices, frame);
    if (plan.layers > 0) field.move_to(of_frame(job.fields, frame), y, z);
    for (int x = 0; x < width; x += kLanes) {
      Ints at[] = {hn::Add(lane_numbers(kInts), hn::Set(kInts, x + plan.out_start[0])), hn::Set(kInts, y),
                   hn::Set(kInts, z)};
      Floats t[3], value = splat(plan.fill);
      const auto is_covered = locate_mapped<kKind, kDimensions>(plan, matrix, field, at, t);
      if (plan.repeats_edge != 0 || !hn::AllFalse(kInts, is_covered)) {
        const Floats found = value_between<kKind, kDimensions>(pixels, coefficients, plan, at, t);
        value = plan.repeats_edge != 0 ? found : hn::IfThenElse(hn::RebindMask(kFloats, is_covered), found, value);
      }
      store(value, &values[x]);
    }
    store_averages(values.data(), job.out.data() + row * width * size_of(job.out.dtype()), job.out.dtype(), width,
                   job.place + row * width);
  }
}

template <int kDimensions>
void map_rows_in(const MappingJob& job, int64_t first, int64_t end) {
  const std::array kinds{
      map_rows_of<Interpolation::kNearest, kDimensions>, map_rows_of<Interpolation::kLinear, kDimensions>,
      map_rows_of<Interpolation::kCubic, kDimensions>, map_rows_of<Interpolation::kSpline, kDimensions>};
  kinds[static_cast<size_t>(job.interpolation)](job, first, end);
}

void map_rows_loop(const MappingJob& job, int64_t first, int64_t end) {
  job.dimensions == 3 ? map_rows_in<3>(job, first, end) : map_rows_in<2>(job, first, end);
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(map_rows_loop);

void map_rows(const MappingJob& job, int64_t first, int64_t end) {
  HWY_DYNAMIC_DISPATCH(map_rows_loop)(job, first, end);
}

}  // namespace voxelmill
#endif
