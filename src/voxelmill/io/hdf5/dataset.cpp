// Reads one dataset. The library only finds the bytes where it can; they are decoded outside its lock.
#include <algorithm>
#include <atomic>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/bytes/raw.hpp"
#include "voxelmill/io/hdf5/library.hpp"

namespace voxelmill::hdf5 {
namespace {

struct Dataset {
  Id id;
  Id memory_type;
  std::string what;
  DType dtype;
  bool big_endian = false;
  std::vector<Decoder> decoders;
};

std::optional<Decoder> decoder_for(H5Z_filter_t filter, const std::array<unsigned, 8>& settings, int element_bytes) {
  static const std::map<H5Z_filter_t, Codec> kPlain = {{H5Z_FILTER_DEFLATE, Codec::kZlib},
                                                       {H5Z_FILTER_SHUFFLE, Codec::kShuffle},
                                                       {H5Z_FILTER_FLETCHER32, Codec::kFletcher32},
                                                       {32000, Codec::kLzf},
                                                       {32001, Codec::kBlosc},
                                                       {32004, Codec::kBlockedLz4},
                                                       {32015, Codec::kZstd}};
  if (filter == H5Z_FILTER_SHUFFLE && settings[0] > 0) return Decoder{Codec::kShuffle, settings[0]};
  if (kPlain.contains(filter)) return Decoder{kPlain.at(filter), element_bytes};
  if (filter != 32008 || settings[4] == 1 || settings[4] > 3) return std::nullopt;
  // Bitshuffle's settings: two version numbers, the element's size, the block's, and the compression.
  const Codec codec = settings[4] == 0   ? Codec::kBitshuffle
                      : settings[4] == 2 ? Codec::kBitshuffleLz4
                                         : Codec::kBitshuffleZstd;
  return Decoder{codec, settings[2] > 0 ? settings[2] : element_bytes, settings[3]};
}

/// Whether we can undo every filter. Throws if the library cannot either.
bool add_decoders(const Id& creation, Dataset& dataset, bool may_decode) {
  std::string lacking;
  for (int index = 0; index < H5Pget_nfilters(creation); ++index) {
    std::array<unsigned, 8> settings{};
    size_t count = settings.size();
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, index, nullptr, &count, settings.data(), name.size(), name.data(), nullptr);
    const std::optional<Decoder> decoder = decoder_for(filter, settings, size_of(dataset.dtype));
    if (decoder) dataset.decoders.push_back(*decoder);
    may_decode = may_decode && decoder;
    if (!may_decode && H5Zfilter_avail(filter) <= 0) lacking = fmt::format("{} ({})", filter, name.data());
  }
  if (!lacking.empty()) {
    fail(ErrorCode::kFormat, "{} needs the HDF5 filter {}; point HDF5_PLUGIN_PATH at its plugin", dataset.what,
         lacking);
  }
  return may_decode && !dataset.decoders.empty();
}

void read_by_library(const Dataset& dataset, const Box& box, const Array& into) {
  const Lock lock;
  const Id stored(H5Dget_space(dataset.id)), loaded(H5Screate_simple(box.ndim(), sizes(box.size).data(), nullptr));
  if (box.ndim() > 0)
    H5Sselect_hyperslab(stored, H5S_SELECT_SET, sizes(box.start).data(), nullptr, sizes(box.size).data(), nullptr);
  // Where nothing was written and there is no fill value, the library leaves memory as it is.
  std::fill_n(into.data(), into.bytes(), std::byte{0});
  if (H5Dread(dataset.id, dataset.memory_type, loaded, stored, H5P_DEFAULT, into.data()) < 0) {
    fail(ErrorCode::kFormat, "{} is truncated or damaged: {}", dataset.what, last_error());
  }
}

/// A chunk's bytes and the filters that were applied to them, or no bytes if it was never written.
std::pair<Array, std::vector<Decoder>> fetch_chunk(const Dataset& dataset, const Box& chunk) {
  const Lock lock;
  const std::vector<hsize_t> start = sizes(chunk.start);
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(dataset.id, start.data(), &bytes) < 0 || bytes == 0) return {};
  if (bytes > 2 * static_cast<hsize_t>(chunk.count() * size_of(dataset.dtype)) + 65536) {
    fail(ErrorCode::kFormat, "{} is damaged: a chunk claims {} bytes", dataset.what, bytes);
  }
  const Array stored = Array::empty(DType::kU8, {static_cast<int64_t>(bytes)});
  uint32_t skipped = 0;
#if H5_VERSION_GE(2, 0, 0)
  size_t room = bytes;
  const herr_t status = H5Dread_chunk2(dataset.id, H5P_DEFAULT, start.data(), &skipped, stored.data(), &room);
#else
  const herr_t status = H5Dread_chunk(dataset.id, H5P_DEFAULT, start.data(), &skipped, stored.data());
#endif
  if (status < 0) fail(ErrorCode::kFormat, "{} is truncated or damaged: {}", dataset.what, last_error());
  std::vector<Decoder> applied;
  for (size_t index = 0; index < dataset.decoders.size(); ++index) {
    if ((skipped >> index & 1U) == 0) applied.push_back(dataset.decoders[index]);
  }
  return {stored, applied};
}

Array read_chunk(const Dataset& dataset, const Box& chunk) {
  const auto [stored, decoders] = fetch_chunk(dataset, chunk);
  if (stored) {
    return decode_chunk(decoders, stored, dataset.dtype, chunk.size, dataset.big_endian,
                        fmt::format("the chunk at {} of {}", to_text(chunk.start), dataset.what));
  }
  // The library gives the fill value, or says what is wrong.
  const Array element = Array::empty(dataset.dtype, {});
  read_by_library(dataset, {chunk.start, Shape(chunk.ndim(), 1)}, element);
  return repeated(element, chunk.size);
}

