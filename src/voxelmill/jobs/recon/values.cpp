#include "voxelmill/jobs/recon/values.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/pixel/statistics.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/levels.hpp"

namespace voxelmill {
namespace {

/// What the values are multiplied by to be in `unit`.
double scale_to(const std::string& unit, const Layout& volume, double pixel_size) {
  if (unit == "auto") return 1;
  if (unit == "1/voxel") return pixel_size;
  require(volume.voxel_size_um.contains('X'),
          "value_unit is {}, but the pixel size is not known; give bin_size and unit", unit);
  return pixel_size * micrometres_in(unit.substr(2)) / volume.voxel_size_um.at('X');
}

/// A volume that is computed whole for this is replaced by the result.
std::vector<double> found_range(StagePtr& volume, DType dtype, const VolumeValues::Source& source,
                                const Execution& execution) {
  constexpr int64_t kSlices = 5, kSmallBytes = 32 << 20;
  Execution inner = execution;
  inner.out = {};
  inner.on_progress = nullptr;
  const Layout layout = volume->layout();
  const bool is_whole =
      source.is_one_piece || layout.ndim() == 2 || layout.shape[0] <= kSlices + 1 || layout.bytes() <= kSmallBytes;
  StagePtr sample = volume;
  if (!is_whole) {
    Shape slices{source.densest_slice()};
    for (int64_t i = 0; i < kSlices; ++i) slices.push_back((2 * i + 1) * layout.shape[0] / (2 * kSlices));
    sample = select_along(volume, 0, {slices});
  }
  if (!source.is_one_piece) sample = stage_of(evaluate(sample, inner));
  if (is_whole) volume = sample;
  const Statistics found = statistics(sample, {}, inner);
  const double span = found.maximum - found.minimum, margin = is_whole ? 0 : dtype == DType::kU8 ? 0.1 : 0.5;
  if (!(span > 0)) return {found.minimum, found.minimum + 1};
  return {found.minimum - margin * span / 4, found.maximum + margin * span};
}

}  // namespace

void VolumeValues::describe(OptionList& list) {
  list.add("value_unit", value_unit, "Of the attenuation; for each unit of bin_size if auto")
      .one_of({"auto", "1/voxel", "1/um", "1/mm", "1/cm", "1/m"});
  list.add("dtype", dtype, "The type of the result").one_of({"float32", "uint16", "uint8"});
  list.add("value_range", value_range,
           "The attenuations of 0 and of an integer type's largest value; found if not given")
      .length({2});
}

Outcome VolumeValues::apply(const StagePtr& volume, const Source& source, const Execution& execution) const {
  const DType type = parse_dtype(dtype);
  require(value_range.empty() || is_integer(type), "value_range is set, but dtype is {}; make it uint16 or uint8",
          dtype);
  require(value_range.empty() || value_range[0] < value_range[1], "value_range is {}; it must rise",
          to_text(value_range));
  Metadata metadata = volume->layout();
  metadata.value_unit = value_unit == "auto" ? source.unit : value_unit;
  StagePtr result = tomo::scaled_values(volume, scale_to(value_unit, volume->layout(), source.pixel_size));
  Report report{.notes = {"values are attenuation in " + metadata.value_unit}};
  report.set("value_unit", metadata.value_unit);
  if (!is_integer(type)) return {relabel(result, metadata), [report] { return report; }};

  const std::vector<double>& range = metadata.value_range =
      value_range.empty() ? found_range(result, type, source, execution) : value_range;
  report.set("value_range", range);
  report.notes[0] +=
      fmt::format(", from {:.6g} at 0 to {:.6g} at {}", range[0], range[1], type == DType::kU8 ? 255 : 65535);
  const auto clipped = std::make_shared<std::atomic<int64_t>>(0);
  const auto conclude = [report, clipped, was_found = value_range.empty()] {
    Report whole = report;
    whole.set("clipped_voxels", clipped->load());
    if (was_found && *clipped > 0)
      warn(fmt::format("{} voxels lie outside of the range that was found; give a wider --value-range",
                       clipped->load()));
    return whole;
  };
  return {relabel(tomo::in_levels(result, type, range[0], range[1], clipped), metadata), conclude};
}

}  // namespace voxelmill
