// The ESRF Data Format: for each frame, a header of "key = value ;" in braces, then the elements.
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/inflated.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/bytes/raw.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {
namespace {

using Fields = std::map<std::string, std::string>;

constexpr int64_t kLongestHeader = 1 << 22;

struct Block {
  int64_t offset;
  int64_t bytes;
  bool big_endian;
  bool gzipped;
};

/// Adds the fields of the header at `offset` and moves past it. False if the file ends first.
bool read_header(const Input& file, int64_t& offset, Fields& fields) {
  std::string text;
  size_t end = std::string::npos;
  for (int64_t bytes = 1024; end == std::string::npos; bytes *= 4) {
    if (offset + std::ssize(text) == file.size()) return false;
    text = file.text(offset, std::min(bytes, file.size() - offset));
    if (bytes > kLongestHeader || (!trim(text).empty() && !trim(text).starts_with('{'))) {
      fail(ErrorCode::kFormat, "{} is damaged: there is no whole header at offset {}", file.path(), offset);
    }
    end = std::min(text.find("}\n"), text.find("}\r\n"));
  }
  offset += static_cast<int64_t>(text.find('\n', end)) + 1;
  const size_t start = text.find('{') + 1;
  for (const std::string& entry : split(text.substr(start, end - start), ";\n")) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) continue;
    fields[lower_case(trim(entry.substr(0, equals)))] = lower_case(trim(entry.substr(equals + 1)));
  }
  return true;
}

DType edf_type(const std::string& name, const std::string& path) {
  static const std::vector<std::pair<DType, std::string_view>> kNames = {
      {DType::kU8, " unsignedbyte unsigned8 unsignedchar "},
      {DType::kI8, " signedbyte signed8 signedchar "},
      {DType::kU16, " unsignedshort unsigned16 unsignedshortinteger "},
      {DType::kI16, " signedshort signed16 signedshortinteger "},
      {DType::kU32, " unsignedinteger unsigned32 unsignedlong unsignedint "},
      {DType::kI32, " signedinteger signed32 signedlong signedint "},
      {DType::kU64, " unsigned64 "},
      {DType::kI64, " signed64 "},
      {DType::kF32, " floatvalue float floatieee32 float32 "},
      {DType::kF64, " doublevalue double floatieee64 doubleieee64 float64 "},
  };
  for (const auto& [type, names] : kNames) {
    if (names.find(" " + name + " ") != std::string::npos) return type;
  }
  fail(ErrorCode::kFormat, "{} has the data type '{}', which cannot be read", path, name);
}

Layout layout_of(Fields& fields, const std::string& path) {
  Layout layout{edf_type(fields["datatype"], path)};
  for (int axis = 1; axis <= kMostAxes + 1 && fields.contains(fmt::format("dim_{}", axis)); ++axis) {
    const int64_t length = parse_count(fields[fmt::format("dim_{}", axis)]).value_or(-1);
    if (axis <= 2 || length != 1) layout.shape.insert(layout.shape.begin(), length == 0 ? -1 : length);
  }
  check_shape(path, layout.shape, layout.dtype);
  // Some writers mean the 64-bit long of their machine.
  if (fields["datatype"].ends_with("long") && parse_count(fields["size"]) == 2 * layout.bytes()) {
    layout.dtype = layout.dtype == DType::kU32 ? DType::kU64 : DType::kI64;
  }
  layout.axes = default_axes(layout.ndim());
  for (const auto& [axis, key] : {std::pair{'X', "psize_1"}, {'Y', "psize_2"}}) {
    const std::vector<std::string> words = split(fields[key], " _");
    if (words.empty()) continue;
    set_voxel_size(layout, axis,
                   parse_number(words[0]).value_or(0) * micrometres_in(words.size() > 1 ? words[1] : "m"));
  }
  return layout;
}

