#include <Imath/half.h>
#include <algorithm>
#include <complex>
#include <numeric>
#include <utility>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/zarr/metadata_files.hpp"
#include "voxelmill/io/zarr/zarr.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int64_t kChunkSide = 1024, kChunkBytes = 1 << 21, kDeepestChunk = 64, kCoarsestSide = 256;
constexpr std::string_view kOmeOrder = "TCZYX";

/// An OME-Zarr letter for each axis, or "" if they cannot be made to fit.
std::string ome_letters(std::string axes) {
  if (axes.find('Y') == std::string::npos || axes.find('X') == std::string::npos) return "";
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (kOmeOrder.find(*axis) != std::string_view::npos) continue;
    const std::string_view wishes = *axis == 'S' ? "C" : "ZTC";
    const size_t unused = wishes.find_first_not_of(axes);
    if (unused == std::string_view::npos) return "";
    *axis = wishes[unused];
  }
  return axes;
}

/// Whole frames up to kChunkSide, and as many of them as make a file worth opening.
Shape chunk_for(const Shape& shape, DType dtype) {
  Shape chunk(shape.size(), 1);
  const int ndim = static_cast<int>(shape.size());
  for (int axis = ndim - 1; axis >= std::max(ndim - 3, 0); --axis) {
    const int64_t room = std::max<int64_t>(kChunkBytes / size_of(dtype) / element_count(chunk), 1);
    const int64_t most = ndim == 1 ? room : axis == ndim - 3 ? std::min(room, kDeepestChunk) : kChunkSide;
    const int64_t length = std::max<int64_t>(shape[axis], 1);
    chunk[axis] = ceil_div(length, ceil_div(length, most));
  }
  return chunk;
}

/// Up to eight chunks, which lie side by side where they can.
Shape shard_for(const Shape& shape, const Shape& chunk) {
  Shape shard = chunk;
  int64_t room = 8;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    const int64_t count = std::clamp<int64_t>(ceil_div(shape[axis], chunk[axis]), 1, room);
    shard[axis] *= count;
    room /= count;
  }
  return shard;
}

/// Few counts are rounded by a hash of `place`, which keeps their brightness, as in stream/rounding.hpp.
template <class T>
T mean_of(T a, T b, T c, T d, uint32_t place) {
  if constexpr (std::is_same_v<T, Imath::half>) {
    return Imath::half(
        mean_of(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c), static_cast<float>(d), place));
  } else if constexpr (std::is_integral_v<T>) {
    // Quarters first, so that no sum overflows.
    const auto quarters = (a & 3) + (b & 3) + (c & 3) + (d & 3);
    const auto whole = (a >> 2) + (b >> 2) + (c >> 2) + (d >> 2) + quarters / 4;
    const uint32_t mixed = place * 0x9e3779b1U, draw = (mixed ^ mixed >> 16) * 0x85ebca6bU >> 30;
    constexpr auto kFew = static_cast<int>(kFewCounts);
    const bool is_few = std::cmp_less(whole, kFew) && std::cmp_greater_equal(whole, -kFew);
    return static_cast<T>(whole + (static_cast<uint32_t>(quarters % 4) + (is_few ? draw : 2) >= 4 ? 1 : 0));
  } else {
    return (a + b + c + d) / T(4);
  }
}

/// Means of 2 by 2 pixels. An odd last row or column counts twice.
template <class T>
void halve_as(const Array& fine, const Array& coarse, uint32_t place) {
  const int64_t height = fine.shape(-2), width = fine.shape(-1);
  T* out = coarse.data<T>();
  for (int64_t frame = 0; frame < fine.count() / (height * width); ++frame) {
    for (int64_t y = 0; y < height; y += 2) {
      const T *top = fine.data<T>() + (frame * height + y) * width, *bottom = y + 1 < height ? top + width : top;
      for (int64_t x = 0; x + 1 < width; x += 2)
        *out++ = mean_of(top[x], top[x + 1], bottom[x], bottom[x + 1], place++);
      if (width % 2 == 1)
        *out++ = mean_of(top[width - 1], top[width - 1], bottom[width - 1], bottom[width - 1], place++);
    }
  }
}

