#include "voxelmill/io/numbering.hpp"

#include <algorithm>
#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {
namespace {

std::string file_name_of(const std::string& path) { return std::filesystem::path(path).filename(); }

/// Each run of digits, as a number. One that is too long is -1.
std::vector<int64_t> numbers_in(const std::string& name) {
  constexpr const char* kNumerals = "0123456789";
  std::vector<int64_t> numbers;
  for (size_t at = name.find_first_of(kNumerals); at != std::string::npos;) {
    const size_t end = name.find_first_not_of(kNumerals, at);
    numbers.push_back(parse_count(name.substr(at, end - at)).value_or(-1));
    at = name.find_first_of(kNumerals, end);
  }
  return numbers;
}

/// The first of the names' numbers that varies, for each name.
std::vector<int64_t> counter_of(const std::vector<std::string>& paths) {
  const std::vector<int64_t> first = numbers_in(file_name_of(paths.front()));
  const std::vector<int64_t> last = numbers_in(file_name_of(paths.back()));
  const auto field = std::ranges::mismatch(first, last).in1 - first.begin();
  std::vector<int64_t> counter;
  for (const std::string& path : paths) {
    const std::vector<int64_t> numbers = numbers_in(file_name_of(path));
    if (field >= std::ssize(numbers)) return {};
    counter.push_back(numbers[field]);
  }
  return counter;
}

}  // namespace

std::vector<int64_t> numbers_with_gaps(const std::vector<std::string>& paths) {
  std::vector<int64_t> counter = counter_of(paths), steps;
  for (size_t i = 1; i < counter.size(); ++i) steps.push_back(counter[i] - counter[i - 1]);
  if (steps.empty()) return {};
  const int64_t step = std::ranges::min(steps);
  // A time stamp rises too, but not in whole steps.
  const auto is_whole = [&](int64_t other) { return other % step == 0; };
  if (step <= 0 || !std::ranges::all_of(steps, is_whole) || 2 * std::ranges::count(steps, step) < std::ssize(steps))
    return {};
  const auto gap = std::ranges::find_if(steps, [&](int64_t other) { return other != step; }) - steps.begin();
  if (gap == std::ssize(steps)) return {};
  warn(fmt::format("frames may be missing: {} follows {}", paths[gap + 1], file_name_of(paths[gap])));
  return counter;
}

}  // namespace voxelmill
