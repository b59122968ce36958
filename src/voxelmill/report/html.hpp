#pragma once

#include "voxelmill/core/report.hpp"

namespace voxelmill {

/// One page with no script and no outside resource: the warnings, the summary, then figures, charts and listings. All
/// texts are shown as text.
std::string to_html(const std::string& title, const Report& report);

}  // namespace voxelmill
