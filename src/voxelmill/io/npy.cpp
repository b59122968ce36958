// NumPy's .npy format, versions 1 to 3: a Python dictionary as text, then the elements.
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/raw.hpp"
#include "voxelmill/stream/axes.hpp"

namespace voxelmill {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kLongestHeader = 1 << 20;

/// Such as "u2".
std::string type_code(DType type) { return fmt::format("{}{}", name_of(type).front(), size_of(type)); }

/// The text of one value of the dictionary, without its quotes or brackets.
std::string_view field(std::string_view header, std::string_view key, const std::string& path) {
  const size_t name = header.find(key), colon = header.find(':', name);
  const std::string_view rest = colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
  const bool wrapped = rest.starts_with('(') || rest.starts_with('\'') || rest.starts_with('"');
  const size_t end = wrapped ? rest.find(rest[0] == '(' ? ')' : rest[0], 1) : rest.find_first_of(",}");
  if (end == std::string_view::npos) fail(ErrorCode::kFormat, "{} is damaged: its header has no {}", path, key);
  return trim(wrapped ? rest.substr(1, end - 1) : rest.substr(0, end));
}

DType parse_type(std::string_view description, const std::string& path) {
  const std::string_view code = description.substr(std::min<size_t>(1, description.size()));
  if (code == "b1") return DType::kU8;
  for (int i = 0; i <= static_cast<int>(DType::kC128); ++i) {
    if (code == type_code(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  fail(ErrorCode::kFormat, "{} holds type {}, which is not a plain number; save a numeric array", path, description);
}

StagePtr open_npy(const std::shared_ptr<InputFile>& file, const ReadOptions&) {
  const int length_bytes = file->text(6, 1)[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  file->read(8, &length, length_bytes);
  if (length > kLongestHeader)
    fail(ErrorCode::kFormat, "{} is damaged: its header claims {} bytes", file->path(), length);
  const std::string header = file->text(8 + length_bytes, length);
  const std::string_view description = field(header, "descr", file->path());

  Layout layout{.dtype = parse_type(description, file->path())};
  for (const std::string& word : split(field(header, "shape", file->path()), ", L")) {
    const double number = parse_number(word).value_or(-1);
    if (!(number >= 0 && number < 1e15 && number == std::floor(number)) || layout.ndim() == 32) {
      fail(ErrorCode::kFormat, "{} is damaged: its shape holds '{}'", file->path(), word);
    }
    layout.shape.push_back(static_cast<int64_t>(number));
  }
  layout.axes = default_axes(layout.ndim());
  std::vector<int> order(layout.ndim());
  const bool fortran = field(header, "fortran_order", file->path()) == "True";
  for (int axis = 0; axis < layout.ndim(); ++axis) order[axis] = fortran ? layout.ndim() - 1 - axis : axis;
  if (fortran) {
    std::reverse(layout.shape.begin(), layout.shape.end());
    std::reverse(layout.axes.begin(), layout.axes.end());
  }
  return transpose(raw_source(file, 8 + length_bytes + length, layout, description[0] == '>'), order);
}

std::unique_ptr<Sink> create_npy(const std::string& path, const Layout& layout, const WriteOptions& options) {
  std::string shape;
  for (const int64_t length : layout.shape) shape += fmt::format("{}, ", length);
  std::string text =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type_code(layout.dtype), shape);
  text.resize(round_up(std::ssize(text) + 11, 64) - 11, ' ');
  text += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 255), static_cast<char>(text.size() >> 8)};
  return raw_sink(path, options.overwrite, layout, std::string(kMagic) + version_and_length + text);
}

}  // namespace

Format npy_format() {
  return {"NPY", {".npy"}, [](std::string_view head) { return head.starts_with(kMagic); }, open_npy, create_npy};
}

}  // namespace voxelmill