void halve(const Array& fine, const Array& coarse, uint32_t place) {
  // In the order of DType.
  constexpr std::array kByType{halve_as<uint8_t>,
                               halve_as<int8_t>,
                               halve_as<uint16_t>,
                               halve_as<int16_t>,
                               halve_as<uint32_t>,
                               halve_as<int32_t>,
                               halve_as<uint64_t>,
                               halve_as<int64_t>,
                               halve_as<Imath::half>,
                               halve_as<float>,
                               halve_as<double>,
                               halve_as<std::complex<float>>,
                               halve_as<std::complex<double>>};
  kByType[static_cast<size_t>(fine.dtype())](fine, coarse, place);
}

class ZarrSink : public Sink {
 public:
  ZarrSink(const std::string& path, const Layout& layout, const WriteOptions& options)
      : folder_(path, options.overwrite, zarr_stranger, options.compression == Compression::kNone ? layout.bytes() : 0),
        writer_(folder_.draft_path(), layout, options,
                [this](const std::string& name, std::string_view content) { folder_.write(name, content); }) {}

  Shape granule() const override { return writer_.chunk(); }
  void write(const Box& box, const Array& tile) override { writer_.write(box, tile); }
  void commit() override {
    writer_.finish();
    folder_.commit();
  }

 private:
  PendingFolder folder_;
  ZarrWriter writer_;
};

}  // namespace

ZarrWriter::ZarrWriter(std::string folder, Layout layout, WriteOptions options, Put put)
    : folder_(std::move(folder)),
      layout_(std::move(layout)),
      options_(std::move(options)),
      put_(std::move(put)),
      order_(layout_.ndim()) {
  std::iota(order_.begin(), order_.end(), 0);
  if (const std::string letters = ome_letters(layout_.axes); !letters.empty()) {
    std::sort(order_.begin(), order_.end(),
              [&](int a, int b) { return kOmeOrder.find(letters[a]) < kOmeOrder.find(letters[b]); });
    for (const int axis : order_) ome_axes_ += letters[axis];
  }
  shape_ = stored_box(Box::whole(layout_.shape)).size;
  chunk_ = inner_chunk_ = chunk_for(shape_, layout_.dtype);
  if (is_sharded()) chunk_ = shard_for(shape_, inner_chunk_);
}

Box ZarrWriter::stored_box(const Box& box) const {
  Box stored;
  for (const int axis : order_) {
    stored.start.push_back(box.start[axis]);
    stored.size.push_back(box.size[axis]);
  }
  return stored;
}

Shape ZarrWriter::chunk() const {
  Shape chunk = chunk_;
  for (size_t axis = 0; axis < order_.size(); ++axis) chunk[order_[axis]] = chunk_[axis];
  return chunk;
}

std::string ZarrWriter::prefix(int level) const { return ome_axes_.empty() ? "" : fmt::format("{}/", level); }

std::string ZarrWriter::chunk_name(int level, const Box& place, const Shape& chunk) const {
  std::string key = place.ndim() == 0 ? "/0" : "";
  for (int axis = 0; axis < place.ndim(); ++axis) key += fmt::format("/{}", place.start[axis] / chunk[axis]);
  return fmt::format("{}{}{}", prefix(level), is_sharded() ? "c/" : "", key.substr(1));
}

std::vector<std::string> ZarrWriter::files_of(const Box& box) const {
  const Box stored = stored_box(box);
  const TileGrid grid(stored.size, chunk_);
  std::vector<std::string> names;
  for (int64_t index = 0; index < grid.count(); ++index) {
    Box place = grid[index];
    for (int axis = 0; axis < place.ndim(); ++axis) place.start[axis] += stored.start[axis];
    names.push_back(chunk_name(0, place, chunk_));
  }
  return names;
}

Shape ZarrWriter::inner_chunk_of(const Shape& shard) const {
  Shape inner = shard;
  std::ranges::transform(inner, inner_chunk_, inner.begin(), std::ranges::min);
  return inner;
}

std::string ZarrWriter::encoded(const Array& elements) const {
  if (options_.compression == Compression::kNone) return std::string(bytes_of(elements));
  const Codec codec = options_.compression == Compression::kDeflate ? Codec::kGzip : Codec::kBlosc;
  return encode(codec, bytes_of(elements), size_of(layout_.dtype));
}

