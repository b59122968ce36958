#include <algorithm>
#include <filesystem>
#include <numeric>
#include <utility>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/zarr/halving.hpp"
#include "voxelmill/io/zarr/metadata_files.hpp"
#include "voxelmill/io/zarr/zarr.hpp"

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
  levels_.push_back({shape_, chunk_});
  const int ndim = layout_.ndim();
  for (Level level = levels_[0];
       !ome_axes_.empty() && std::max(level.shape[ndim - 2], level.shape[ndim - 1]) > kCoarsestSide;) {
    // Chunks keep their depth, so that a tile of whole frames holds whole chunks of every level.
    for (int axis = ndim - 2; axis < ndim; ++axis) {
      const int64_t length = level.shape[axis] = ceil_div(level.shape[axis], 2);
      const int64_t needed = length > inner_chunk_[axis] ? round_up(length, inner_chunk_[axis]) : length;
      level.chunk[axis] = std::clamp<int64_t>(needed, 1, level.chunk[axis]);
    }
    levels_.push_back(level);
  }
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
  if (options_.compression == Compression::kDeflate) return encode(Codec::kGzip, bytes_of(elements));
  return encode_blosc(blosc(), bytes_of(elements), size_of(layout_.dtype));
}

BloscSettings ZarrWriter::blosc() const {
  // The low bits of floats are noise, from which Zstandard gains nothing for its time. See docs/performance.md.
  if (options_.compression == Compression::kAuto && !is_integer(layout_.dtype)) return {"lz4", 5, true};
  return {"zstd", 1, false};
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

void ZarrWriter::write_chunks(int level, const Box& box, const Array& tile) const {
  const Shape& chunk = levels_[level].chunk;
  scatter_chunks(box, tile, chunk, [&](int64_t, const Box& place, const Array& elements) {
    const std::string name = chunk_name(level, place, chunk);
    if (is_sharded()) return put_(name, encoded_shard(elements));
    options_.compression == Compression::kNone ? put_(name, bytes_of(elements)) : put_(name, encoded(elements));
  });
}

Box ZarrWriter::finer_box(int level, Box box) const {
  for (int axis = box.ndim() - 2; axis < box.ndim(); ++axis)
    box.set_range(axis, 2 * box.start[axis], 2 * box.end(axis), levels_[level - 1].shape[axis]);
  return box;
}

Box ZarrWriter::chunks_made_by(int level, Box finer) const {
  const auto& [shape, chunk] = levels_[level];
  for (int axis = finer.ndim() - 2; axis < finer.ndim(); ++axis) {
    const bool reaches_end = finer.end(axis) == levels_[level - 1].shape[axis];
    finer.set_range(axis, round_up(ceil_div(finer.start[axis], 2), chunk[axis]),
                    reaches_end ? shape[axis] : finer.end(axis) / 2 / chunk[axis] * chunk[axis], shape[axis]);
  }
  return finer;
}

void ZarrWriter::write_from(int level, Box box, Array pixels) const {
  write_chunks(level, box, pixels);
  while (++level < std::ssize(levels_)) {
    const Box coarse = chunks_made_by(level, box);
    if (coarse.count() == 0) return;
    pixels = halved(pixels.view(finer_box(level, coarse).within(box)), coarse, levels_[level].shape, level);
    box = coarse;
    write_chunks(level, box, pixels);
  }
}

void ZarrWriter::write(const Box& box, const Array& tile) const {
  write_from(0, stored_box(box), tile.transpose(order_));
}

void ZarrWriter::complete_level(int level) const {
  const Level& own = levels_[level];
  const TileGrid grid(own.shape, own.chunk);
  Shape missing;
  for (int64_t index = 0; index < grid.count(); ++index) {
    if (!fs::exists(folder_ + "/" + chunk_name(level, grid[index], own.chunk))) missing.push_back(index);
  }
  if (missing.empty()) return;
  const Stored fine = open_zarr_array(folder_ + "/" + prefix(level - 1));
  const int64_t chunk_bytes = element_count(own.chunk) * size_of(layout_.dtype);
  const int lanes = static_cast<int>(std::clamp<int64_t>((128 << 20) / (8 * chunk_bytes), 1, thread_count()));
  run_lanes(lanes, std::ssize(missing), [&](int, int64_t index) {
    const Box box = grid[missing[index]], source = finer_box(level, box);
    const Array pixels = Array::empty(layout_.dtype, source.size);
    fine.read(source, pixels);
    write_from(level, box, halved(pixels, box, own.shape, level));
  });
}

void ZarrWriter::finish() const {
  const int count = static_cast<int>(levels_.size());
  for (int level = 0; level < count; ++level) {
    if (level > 0) complete_level(level);
    describe_array(level, levels_[level].shape, levels_[level].chunk);
  }
  describe_image(count);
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
