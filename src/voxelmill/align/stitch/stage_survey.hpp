#pragma once
// Finds what is wrong with positions under which the tiles do not match.

#include <string>

#include "voxelmill/align/stitch/links.hpp"

namespace voxelmill::mosaic {

/// One reading of where the tiles lie.
struct Arrangement {
  Places places;
  /// How it differs from what was given, such as "X runs the other way"; empty if it does not.
  std::string change;
};

/// Compares whole tiles that are near each other at every offset. Then gives the arrangement, and the unit, directions
/// and order of its axes, that explain most of the matches. None if that is the first arrangement as it stands.
std::optional<Arrangement> survey_stage(const Tiles& tiles, const std::vector<Arrangement>& arrangements);

}  // namespace voxelmill::mosaic