/// Its chunks, and then the offset and the length of each.
std::string ZarrWriter::encoded_shard(const Array& elements) const {
  const Shape inner = inner_chunk_of(elements.shape());
  std::vector<std::string> chunks(elements.count() / element_count(inner));
  scatter_chunks(Box::whole(elements.shape()), elements, inner,
                 [&](int64_t index, const Box&, const Array& chunk) { chunks[index] = encoded(chunk); });
  std::string shard, index;
  for (const std::string& chunk : chunks) {
    index.append(packed(std::ssize(shard))).append(packed(std::ssize(chunk)));
    shard += chunk;
  }
  return shard + index;
}

void ZarrWriter::write_chunks(int level, const Box& box, const Array& tile, const Shape& chunk) const {
  scatter_chunks(box, tile, chunk, [&](int64_t, const Box& place, const Array& elements) {
    const std::string name = chunk_name(level, place, chunk);
    if (is_sharded()) return put_(name, encoded_shard(elements));
    options_.compression == Compression::kNone ? put_(name, bytes_of(elements)) : put_(name, encoded(elements));
  });
}

void ZarrWriter::write(const Box& box, const Array& tile) const {
  write_chunks(0, stored_box(box), tile.transpose(order_), chunk_);
}

void ZarrWriter::finish() const {
  describe_array(0, shape_, chunk_);
  const int ndim = layout_.ndim();
  int levels = 1;
  Shape chunk = chunk_;
  for (Shape shape = shape_; !ome_axes_.empty() && std::max(shape[ndim - 2], shape[ndim - 1]) > kCoarsestSide;
       ++levels) {
    const Stored fine = open_zarr_array(folder_ + "/" + prefix(levels - 1));
    // Chunks keep their depth, so that each finer one is decoded about once.
    for (int axis = ndim - 2; axis < ndim; ++axis) {
      shape[axis] = ceil_div(shape[axis], 2);
      const int64_t needed = shape[axis] > inner_chunk_[axis] ? round_up(shape[axis], inner_chunk_[axis]) : shape[axis];
      chunk[axis] = std::clamp<int64_t>(needed, 1, chunk[axis]);
    }
    const TileGrid grid(shape, chunk);
    const int64_t chunk_bytes = element_count(chunk) * size_of(layout_.dtype);
    const int lanes = static_cast<int>(std::clamp<int64_t>((128 << 20) / (8 * chunk_bytes), 1, thread_count()));
    run_lanes(lanes, grid.count(), [&](int, int64_t index) {
      const Box box = grid[index];
      Box source = box;
      for (int axis = ndim - 2; axis < ndim; ++axis)
        source.set_range(axis, 2 * box.start[axis], 2 * box.end(axis), fine.layout.shape[axis]);
      const Array pixels = Array::empty(layout_.dtype, source.size), halved = Array::empty(layout_.dtype, box.size);
      fine.read(source, pixels);
      halve(pixels, halved, static_cast<uint32_t>(index * element_count(chunk) + (int64_t{levels} << 28)));
      write_chunks(levels, box, halved, chunk);
    });
    describe_array(levels, shape, chunk);
  }
  describe_image(levels);
}

std::string zarr_stranger(const std::string& folder) {
  const bool is_array =
      fs::exists(folder + "/.zarray") || member(zarr_metadata(folder, "zarr.json"), "node_type") == "array";
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!is_zarr(folder)) return name;
    const bool metadata = name == "zarr.json" || name == ".zarray" || name == ".zgroup" || name == ".zattrs" ||
                          name == ".zmetadata" || name == "METADATA.ome.xml";
    const bool chunk = is_array && name.find_first_not_of("0123456789.", name[0] == 'c' ? 1 : 0) == std::string::npos;
    if (metadata || chunk || is_desktop_litter(name)) continue;
    if (entry.is_symlink() || !is_zarr(entry.path())) return name;
    if (const std::string inner = zarr_stranger(entry.path()); !inner.empty()) return fmt::format("{}/{}", name, inner);
  }
  return "";
}

std::unique_ptr<Sink> create_zarr(const std::string& path, const Layout& layout, const WriteOptions& options) {
  return std::make_unique<ZarrSink>(path, layout, options);
}

}  // namespace voxelmill
