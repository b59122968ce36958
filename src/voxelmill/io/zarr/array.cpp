// One Zarr array of version 2 or 3, with or without shards.
#include <Imath/half.h>
#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>

#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/parts.hpp"
#include "voxelmill/io/simple/npy.hpp"
#include "voxelmill/io/zarr/metadata_files.hpp"
#include "voxelmill/io/zarr/zarr.hpp"

namespace voxelmill {
namespace {

using Json = nlohmann::json;

/// How a chunk becomes bytes.
struct Encoding {
  std::vector<int> order;  ///< Stored axis i is the array's axis order[i].
  bool big_endian = false;
  std::vector<Decoder> decoders;
};

struct ZarrArray {
  std::string folder;
  Layout layout;
  Shape file_shape;  ///< Of a chunk, or of a shard if there are shards.
  Shape chunk;
  Encoding encoding;
  bool sharded = false;
  Encoding index_encoding;
  bool index_first = false;
  std::string prefix;  ///< Of a chunk's key.
  std::string separator;
  Array fill;
  int64_t watched_from_ns = 0;
  bool is_dense = false;  ///< Whether we wrote it, and so wrote every chunk.
  bool salvage = false;
};

[[noreturn]] void unreadable(const std::string& folder, std::string_view what, const Json& value) {
  fail(ErrorCode::kFormat, "{} has a {} that cannot be read: {}", folder, what,
       value.dump(-1, ' ', true, Json::error_handler_t::replace).substr(0, 200));
}

Encoding plain_encoding(int ndim) {
  Encoding encoding{std::vector<int>(ndim)};
  std::iota(encoding.order.begin(), encoding.order.end(), 0);
  return encoding;
}

void add_decoder(Encoding& encoding, std::string name, const Json& settings, const std::string& folder) {
  static const std::map<std::string, Codec> kCodecs = {{"blosc", Codec::kBlosc},   {"gzip", Codec::kGzip},
                                                       {"zlib", Codec::kZlib},     {"zstd", Codec::kZstd},
                                                       {"lz4", Codec::kSizedLz4},  {"shuffle", Codec::kShuffle},
                                                       {"crc32c", Codec::kCrc32c}, {"fletcher32", Codec::kFletcher32}};
  if (name.starts_with("numcodecs.")) name.erase(0, 10);
  // Rounding is done on writing, and needs no undoing.
  if (name == "bitround") return;
  if (!kCodecs.contains(name) || member(settings, "location") == "start" ||
      encoding.decoders.size() == kDeepestNesting) {
    unreadable(folder, "codec", name);
  }
  const Json& width = member(settings, "elementsize");
  encoding.decoders.push_back({kCodecs.at(name), width.is_number_integer() ? width.get<int64_t>() : 4});
}

Encoding encoding_of(const Json& codecs, int ndim, const std::string& folder) {
  Encoding encoding = plain_encoding(ndim);
  if (!codecs.is_array()) unreadable(folder, "list of codecs", codecs);
  for (const Json& codec : codecs) {
    const std::string name = text_or(codec.is_string() ? codec : member(codec, "name"));
    const Json& settings = member(codec, "configuration");
    if (name == "bytes" || name == "endian") {
      encoding.big_endian = member(settings, "endian") == "big";
    } else if (name == "transpose") {
      const Shape order = shape_from(member(settings, "order"));
      const std::vector<int> before = encoding.order;
      if (!std::is_permutation(order.begin(), order.end(), before.begin(), before.end()))
        unreadable(folder, "codec", codec);
      for (int axis = 0; axis < ndim; ++axis) encoding.order[axis] = before[order[axis]];
    } else {
      add_decoder(encoding, name, settings, folder);
    }
  }
  return encoding;
}

std::string real_bytes(const Json& value, int size, const std::string& folder) {
  const std::string text = text_or(value);
  uint64_t bits = 0;
  if (text.starts_with("0x") && std::from_chars(&text[2], &text[text.size()], bits, 16).ptr == &text[text.size()]) {
    return packed(bits).substr(0, size);
  }
  if (!value.is_number() && text != "NaN" && text != "Infinity" && text != "-Infinity")
    unreadable(folder, "fill value", value);
  const double number = value.is_number() ? value.get<double>()
                        : text == "NaN"   ? NAN
                        : text[0] == '-'  ? -INFINITY
                                          : INFINITY;
  const auto single = static_cast<float>(number);
  return size == 8 ? packed(number) : size == 4 ? packed(single) : packed(Imath::half(single).bits());
}

Array fill_of(const Json& value, DType dtype, const std::string& folder) {
  Array fill = Array::zeros(dtype, {});
  const int size = size_of(dtype);
  std::string bytes;
  if (value.is_null()) return fill;
  if (is_complex(dtype) && value.is_array() && value.size() == 2) {
    bytes = real_bytes(value[0], size / 2, folder) + real_bytes(value[1], size / 2, folder);
  } else if (!is_integer(dtype)) {
    bytes = real_bytes(value, is_complex(dtype) ? size / 2 : size, folder);
  } else if (value.is_boolean()) {
    bytes = packed(value.get<bool>());
  } else if (value.is_number_integer() || (value.is_number() && std::abs(value.get<double>()) < 0x1p53)) {
    bytes = packed(value.get<int64_t>());
  } else {
    unreadable(folder, "fill value", value);
  }
  bytes.copy(fill.data<char>(), size);
  return fill;
}

void describe_version_2(const Json& json, ZarrArray& array) {
  const std::string type = text_or(member(json, "dtype"));
  const std::optional<DType> dtype = numpy_type(type);
  if (!dtype) unreadable(array.folder, "data type", member(json, "dtype"));
  array.layout.dtype = *dtype;
  array.file_shape = array.chunk = shape_from(member(json, "chunks"));
  array.separator = text_or(member(json, "dimension_separator"), ".");
  // Early OME-Zarr nests its chunks without saying so.
  std::error_code ignored;
  if (!json.contains("dimension_separator") && std::filesystem::is_directory(array.folder + "/0", ignored))
    array.separator = "/";
  array.encoding = plain_encoding(array.layout.ndim());
  array.encoding.big_endian = type[0] == '>';
  if (member(json, "order") == "F") std::reverse(array.encoding.order.begin(), array.encoding.order.end());
  for (const Json& filter : member(json, "filters"))
    add_decoder(array.encoding, text_or(member(filter, "id")), filter, array.folder);
  const Json& compressor = member(json, "compressor");
  if (!compressor.is_null()) add_decoder(array.encoding, text_or(member(compressor, "id")), compressor, array.folder);
}

void describe_version_3(const Json& json, ZarrArray& array) {
  const std::string type = text_or(member(json, "data_type"));
  try {
    array.layout.dtype = type == "bool" ? DType::kU8 : parse_dtype(type);
  } catch (const Error&) {
    unreadable(array.folder, "data type", member(json, "data_type"));
  }
  const Json &grid = member(json, "chunk_grid"), &keys = member(json, "chunk_key_encoding");
  if (member(grid, "name") != "regular") unreadable(array.folder, "chunk grid", grid);
  if (!member(json, "storage_transformers").empty())
    unreadable(array.folder, "transformer", json["storage_transformers"]);
  array.file_shape = array.chunk = shape_from(member(member(grid, "configuration"), "chunk_shape"));
  const std::string scheme = text_or(keys.is_string() ? keys : member(keys, "name"));
  if (scheme != "v2" && scheme != "default") unreadable(array.folder, "key encoding", keys);
  array.prefix = scheme == "v2" ? "" : "c";
  array.separator = text_or(member(member(keys, "configuration"), "separator"), scheme == "v2" ? "." : "/");
  const Json* codecs = &member(json, "codecs");
  array.sharded = codecs->is_array() && codecs->size() == 1 && member((*codecs)[0], "name") == "sharding_indexed";
  if (array.sharded) {
    const Json& settings = member((*codecs)[0], "configuration");
    array.chunk = shape_from(member(settings, "chunk_shape"));
    array.index_encoding = encoding_of(member(settings, "index_codecs"), 0, array.folder);
    array.index_first = member(settings, "index_location") == "start";
    codecs = &member(settings, "codecs");
  }
  array.encoding = encoding_of(*codecs, array.layout.ndim(), array.folder);
}

/// The file of a chunk or shard, which is absent if all of it is the fill value.
struct Piece {
  std::shared_ptr<const InputFile> file;
  Array index;  ///< Of a shard: an offset and a length for each chunk.
};

Array bytes_at(const Input& file, int64_t offset, int64_t bytes) {
  file.expect(offset, bytes);
  Array content = Array::empty(DType::kU8, {bytes});
  file.read(offset, content.data(), bytes);
  return content;
}

/// Chunks are too many to stamp on opening, so their times are held against the clock.
void check_older(const ZarrArray& array, const FileStamp& stamp) {
  if (std::min(stamp.modified_ns, stamp.changed_ns) > array.watched_from_ns) refuse_changed(stamp.path);
}

void check_absence(const ZarrArray& array, const std::filesystem::path& path) {
  FileStamp around = FileStamp::of(path.parent_path());
  while (around.size < 0 && around.path.size() > array.folder.size())
    around = FileStamp::of(std::filesystem::path(around.path).parent_path());
  check_older(array, around);
  if (!array.is_dense) return;
  if (!array.salvage) {
    fail(ErrorCode::kFormat,
         "{} is incomplete: its chunk {} is missing; copy it again, or pass --salvage (salvage=True) to read such "
         "chunks as 0",
         array.folder, path.string());
  }
  warn(fmt::format("the chunk {} is missing, and is read as 0", path.string()));
}

/// Whether ZarrWriter made this array. Its note alone could have been copied with the attributes.
bool is_our_own(const std::string& folder, const Json& json) {
  const Json& compressor = member(json, "compressor");
  const bool looks_so = member(json, "dimension_separator") == "/" &&
                        (compressor.is_null() || member(compressor, "clevel") == 1 || member(compressor, "level") == 1);
  const Json& codecs = member(json, "codecs");
  // Other writers put a checksum after a shard's index.
  const bool has_our_shards =
      codecs.is_array() && codecs.size() == 1 && member(member(codecs[0], "configuration"), "index_codecs").size() == 1;
  if (!looks_so && !has_our_shards) return false;
  if (zarr_attributes(folder).contains("voxelmill")) return true;
  const std::filesystem::path own = without_slash(folder);
  return parse_count(own.filename().string()) && zarr_attributes(own.parent_path()).contains("voxelmill");
}

Piece open_piece(const ZarrArray& array, int64_t number) {
  const Box box = TileGrid(array.layout.shape, array.file_shape)[number];
  std::string key = array.prefix;
  for (int axis = 0; axis < box.ndim(); ++axis) {
    key += (key.empty() ? "" : array.separator) + std::to_string(box.start[axis] / array.file_shape[axis]);
  }
  const std::filesystem::path path = std::filesystem::path(array.folder) / (key.empty() ? "0" : key);
  std::error_code ignored;
  if (std::filesystem::symlink_status(path, ignored).type() == std::filesystem::file_type::not_found) {
    check_absence(array, path);
    return {};
  }
  Piece piece{std::make_shared<InputFile>(path)};
  check_older(array, piece.file->stamp());
  if (!array.sharded) return piece;
  const Shape shape{element_count(array.file_shape) / element_count(array.chunk), 2};
  const int64_t bytes = 16 * shape[0] + 4 * std::ssize(array.index_encoding.decoders);
  piece.index = decode_chunk(array.index_encoding.decoders,
                             bytes_at(*piece.file, array.index_first ? 0 : piece.file->size() - bytes, bytes),
                             DType::kI64, shape, array.index_encoding.big_endian, path);
  return piece;
}

Array read_chunk(const ZarrArray& array, PartCache<Piece>& shards, const Box& box) {
  int64_t number = 0, within = 0;
  for (int axis = 0; axis < box.ndim(); ++axis) {
    const int64_t span = array.file_shape[axis];
    number = number * ceil_div(array.layout.shape[axis], span) + box.start[axis] / span;
    within = within * (span / box.size[axis]) + box.start[axis] % span / box.size[axis];
  }
  const Piece piece = array.sharded ? *shards[number] : open_piece(array, number);
  const int64_t* entry = piece.index ? piece.index.data<int64_t>() + 2 * within : nullptr;
  if (!piece.file || (entry != nullptr && entry[0] == -1 && entry[1] == -1)) return repeated(array.fill, box.size);
  const Array stored =
      entry != nullptr ? bytes_at(*piece.file, entry[0], entry[1]) : bytes_at(*piece.file, 0, piece.file->size());
  piece.file->check_unchanged();
  const Encoding& encoding = array.encoding;
  Shape shape = box.size;
  std::vector<int> back = encoding.order;
  for (int axis = 0; axis < box.ndim(); ++axis) {
    shape[axis] = box.size[encoding.order[axis]];
    back[encoding.order[axis]] = axis;
  }
  return decode_chunk(encoding.decoders, stored, array.layout.dtype, shape, encoding.big_endian, piece.file->path())
      .transpose(back);
}

}  // namespace

Stored open_zarr_array(const std::string& folder, bool salvage) {
  FileStamp description = FileStamp::of(folder + "/zarr.json");
  if (description.size < 0) description = FileStamp::of(folder + "/.zarray");
  Json json = zarr_metadata(folder, "zarr.json");
  const bool is_version_3 = !json.is_null();
  if (!is_version_3) json = zarr_metadata(folder, ".zarray");
  if (json.is_null()) fail(ErrorCode::kFile, "the Zarr array {} is missing", folder);
  if (member(json, "zarr_format") != (is_version_3 ? 3 : 2)) unreadable(folder, "version", member(json, "zarr_format"));
  const auto array =
      std::make_shared<ZarrArray>(ZarrArray{folder, Layout(DType::kU8, shape_from(member(json, "shape")))});
  Layout& layout = array->layout;
  check_shape(folder, layout.shape, DType::kU8);
  (is_version_3 ? describe_version_3 : describe_version_2)(json, *array);
  check_shape(folder, layout.shape, layout.dtype);
  check_shape(folder, array->file_shape, DType::kC128);
  check_chunk(folder, array->chunk, layout.dtype);
  bool fits = array->chunk.size() == layout.shape.size() && array->file_shape.size() == layout.shape.size();
  for (int axis = 0; fits && axis < layout.ndim(); ++axis) {
    fits = array->file_shape[axis] > 0 && array->file_shape[axis] % array->chunk[axis] == 0;
  }
  if (!fits) unreadable(folder, "chunk shape", array->chunk);
  if (array->separator != "." && array->separator != "/") unreadable(folder, "separator", array->separator);
  array->fill = fill_of(member(json, "fill_value"), layout.dtype, folder);
  layout.axes = default_axes(layout.ndim());
  array->watched_from_ns = watch_from_ns(folder);
  array->is_dense = is_our_own(folder, json);
  array->salvage = salvage;

  const auto shards =
      std::make_shared<PartCache<Piece>>([array](int64_t number) { return open_piece(*array, number); });
  const auto read = [array, shards](const Box& box, const Array& into) {
    gather_chunks(box, into, array->chunk, [&](const Box& chunk) { return read_chunk(*array, *shards, chunk); });
  };
  return checked_after_reads({.layout = layout, .read = read, .chunk = array->chunk, .stamps = {description}},
                             [description] { description.check(); });
}

}  // namespace voxelmill
