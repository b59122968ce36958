#pragma once

#include <optional>

#include "voxelmill/io/io.hpp"

namespace voxelmill {

/// A raw scan, with whatever its file says about it.
struct RawScan {
  StagePtr projections;  ///< With the detector's pixel size, if the file has it.
  Image flat, dark;
  std::vector<double> flat_at;  ///< As in AttenuationOptions.
  std::vector<double> angles;
  std::string angle_unit;  ///< As the file spells it, or "".
  std::optional<double> energy_kev, distance_mm;
};

/// Opens Data Exchange, NXtomo, or any other stack as its projections alone. `reading.dataset` chooses among entries.
RawScan open_scan(const std::string& path, const ReadOptions& reading);

}  // namespace voxelmill