Block block_of(Fields& fields, int64_t offset, const Layout& layout, const std::string& path) {
  const std::string& compression = fields["compression"];
  const bool gzipped = compression.starts_with("gzip");
  if (!(compression.empty() || compression.starts_with("no") || gzipped) || fields.contains("edf_binaryfilename")) {
    fail(ErrorCode::kFormat, "{} keeps its pixels in another file, or with a compression ('{}') that cannot be read",
         path, compression);
  }
  const int64_t bytes =
      parse_count(fields["edf_binarysize"]).value_or(parse_count(fields["size"]).value_or(layout.bytes()));
  if (!gzipped && bytes < layout.bytes()) {
    fail(ErrorCode::kFormat, "{} is damaged: it claims {} {} in {} bytes", path, to_text(layout.shape),
         name_of(layout.dtype), bytes);
  }
  if (gzipped) check_claim(path, layout.bytes(), bytes);
  return {offset, bytes, fields["byteorder"] == "highbytefirst", gzipped};
}

bool only_padding(const Input& file, int64_t offset) {
  return file.size() - offset < 4096 &&
         file.text(offset, file.size() - offset).find_first_not_of(std::string_view("\0 \r\n", 4)) == std::string::npos;
}

Stored open_edf(const InputPtr& file, const ReadOptions& options) {
  const std::string& path = file->path();
  std::vector<Block> blocks;
  Layout frame;
  Fields general;
  int64_t claimed = 0;
  for (int64_t offset = 0; !only_padding(*file, offset); offset += blocks.empty() ? 0 : blocks.back().bytes) {
    check_cancelled();
    Fields fields = general;
    claimed = std::max(claimed, std::ssize(blocks) + 1);
    if (!read_header(*file, offset, fields)) break;
    if (!fields.contains("dim_1")) {
      if (!general.empty() || !blocks.empty() || !fields.contains("edf_dataformatversion")) {
        fail(ErrorCode::kFormat, "{} is damaged: frame {} has no Dim_1", path, blocks.size() + 1);
      }
      // A general header holds defaults for the others.
      claimed = std::min(parse_count(fields["edf_datablocks"]).value_or(1), kLongestAxis);
      general = fields;
      general.erase("edf_binarysize");
      general.erase("size");
      continue;
    }
    const Layout layout = layout_of(fields, path);
    if (blocks.empty()) frame = layout;
    if (layout.shape != frame.shape || layout.dtype != frame.dtype) {
      fail(ErrorCode::kFormat, "frame {} of {} has another size or type than the first: {} {}, not {} {}",
           blocks.size() + 1, path, to_text(layout.shape), name_of(layout.dtype), to_text(frame.shape),
           name_of(frame.dtype));
    }
    const Block block = block_of(fields, offset, layout, path);
    if (!file->holds(offset, block.gzipped ? block.bytes : layout.bytes())) break;
    blocks.push_back(block);
    blocks.back().bytes = std::min(block.bytes, file->size() - offset);
  }
  if (blocks.empty())
    fail(ErrorCode::kFormat, "{} is truncated: it claims more than its {} bytes hold", path, file->size());
  Layout layout = frame;
  if (claimed > 1) {
    layout.shape.insert(layout.shape.begin(), claimed);
    layout.axes.insert(0, "I");
    check_shape(path, layout.shape, layout.dtype);
  }
  const auto read = [file, blocks, frame](int64_t index, const Box& box, const Array& into) {
    const Block& block = blocks[index];
    const InputPtr bytes = stretch_of(file, block.offset, block.bytes);
    read_raw(*(block.gzipped ? gunzipped(bytes, false) : bytes), 0, frame, block.big_endian, box, into);
  };
  return stack_of_frames(salvaged(layout, frame.ndim(), std::ssize(blocks), path, options.salvage), frame.ndim(), read,
                         blocks[0].gzipped ? frame.shape : Shape());
}

bool is_edf(std::string_view head, const Input&) {
  const std::string_view text = trim(head);
  const size_t equals = text.find('=');
  // JSON starts with a brace too, but quotes its keys.
  return text.starts_with('{') && equals < text.find('"') && text.find(';', equals) != std::string_view::npos &&
         text.find('\\') > equals;
}

}  // namespace

Format edf_format() { return {"EDF", {".edf"}, is_edf, open_edf, nullptr}; }

}  // namespace voxelmill
