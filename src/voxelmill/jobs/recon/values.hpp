#pragma once

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

/// The unit and the type of a volume's values.
struct VolumeValues {
  std::string value_unit = "auto";
  std::string dtype = "float32";
  std::vector<double> value_range;

  void describe(OptionList& list);

  /// What is known of a volume of attenuation.
  struct Source {
    std::string unit;           ///< Such as "1/mm".
    double pixel_size = 1;      ///< In the length of that unit.
    bool is_one_piece = false;  ///< Whether it is computed once, and keeps itself.
    /// Gives a slice that is likely to hold the densest part.
    std::function<int64_t()> densest_slice;
  };
  /// A range that is not given is that of the volume if it is small or in one piece. Otherwise it is that of six
  /// slices, widened by a tenth for uint8 and by half for uint16. What is clipped is counted.
  Outcome apply(const StagePtr& volume, const Source& source, const Execution& execution) const;
};

}  // namespace voxelmill
