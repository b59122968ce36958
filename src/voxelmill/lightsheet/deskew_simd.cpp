#include <algorithm>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/lightsheet/scan_map.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "voxelmill/lightsheet/deskew_simd.cpp"
#include <hwy/foreach_target.h>

#include "voxelmill/stream/rounding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {
namespace {

constexpr int64_t kTileDepth = 16, kTileLength = 128, kTileLines = 64;

/// A sample of no weight is left out, since in a float image it may be NaN or infinite.
template <class T>
HWY_INLINE Floats blend(Floats from, Floats to, Floats weight) {
  const Floats mixed = hn::MulAdd(weight, hn::Sub(to, from), from);
  return std::is_same_v<T, float> ? hn::IfThenElse(hn::Eq(weight, splat(0)), from, mixed) : mixed;
}

template <class T>
void fill_row(T* out, int64_t count, float value) {
  T rounded[kLanes];
  store(splat(value), rounded);
  const hn::Rebind<T, FloatTag> narrow;
  int64_t i = 0;
  for (const auto all = hn::LoadU(narrow, rounded); i + kLanes <= count; i += kLanes) hn::StoreU(all, narrow, out + i);
  for (; i < count; ++i) out[i] = rounded[0];
}

/// Skew along y: output row (z, u) is a blend of whole raw rows.
template <class T>
void blend_rows(const ScanJob& job, int64_t z, int64_t u) {
  const int64_t rows = job.in.shape(1), width = job.out.shape(2);
  const ScanMap::Taps taps = job.map.taps(z, u);
  T* out = job.out.data<T>() + (z * job.out.shape(1) + u) * width;
  const T* sources[4] = {};
  for (int tap = 0; tap < (job.rotate ? 4 : 2); ++tap) {
    const int64_t plane = taps.plane + tap / 2, wanted = taps.rows[tap / 2] + tap % 2;
    const int64_t row = job.rotate ? std::max<int64_t>(std::min(wanted, rows - 1), 0) : wanted;
    if (plane >= 0 && plane < job.in.shape(0) && row >= 0 && row < rows) {
      sources[tap] = job.in.data<T>() + (plane * rows + row) * width;
    }
  }
  if (std::count(sources, sources + 4, nullptr) == 4) return fill_row(out, width, job.map.fill);
  const Floats fill = splat(job.map.fill), first = splat(taps.row_weights[0]), second = splat(taps.row_weights[1]);
  const bool rotate = job.rotate;
  const int64_t place = job.places.at(z, u, 0);
  for (int64_t x = 0; x < width; x += kLanes) {
    Floats values[4];
    HWY_UNROLL(4)
    for (int tap = 0; tap < 4; ++tap)
      values[tap] = sources[tap] != nullptr ? load_some(sources[tap] + x, width - x) : fill;
    Floats value = blend<T>(values[0], values[1], first);
    if (rotate) value = blend<T>(value, blend<T>(values[2], values[3], second), splat(taps.plane_weight));
    store_average(value, out + x, width - x, place + x);
  }
}

/// A shear along x, of row (z, y).
template <class T>
void shear_row(const ScanJob& job, int64_t z, int64_t y) {
  const int64_t height = job.out.shape(1), length = job.out.shape(2), rows = job.in.shape(2);
  const ScanMap map = job.map.moved(z, 0);
  const int64_t first = ScanMap::whole(map.row);
  const T* in = job.in.data<T>() + (ScanMap::whole(map.plane) * height + y) * rows;
  T* out = job.out.data<T>() + (z * height + y) * length;
  const Floats weight = splat(ScanMap::fraction(map.row)), fill = splat(map.fill);
  const int64_t place = job.places.at(z, y, 0);
  // Both taps of [from, to) are raw values; just outside it, one is.
  const int64_t from = std::clamp<int64_t>(-first, 0, length), to = std::clamp(rows - 1 - first, from, length);
  fill_row(out, from, map.fill);
  for (int64_t u = from; u < to; u += kLanes) {
    store_average(blend<T>(load_some(in + first + u, to - u), load_some(in + first + u + 1, to - u), weight), out + u,
                  to - u, place + u);
  }
  fill_row(out + to, length - to, map.fill);
  const auto sample = [&](int64_t row) HWY_ATTR { return row >= 0 && row < rows ? splat(in[row]) : fill; };
  for (const int64_t u : {from - 1, to}) {
    if (u >= 0 && u < length)
      store_average(blend<T>(sample(first + u), sample(first + u + 1), weight), out + u, 1, place + u);
  }
}

/// Rotation with skew along x, of one tile for a few y. Its taps are worked out once, into a copy of what it reads.
template <class T>
void rotate_tile(const ScanJob& job, const Box& tile) {
  const int64_t height = job.out.shape(1), length = job.out.shape(2), planes = job.in.shape(0), rows = job.in.shape(2);
  const int64_t depth = tile.size[0], count = tile.size[2];
  const ScanMap map = job.map.moved(tile.start[0], tile.start[2]);
  const auto out_row = [&](int64_t z, int64_t y) {
    return job.out.data<T>() + ((tile.start[0] + z) * height + y) * length + tile.start[2];
  };
  const ScanMap::Range wanted = map.planes(depth, count, true), reach = map.rows(depth, count, true);
  const int64_t first = std::max<int64_t>(wanted.first, 0), staged_planes = std::min(wanted.last + 1, planes) - first;
  if (staged_planes <= 0) {
    for (int64_t z = 0; z < depth; ++z) {
      for (int64_t y = tile.start[1]; y < tile.end(1); ++y) fill_row(out_row(z, y), count, map.fill);
    }
    return;
  }
  // One row beyond each edge is staged, as a copy of the edge. After the planes come two values of fill.
  const int64_t row0 = std::max<int64_t>(reach.first, -1), pitch = std::min(reach.last, rows) + 1 - row0;
  const Array copy = Array::empty(DType::kF32, {staged_planes * pitch + 2});
  float* staged = copy.data<float>();
  std::fill_n(staged + staged_planes * pitch, 2, map.fill);
  struct {
    int32_t slots[2][kTileLength];
    float weights[3][kTileLength];
  } table[kTileDepth] = {};
  for (int64_t z = 0; z < depth; ++z) {
    for (int64_t u = 0; u < count; ++u) {
      const ScanMap::Taps taps = map.taps(z, u);
      for (int side = 0; side < 2; ++side) {
        const int64_t plane = taps.plane + side - first,
                      row = std::clamp<int64_t>(taps.rows[side] - row0, 0, pitch - 2);
        const bool inside = plane >= 0 && plane < staged_planes;
        table[z].slots[side][u] = static_cast<int32_t>(inside ? plane * pitch + row : staged_planes * pitch);
        table[z].weights[side][u] = taps.row_weights[side];
      }
      table[z].weights[2][u] = taps.plane_weight;
    }
  }
  for (int64_t y = tile.start[1]; y < tile.end(1); ++y) {
    for (int64_t plane = 0; plane < staged_planes; ++plane) {
      const T* line = job.in.data<T>() + ((first + plane) * height + y) * rows;
      for (int64_t at = 0; at < pitch + 16; at += 16) __builtin_prefetch(line + rows + row0 + at);
      load_row_clamped(line, dtype_of<T>(), rows, row0, staged + plane * pitch, pitch);
    }
    for (int64_t z = 0; z < depth; ++z) {
      T* out = out_row(z, y);
      const int64_t place = job.places.at(tile.start[0] + z, y, tile.start[2]);
      for (int64_t u = 0; u < count; u += kLanes) {
        Floats sides[2];
        HWY_UNROLL(2)
        for (int side = 0; side < 2; ++side) {
          const Ints slots = hn::LoadU(kInts, table[z].slots[side] + u);
          sides[side] = blend<T>(hn::GatherIndex(kFloats, staged, slots), hn::GatherIndex(kFloats, staged + 1, slots),
                                 load(table[z].weights[side] + u));
        }
        store_average(blend<T>(sides[0], sides[1], load(table[z].weights[2] + u)), out + u, count - u, place + u);
      }
    }
  }
}

}  // namespace

