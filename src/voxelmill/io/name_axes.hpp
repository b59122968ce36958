#pragma once
// The axes that the numbers in a folder's names stand for.

#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// In a pattern and among the letters: parts of one recording, which are joined along their own first axis.
inline constexpr char kJoined = '+';
/// Among the letters: a number of which the names do not tell what it counts.
inline constexpr char kUnlabelled = '?';

struct NameAxes {
  /// In C order.
  std::vector<std::string> paths;
  std::string letters;
  Shape lengths;
};

/// Whether a path's last part has a place such as {T} or {+}.
bool has_axis_places(const std::string& pattern);
/// With * for each such place.
std::string glob_of_pattern(std::string pattern);

/// Each number that varies, and does not merely follow the others, is an axis: of the letter that `pattern` gives its
/// place, or else that its label says. Throws if files of the grid are missing, or several numbers have no label.
/// `paths` are in natural order, and `own_axis` is the files' first axis.
NameAxes axes_in_names(std::vector<std::string> paths, const std::string& pattern, char own_axis);

/// Splits the first axis of the joined files. `frames` is each file's length along it; `own_axis` is 0 if the files are
/// single frames.
Stored with_name_axes(Stored joined, const NameAxes& axes, const Shape& frames, char own_axis);

}  // namespace voxelmill
