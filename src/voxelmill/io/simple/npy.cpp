// NumPy's .npy format, versions 1 to 3: a Python dictionary as text, then the elements.
#include "voxelmill/io/simple/npy.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/bytes/raw.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// The text of one value of the dictionary, without its quotes or brackets.
std::string_view field(std::string_view header, std::string_view key, const std::string& path) {
  const size_t name = header.find(key), colon = header.find(':', name);
  const std::string_view rest = colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
  const bool wrapped = rest.starts_with('(') || rest.starts_with('\'') || rest.starts_with('"');
  const size_t end = wrapped ? rest.find(rest[0] == '(' ? ')' : rest[0], 1) : rest.find_first_of(",}");
  if (end == std::string_view::npos) fail(ErrorCode::kFormat, "{} is damaged: its header has no {}", path, key);
  return trim(wrapped ? rest.substr(1, end - 1) : rest.substr(0, end));
}

std::unique_ptr<Sink> create_npy(const std::string& path, const Layout& layout, const WriteOptions& options) {
  std::string shape;
  for (const int64_t length : layout.shape) shape += fmt::format("{}, ", length);
  // NumPy allows no other keys, but it does allow a comment, in a header of up to 10,000 bytes.
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}} # {}",
                                 numpy_description(layout.dtype), shape, provenance(options).substr(0, 8000));
  text.resize(round_up(std::ssize(text) + 11, 64) - 11, ' ');
  text += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 255), static_cast<char>(text.size() >> 8)};
  return raw_sink(path, options.overwrite, layout, std::string(kMagic) + version_and_length + text);
}

}  // namespace

std::string numpy_description(DType type) {
  return fmt::format("{}{}{}", size_of(type) == 1 ? '|' : '<', name_of(type).front(), size_of(type));
}

std::optional<DType> numpy_type(std::string_view description) {
  if (description.find_first_of("<>|=") != 0) return std::nullopt;
  const std::string_view code = description.substr(1);
  if (code == "b1") return DType::kU8;
  for (int i = 0; i <= static_cast<int>(DType::kC128); ++i) {
    if (code == numpy_description(static_cast<DType>(i)).substr(1)) return static_cast<DType>(i);
  }
  return std::nullopt;
}

NpyHeader read_npy_header(const Input& file) {
  const std::string start = file.text(0, 8);
  const int length_bytes = start[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  file.read(8, &length, length_bytes);
  if (!start.starts_with(kMagic) || start[6] < 1 || start[6] > 3 || length > kLargestText) {
    fail(ErrorCode::kFormat, "{} is damaged: it has no NPY header of versions 1 to 3", file.path());
  }
  const std::string text = file.text(8 + length_bytes, length);
  const std::string_view fortran = field(text, "fortran_order", file.path());
  NpyHeader header{{}, std::string(field(text, "descr", file.path())), fortran == "True", 8 + length_bytes + length};
  if (fortran != "True" && fortran != "False")
    fail(ErrorCode::kFormat, "{} is damaged: it gives no order", file.path());
  for (const std::string& word : split(field(text, "shape", file.path()), ", L")) {
    header.shape.push_back(parse_count(word).value_or(-1));
  }
  check_shape(file.path(), header.shape, DType::kU8);
  return header;
}

Stored open_npy(const InputPtr& file, bool salvage) {
  const NpyHeader header = read_npy_header(*file);
  const std::optional<DType> type = numpy_type(header.type);
  if (!type) {
    fail(ErrorCode::kFormat, "{} holds type {}, which is not a plain number; save a numeric array", file->path(),
         header.type);
  }
  Layout layout{*type, header.shape, default_axes(static_cast<int>(header.shape.size()))};
  std::vector<int> order(layout.ndim());
  for (int axis = 0; axis < layout.ndim(); ++axis) order[axis] = header.fortran ? layout.ndim() - 1 - axis : axis;
  if (header.fortran) {
    std::reverse(layout.shape.begin(), layout.shape.end());
    std::reverse(layout.axes.begin(), layout.axes.end());
    // In this order the end of the file holds a part of every frame, so nothing can be salvaged.
    check_shape(file->path(), layout.shape, layout.dtype);
    file->expect(header.bytes, layout.bytes());
  }
  Stored stored = raw_source(file, header.bytes, layout, header.type[0] == '>', salvage);
  if (file->size() - header.bytes > layout.bytes())
    warn(file->path() + " holds more after its first array, which is not read");
  return permuted(std::move(stored), order);
}

Format npy_format() {
  return {"NPY",
          {".npy"},
          [](std::string_view head, const Input&) { return head.starts_with(kMagic); },
          [](const InputPtr& file, const ReadOptions& options) { return open_npy(file, options.salvage); },
          create_npy};
}

}  // namespace voxelmill
