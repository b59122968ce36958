#pragma once

#include "voxelmill/align/stack/preview.hpp"

namespace voxelmill {

/// One HTML page with no script and no outside resource: drift, uncertainty, flagged frames, and the mean image before
/// and after. `title`, such as a file's name, is shown as text.
std::string alignment_report(const std::string& title, const Alignment& alignment, const Preview& preview);

}  // namespace voxelmill
