#include "voxelmill/io/scan/conventions.hpp"

#include <cmath>

#include "voxelmill/io/header_fields.hpp"

namespace voxelmill::scan_file {

std::string first_present(const Hdf5File& file, const std::string& group, const Names& names) {
  for (const std::string& name : names) {
    if (file.shape(group + "/" + name)) return group + "/" + name;
  }
  return "";
}

std::string unit_of(const Hdf5File& file, const std::string& name, const std::string& usual) {
  for (const char* attribute : {"units", "unit"}) {
    if (std::string unit = file.text_attribute(name, attribute); !unit.empty()) return unit;
  }
  return usual;
}

std::optional<double> quantity(const Hdf5File& file, const std::string& name, double (*factor_of)(std::string_view),
                               const std::string& usual_unit) {
  if (name.empty()) return std::nullopt;
  const std::vector<double> values = file.numbers(name);
  const double value = values.empty() ? 0 : std::abs(values[0]) * factor_of(unit_of(file, name, usual_unit));
  return value > 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

double millimetres_in(std::string_view unit) { return micrometres_in(unit) / 1000; }

double kev_in(std::string_view unit) {
  const std::string name = lower_case(unit);
  if (name == "kev" || name == "kiloelectron_volt") return 1;
  return name == "ev" || name == "electron_volt" ? 1e-3 : 0;
}

void read_angles_of(const Hdf5File& file, const std::string& name, Scan& scan) {
  if (name.empty()) return;
  scan.angles = file.numbers(name);
  scan.angle_unit = unit_of(file, name);
}

void set_pixel_size(Layout& frames, std::optional<double> x_um, std::optional<double> y_um) {
  if (!x_um || frames.ndim() != 3) return;
  if (frames.view_axis() == 0) frames.axes = "IYX";
  frames.voxel_size_um = {{'X', *x_um}, {'Y', y_um.value_or(*x_um)}};
}

}  // namespace voxelmill::scan_file
