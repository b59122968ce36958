// The launches of deskew.kernel.
#include <algorithm>
#include <cmath>

#include "voxelmill/lightsheet/scan_map.hpp"

namespace voxelmill {
namespace {

// As in deskew_tiles.
constexpr int64_t kTileDepth = 16, kTileLength = 128, kMostLoads = 24;

Defines defines_for(DType type, int pack) {
  const int bytes = pack * size_of(type);
  const char* word = bytes == 16 ? "uint4" : bytes == 8 ? "uint2" : bytes == 4 ? "u32" : bytes == 2 ? "u16" : "u8";
  return {{"T", type}, {"PACK", pack}, {"WORD", word}};
}

int widest_pack(DType type) { return std::min(8, 16 / size_of(type)); }

/// The most elements, up to `pack`, that can move as one in rows of `array`.
int aligned_pack(const Array& array, int pack) {
  while (array.shape(-1) % pack != 0 || !array.aligned_to(pack * size_of(array.dtype()))) pack /= 2;
  return pack;
}

/// What any tile stages, counted from the plane and the row of its first voxel.
struct Footprint {
  explicit Footprint(ScanMap map) {
    map.plane = map.row = 0;
    planes = map.planes(kTileDepth, kTileLength, true);
    rows = map.rows(kTileDepth, kTileLength, true);
    // A tile starts anywhere within a plane and a row, which adds one of each. A warp reads a few rows of many
    // planes, and at common angles and steps a pitch of 8n + 5 spreads them best over the banks.
    pitch = round_up(rows.last - rows.first + 2 + 3, 8) - 3;
    loads = round_up(ceil_div((planes.last - planes.first + 2) * pitch, 256), 2);
  }
  ScanMap::Range planes{}, rows{};
  int64_t pitch = 0, loads = 0;
};

void blend_rows(Queue& queue, const ScanJob& job) {
  const int pack = aligned_pack(job.in, aligned_pack(job.out, widest_pack(job.out.dtype())));
  Defines defines = defines_for(job.out.dtype(), pack);
  // However narrow the words, a thread moves as many columns, which share the work of finding their taps.
  const int words = widest_pack(job.out.dtype()) / pack;
  defines.insert(defines.end(), {{"ROTATE", job.rotate}, {"WORDS", words}});
  const int64_t depth = job.out.shape(0), length = job.out.shape(1), width = job.out.shape(2) / pack;
  const int64_t across = ceil_div(width, 32L * words);
  queue.launch(queue.kernel("lightsheet/deskew", "deskew_rows", defines),
               Grid::of_groups({across * ceil_div(length, 8), ceil_div(depth, 4)}, {32, 8}),
               {job.in, job.out, Bytes(job.map), Bytes(job.places), job.in.shape(0), job.in.shape(1), depth, length,
                width, across});
}

void shear_along_x(Queue& queue, const ScanJob& job) {
  const int pack = widest_pack(job.out.dtype());
  const int64_t height = job.out.shape(1), length = job.out.shape(2), across = ceil_div(length + pack - 1, 64L * pack);
  const auto address = (job.out.memory().opaque ? 0 : reinterpret_cast<intptr_t>(job.out.memory().handle));
  const int64_t phase = (address + job.out.offset()) / size_of(job.out.dtype()) % pack;
  queue.launch(queue.kernel("lightsheet/deskew", "deskew_shear", defines_for(job.out.dtype(), pack)),
               Grid::of_groups({across * ceil_div(height, 8), job.out.shape(0)}, {32, 8}),
               {job.in, job.out, Bytes(job.map), Bytes(job.places), job.in.shape(2), height, length, phase, across});
}

void rotate_tiles(Queue& queue, const ScanJob& job) {
  const Footprint footprint(job.map);
  const int pack = aligned_pack(job.out, 4);
  Defines defines = defines_for(job.out.dtype(), pack);
  // Two groups on a multiprocessor leave a thread the registers for two lines of a small footprint.
  const int at_once = footprint.loads <= 12 ? 2 : 1;
  const bool all_whole = is_integer(job.out.dtype()) && job.map.fill == std::floor(job.map.fill);
  defines.insert(
      defines.end(),
      {{"LOADS", footprint.loads}, {"AT_ONCE", at_once}, {"PER_CELL", all_whole ? at_once : 1}, {"GROUPS", 2}});
  const int64_t depth = job.out.shape(0), height = job.out.shape(1), length = job.out.shape(2);
  const int64_t across = ceil_div(length, kTileLength);
  // In unaligned rows, neighbouring tiles share a line of cache. Short runs keep them in step, so it is written once.
  const int64_t lines = std::max<int64_t>(pack == 4 ? 32 : 16, ceil_div(height, Grid::kMostGroups));
  queue.launch(queue.kernel("lightsheet/deskew", "deskew_tiles", defines),
               Grid::of_groups({across * ceil_div(depth, kTileDepth), ceil_div(height, lines)}, {256}),
               {job.in, job.out, Bytes(job.map), Bytes(job.places), job.in.shape(0), job.in.shape(2), depth, height,
                length, across, lines, footprint.planes.first, footprint.rows.first, footprint.pitch,
                footprint.planes.last - footprint.planes.first + 2});
}

/// Skew along x as skew along y, for tiles that do not fit in shared memory.
void rotate_transposed(Queue& queue, const ScanJob& job) {
  ScanJob turned = job;
  turned.in = queue.resident(job.in.transpose({0, 2, 1}));
  turned.out = queue.empty(job.out.dtype(), job.out.transpose({0, 2, 1}).shape());
  std::swap(turned.places.per_y, turned.places.per_x);
  blend_rows(queue, turned);
  queue.copy(turned.out.transpose({0, 2, 1}), job.out);
}

}  // namespace

bool scan_is_transposed(const ScanMap& map, bool rotate, bool along_x) {
  return rotate && along_x && Footprint(map).loads > kMostLoads;
}

void resample_scan_on_gpu(Queue& queue, const ScanJob& job) {
  // deskew_tiles counts the elements of the planes that it stages in 32 bits.
  const auto fits_tiles = [&] {
    const Footprint footprint(job.map);
    const int64_t planes = std::min(footprint.loads * 256 / footprint.pitch + 1, job.in.shape(0));
    return footprint.loads <= kMostLoads && planes * job.in.shape(1) * job.in.shape(2) <= INT32_MAX;
  };
  const auto launch = !job.along_x   ? blend_rows
                      : !job.rotate  ? shear_along_x
                      : fits_tiles() ? rotate_tiles
                                     : rotate_transposed;
  for (int64_t z = 0; z < job.out.shape(0); z += Grid::kMostGroups) {
    ScanJob part = job;
    part.map = job.map.moved(z, 0);
    part.places.first = static_cast<uint32_t>(job.places.at(z, 0, 0));
    part.out = job.out.slice(0, z, std::min(z + Grid::kMostGroups, job.out.shape(0)));
    launch(queue, part);
  }
}

}  // namespace voxelmill
