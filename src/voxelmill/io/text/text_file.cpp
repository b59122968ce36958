#include "voxelmill/io/text/text_file.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <memory>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill {
namespace {

using namespace std::string_view_literals;

/// The encoding that a byte order mark declares.
constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks{{{"\xef\xbb\xbf"sv, "UTF-8"},
                                                                          {"\xff\xfe\0\0"sv, "UTF-32LE"},
                                                                          {"\0\0\xfe\xff"sv, "UTF-32BE"},
                                                                          {"\xff\xfe"sv, "UTF-16LE"},
                                                                          {"\xfe\xff"sv, "UTF-16BE"}}};

std::string to_utf8(std::string_view bytes, const char* encoding, const std::string& name) {
  const std::unique_ptr<void, decltype(&iconv_close)> converter(iconv_open("UTF-8", encoding), iconv_close);
  std::string text(2 * bytes.size(), '\0');
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  size_t unread = bytes.size(), room = text.size();
  iconv(converter.get(), &from, &unread, &to, &room);
  if (unread != 0) fail(ErrorCode::kFormat, "{} is truncated or damaged: it is not whole {} text", name, encoding);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::string& name) {
  const auto* mark = std::ranges::find_if(kMarks, [&](const auto& entry) { return bytes.starts_with(entry.first); });
  std::string text =
      mark == kMarks.end() ? std::string(bytes) : to_utf8(bytes.substr(mark->first.size()), mark->second, name);
  if (text.find('\0') != std::string::npos)
    fail(ErrorCode::kFormat, "{} is not a text file; if it is meant to be one, save it as UTF-8", name);
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

std::string read_text(const std::string& path) {
  const InputFile file(path);
  if (file.size() > kLargestText) {
    fail(ErrorCode::kFormat, "{} is too large for a text file: the limit is {}", path, bytes_text(kLargestText));
  }
  return decode_text(file.head(kLargestText), path);
}

}  // namespace voxelmill