/// A scan that was cut short leaves a dataset of the planned size. `chunk` is empty for one that has no chunks.
Shape unwritten_frames(const Dataset& dataset, const Layout& layout, const Shape& chunk) {
  constexpr int64_t kMostFrames = 1 << 24;
  hsize_t written = H5Dget_storage_size(dataset.id) > 0 ? 1 : 0;
  if (!chunk.empty() && written > 0 && H5Dget_num_chunks(dataset.id, Id(H5Dget_space(dataset.id)), &written) < 0)
    return {};
  const TileGrid grid(layout.shape, chunk.empty() ? layout.shape : chunk);
  if (layout.bytes() == 0 || written >= static_cast<hsize_t>(grid.count())) return {};
  if (layout.ndim() == 0 || layout.shape[0] > kMostFrames) {
    warn(fmt::format("some chunks of {} were never written, and hold its fill value", dataset.what));
    return {};
  }
  if (written == 0) return index_range(0, layout.shape[0]);
  const auto is_written = [&](int64_t index) {
    hsize_t bytes = 0;
    return H5Dget_chunk_storage_size(dataset.id, sizes(grid[index].start).data(), &bytes) >= 0 && bytes > 0;
  };
  Shape frames;
  const int64_t across = grid.count() / ceil_div(layout.shape[0], chunk[0]);
  for (int64_t first = 0; first < grid.count(); first += across) {
    int64_t found = 0;
    while (found < across && is_written(first + found)) ++found;
    if (found < across)
      std::ranges::copy(index_range(grid[first].start[0], grid[first].size[0]), std::back_inserter(frames));
  }
  return frames;
}

void check_closed(const Id& id, const InputFile& file, bool salvage) {
  unsigned intent = 0;
  H5Fget_intent(Id(H5Iget_file_id(id)), &intent);
  if (!file.is_locked() && (intent & H5F_ACC_SWMR_READ) == 0) return;
  const std::string finding = file.path() + " is still being written, or its writer did not close it";
  if (!salvage)
    fail(ErrorCode::kFile, "{}; wait for that, or pass --salvage (salvage=True) to read it as it is", finding);
  warn(finding);
}

Stored dataset_in(const std::shared_ptr<const InputFile>& file, const Id& id, const std::string& what, bool salvage,
                  int depth) {
  const Id type(H5Dget_type(id)), creation(H5Dget_create_plist(id));
  const std::optional<DType> dtype = dtype_of(type);
  if (!dtype) fail(ErrorCode::kFormat, "{} does not hold plain numbers", what);
  Layout layout{*dtype, shape_of(Id(H5Dget_space(id)))};
  layout.axes = default_axes(layout.ndim());
  check_shape(what, layout.shape, layout.dtype);

  const bool enumerated = H5Tget_class(type) == H5T_ENUM;
  const auto dataset = std::make_shared<Dataset>(
      Dataset{id, enumerated ? Id(H5Tget_native_type(type, H5T_DIR_ASCEND)) : type_of(*dtype), what, *dtype});
  dataset->big_endian = H5Tget_order(type) == H5T_ORDER_BE;
  const Id expected(H5Tcopy(dataset->memory_type));
  if (dataset->big_endian && !enumerated) H5Tset_order(expected, H5T_ORDER_BE);
  const bool as_in_memory = H5Tequal(type, expected) > 0;
  Stored stored{layout, [dataset](const Box& box, const Array& into) { read_by_library(*dataset, box, into); }};

  const H5D_layout_t storage = H5Pget_layout(creation);
  if (storage == H5D_VIRTUAL) return open_virtual(id, stored, what, salvage, depth);
  if (storage == H5D_CONTIGUOUS && H5Pget_external_count(creation) == 0) {
    if (layout.bytes() > 0) stored.unwritten = unwritten_frames(*dataset, layout, {});
    const haddr_t offset = H5Dget_offset(id);
    if (!as_in_memory || offset == HADDR_UNDEF || H5Dget_storage_size(id) == 0) return stored;
    return raw_source(file, static_cast<int64_t>(offset), layout, dataset->big_endian, false);
  }
  if (storage != H5D_CHUNKED) return stored;
  std::vector<hsize_t> lengths(layout.ndim());
  H5Pget_chunk(creation, layout.ndim(), lengths.data());
  const Shape chunk(lengths.begin(), lengths.end());
  check_chunk(what, chunk, layout.dtype);
  stored.unwritten = unwritten_frames(*dataset, layout, chunk);
  unsigned raw_edges = 0;
  H5Pget_chunk_opts(creation, &raw_edges);
  stored.chunk = chunk;
  if (add_decoders(creation, *dataset, as_in_memory && raw_edges == 0)) {
    stored.read = [dataset, chunk](const Box& box, const Array& into) {
      gather_chunks(box, into, chunk, [&](const Box& place) { return read_chunk(*dataset, place); });
    };
  }
  return stored;
}

}  // namespace

Stored open_dataset(const Id& id, const std::string& what, bool salvage, int depth) {
  const Lock lock;
  const auto file = std::make_shared<const InputFile>(file_of(id));
  check_closed(id, *file, salvage);
  return watched(dataset_in(file, id, what, salvage, depth), file);
}

}  // namespace voxelmill::hdf5
