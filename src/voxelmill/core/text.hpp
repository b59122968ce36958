#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxelmill {

/// Such as "1.5 GiB".
std::string bytes_text(int64_t bytes);
/// Reads "512M", "1.5GiB" or "1000". K, M, G and T are powers of 1024. Throws for anything else.
int64_t parse_bytes(std::string_view text);
/// The number that is the whole of `text`, whatever the locale.
std::optional<double> parse_number(std::string_view text);

std::string_view trim(std::string_view text);
/// The non-empty pieces of `text` between any of the `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& words, std::string_view separator);
/// The name that `word` is the fewest edits away from, or "" if there are no names.
std::string nearest_name(std::string_view word, const std::vector<std::string>& names);
/// `text` with control characters shown as \xNN, so that it stays one line and cannot steer a terminal.
std::string printable(std::string_view text);
/// The value of an environment variable, or "".
std::string environment(const char* name);

}  // namespace voxelmill
