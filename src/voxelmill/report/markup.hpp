#pragma once
// The pieces of an HTML page.

#include "voxelmill/core/report.hpp"

namespace voxelmill {

/// Any bytes as text that is safe in an element and in a quoted attribute.
std::string escaped(const std::string& text);
/// A picture of a Figure as a PNG, in an address of the scheme "data".
std::string png_address(const Array& pixels);
/// An svg element, with a red band at each marked index.
std::string chart_svg(const Chart& chart);

}  // namespace voxelmill
