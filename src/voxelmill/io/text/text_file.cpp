#include "voxelmill/io/text/text_file.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill {
namespace {

using namespace std::string_view_literals;

void append_utf8(std::string& text, uint32_t code) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<uint32_t, 4> kLeads{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLeads[extra] | code >> (6 * extra));
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3fU));
}

bool is_utf8(std::string_view bytes) {
  int owed = 0;
  for (const unsigned char byte : bytes) {
    const int ones = std::countl_one(byte);
    if ((owed > 0) != (ones == 1) || ones > 4) return false;
    owed = ones > 1 ? ones - 1 : std::max(owed - 1, 0);
  }
  return owed == 0;
}

std::string from_units(std::string_view bytes, size_t width, bool big_endian, const std::string& name) {
  if (bytes.size() % width != 0) fail(ErrorCode::kFormat, "{} is truncated: it ends within a character", name);
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint32_t code = width == 1   ? load<uint8_t>(bytes, at)
                    : width == 2 ? load<uint16_t>(bytes, at, big_endian)
                                 : load<uint32_t>(bytes, at, big_endian);
    if (width == 2 && code >> 10 == 0x36 && at + 4 <= bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10 | (load<uint16_t>(bytes, at, big_endian) & 0x3ffU));
    }
    append_utf8(text, code > 0x10ffff || code >> 11 == 0x1b ? 0xfffd : code);
  }
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::string& name) {
  std::string text;
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) {
    text = from_units(bytes, 4, bytes[0] == 0, name);
  } else if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    text = from_units(bytes, 2, bytes[0] == '\xfe', name);
  } else if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    text = from_units(bytes, 2, bytes[0] == 0, name);
  } else {
    text = is_utf8(bytes) ? std::string(bytes) : from_units(bytes, 1, false, name);
  }
  if (text.find('\0') != std::string::npos) fail(ErrorCode::kFormat, "{} is not a text file", name);
  std::string plain;
  for (size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') plain += text[at] == '\r' ? '\n' : text[at];
  }
  return plain;
}

std::string read_text(const std::string& path) {
  const InputFile file(path);
  if (file.size() > kLargestText) {
    fail(ErrorCode::kFormat, "{} is too large for a text file: the limit is {}", path, bytes_text(kLargestText));
  }
  return decode_text(file.head(kLargestText), path);
}

}  // namespace voxelmill
