// Which way an NXtomo entry's axes point, and how its detector is turned among them.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/conventions.hpp"

namespace voxelmill::scan_file {
namespace {

/// Some writers store numbers as text, such as "1.4" or "(0, 1, 0)".
std::vector<double> attribute_numbers(const Hdf5File& file, const std::string& object, const std::string& name) {
  std::vector<double> numbers = file.number_attribute(object, name);
  if (!numbers.empty()) return numbers;
  for (const std::string& word : split(file.text_attribute(object, name), "()[], "))
    numbers.push_back(parse_number(word).value_or(0));
  return numbers;
}

bool is_set(const Hdf5File& file, const std::string& flag) {
  const std::vector<double> values = file.shape(flag) ? file.numbers(flag) : std::vector<double>();
  return values.empty() ? lower_case(file.text(flag)) == "true" : values[0] != 0;
}

struct Turn {
  int axis;
  double degrees;  ///< From 0 to 180.
};

/// A member of an NXtransformations group, if it is a rotation about x, y or z.
std::optional<Turn> turn_of(const Hdf5File& file, const std::string& name) {
  if (!file.shape(name) || file.text_attribute(name, "transformation_type") != "rotation") return std::nullopt;
  const std::vector<double> vector = attribute_numbers(file, name, "vector"), angle = file.numbers(name);
  if (angle.empty() || vector.size() != 3 || std::ranges::count(vector, 0.0) != 2) return std::nullopt;
  const double degrees = lower_case(unit_of(file, name)).starts_with("rad") ? 180 / std::numbers::pi : 1;
  const auto axis = std::ranges::find_if(vector, [](double part) { return part != 0; }) - vector.begin();
  return Turn{static_cast<int>(axis), std::abs(std::remainder(angle[0] * degrees, 360))};
}

}  // namespace

std::optional<double> esrf_version(const Hdf5File& file, const std::string& entry) {
  const std::vector<double> version = attribute_numbers(file, entry, "version");
  return version.empty() ? std::nullopt : std::optional(version[0]);
}

LabAxes lab_axes(const Hdf5File& file, const std::string& entry) {
  const std::string named = file.text_attribute(entry, "NeXus_Coordinate_System");
  const bool is_esrf = named.empty() ? esrf_version(file, entry).value_or(2) < 2 : lower_case(named) == "esrf";
  return is_esrf ? LabAxes{.across = 1, .up = 2} : LabAxes{.across = 0, .up = 1};
}

std::string detector_flips(const Hdf5File& file, const std::string& detector, LabAxes axes) {
  bool x = false, y = false;
  for (const std::string& name : file.children(detector + "/transformations")) {
    const std::optional<Turn> turn = turn_of(file, name);
    if (!turn || turn->degrees < 45) continue;
    if (turn->degrees < 135) {
      warn(fmt::format("{} in {} turns the detector by {:.4g}°; its frames are taken as they are stored", name,
                       file.path(), turn->degrees));
      continue;
    }
    // Half a turn reverses the two axes that it is not about.
    if (turn->axis != axes.across) x = !x;
    if (turn->axis != axes.up) y = !y;
  }
  x = x || is_set(file, detector + "/x_flipped");
  y = y || is_set(file, detector + "/y_flipped");
  return std::string(x ? "X" : "") + (y ? "Y" : "");
}

}  // namespace voxelmill::scan_file
