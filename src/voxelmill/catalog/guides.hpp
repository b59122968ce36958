#pragma once
// What a newcomer is shown first of each operation, in --help, the reference and napari.

#include <string>
#include <vector>

namespace voxelmill {

struct Guide {
  std::string example;  ///< What follows "voxelmill NAME".
  /// The few options that most people need, in order. Empty if all are such.
  std::vector<std::string> main_options;
};

/// An operation without a guide of its own takes any image, and needs no option.
Guide guide_of(std::string_view operation);

}  // namespace voxelmill