void resample_box(const ScanJob& job, const Box& box) {
  with_native_type(job.out.dtype(), [&]<class T>(T) {
    if (job.along_x && job.rotate) return rotate_tile<T>(job, box);
    for (int64_t z = box.start[0]; z < box.end(0); ++z) {
      for (int64_t y = box.start[1]; y < box.end(1); ++y)
        job.along_x ? shear_row<T>(job, z, y) : blend_rows<T>(job, z, y);
    }
  });
}

Shape piece_shape(const ScanJob& job) {
  if (job.along_x && job.rotate) return {kTileDepth, kTileLines, kTileLength};
  // Neighbouring planes of a rotated volume read mostly the same rows, which then stay in the cache.
  return {job.rotate ? 8 : 1, ceil_div(32768, job.out.shape(2)), job.out.shape(2)};
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxelmill {

HWY_EXPORT(resample_box);

void resample_scan_on_cpu(const ScanJob& job) {
  const TileGrid pieces(job.out.shape(), HWY_STATIC_DISPATCH(piece_shape)(job));
  parallel_for(pieces.count(), 1, [&](int64_t piece, int64_t) {
    HWY_DYNAMIC_DISPATCH(resample_box)(job, pieces[piece]);
  });
}

}  // namespace voxelmill
#endif
