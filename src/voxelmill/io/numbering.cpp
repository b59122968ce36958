#include "voxelmill/io/numbering.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/name_numbers.hpp"

namespace voxelmill {
namespace {

/// The steps from the first value to each, if the values rise in whole steps and mostly by one. A time stamp does not.
std::optional<std::vector<int64_t>> counted_in_steps(const std::vector<double>& values) {
  std::vector<double> rises;
  for (size_t i = 1; i < values.size(); ++i) rises.push_back(values[i] - values[i - 1]);
  const double step = std::ranges::min(rises);
  if (!(step > 0) || values.back() - values.front() > 1e12 * step) return std::nullopt;
  std::vector<int64_t> counts{0};
  int64_t singles = 0;
  for (const double rise : rises) {
    const int64_t steps = std::llround(rise / step);
    if (std::abs(rise / step - static_cast<double>(steps)) > 1e-6) return std::nullopt;
    singles += steps == 1 ? 1 : 0;
    counts.push_back(counts.back() + steps);
  }
  return 2 * singles < std::ssize(rises) ? std::nullopt : std::optional(counts);
}

}  // namespace

std::vector<int64_t> numbers_with_gaps(const std::vector<std::string>& paths) {
  if (paths.size() < 2) return {};
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const std::string& path : paths) names.push_back(std::filesystem::path(path).filename());
  for (const NameField& field : fields_of_names(names)) {
    const std::optional<std::vector<int64_t>> counts = counted_in_steps(field.values);
    if (!counts) continue;
    const auto gap =
        std::ranges::adjacent_find(*counts, [](int64_t a, int64_t b) { return b > a + 1; }) - counts->begin();
    if (gap == std::ssize(*counts)) return {};
    warn(fmt::format("frames may be missing: {} follows {}", paths[gap + 1], names[gap]));
    return *counts;
  }
  return {};
}

}  // namespace voxelmill
