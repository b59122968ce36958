#pragma once
// Text files as people save them.

#include <string>
#include <string_view>
#include <vector>

namespace voxelmill {

/// A file with plain line feeds: as UTF-8 if it starts with a byte order mark, and otherwise its bytes as they are.
std::string read_text(const std::string& path);
/// The same for bytes in memory. `name` appears in errors.
std::string decode_text(std::string_view bytes, const std::string& name);

/// The cells of one line of a table, without their quotes and the blanks around them.
std::vector<std::string> cells_of(std::string_view line, const std::string& separators);

/// Finite numbers in rows of equal length.
struct NumberTable {
  std::vector<std::string> titles;  ///< One for each column, or none.
  std::vector<std::vector<double>> rows;
  std::vector<int> lines;  ///< Where each row stands, counted from 1.
};

/// Numbers apart by commas, semicolons, tabs or spaces, with decimal points or commas. Lines of words may come first;
/// comments start with #, % or //; a titled column of remarks is left out. Anything else is an error that names its
/// line.
NumberTable parse_table(std::string_view text, const std::string& name);
NumberTable read_table(const std::string& path);

}  // namespace voxelmill
