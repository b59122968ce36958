#include "voxelmill/io/text/angles.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

std::vector<std::string> words_of(const std::string& title) { return split(lower_case(title), " _-()[]/,:"); }

bool is_any(const std::string& word, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), word) != names.end();
}

size_t angle_column(const NumberTable& table, const std::string& path) {
  if (table.rows[0].size() == 1) {
    if (table.titles.empty() || !is_any(lower_case(table.titles[0]), {"index", "frame", "n", "no", "id", "view"}))
      return 0;
    fail(ErrorCode::kFormat, "{} has numbers only in its column '{}', and no angles", path, table.titles[0]);
  }
  std::vector<size_t> titled;
  for (size_t column = 0; column < table.titles.size(); ++column) {
    const std::vector<std::string> words = words_of(table.titles[column]);
    const auto names_angle = [](const std::string& word) {
      return is_any(word, {"angle", "angles", "theta", "tilt", "omega", "phi", "deg", "degrees"});
    };
    if (std::any_of(words.begin(), words.end(), names_angle)) titled.push_back(column);
  }
  if (titled.size() == 1) return titled[0];
  const auto counts_up = [&](size_t column) {
    const double first = table.rows[0][column];
    for (size_t row = 0; row < table.rows.size(); ++row) {
      if (table.rows[row][column] != first + static_cast<double>(row)) return false;
    }
    return first == 0 || first == 1;
  };
  if (table.rows[0].size() == 2 && counts_up(0)) return 1;
  fail(ErrorCode::kFormat, "{} has {} columns, and it is unclear which holds the angles; title that one 'angle'", path,
       table.rows[0].size());
}

std::vector<double> angles_in_npy(const std::string& path) {
  const StagePtr stage = open(path);
  const Shape& shape = stage->layout().shape;
  if (shape.empty() || *std::max_element(shape.begin(), shape.end()) != element_count(shape) ||
      is_complex(stage->layout().dtype)) {
    fail(ErrorCode::kFormat, "{} holds an array of {}; a list of angles is expected", path, to_text(shape));
  }
  const Array list = evaluate(cast(stage, DType::kF64), {.device = "cpu"}).data;
  std::vector<double> angles(list.data<double>(), list.data<double>() + list.count());
  if (angles.empty() || !std::all_of(angles.begin(), angles.end(), [](double angle) { return std::isfinite(angle); })) {
    fail(ErrorCode::kFormat, "{} is empty, or holds an angle that is not a finite number", path);
  }
  return angles;
}

}  // namespace

std::vector<double> read_angles(const std::string& path) {
  if (InputFile(path).head(6) == "\x93NUMPY") return angles_in_npy(path);
  return angles_in(read_table(path), path);
}

std::vector<double> angles_in(const NumberTable& table, const std::string& path) {
  if (table.rows.size() == 1 && table.rows[0].size() > 1) return table.rows[0];
  const size_t column = angle_column(table, path);
  const std::vector<std::string> title = words_of(table.titles.empty() ? "" : table.titles[column]);
  const bool radians = !title.empty() && title.size() <= 3 && is_any(title.back(), {"rad", "radian", "radians"}) &&
                       std::count(title.begin(), title.end(), "not") == 0;
  std::vector<double> angles;
  for (const std::vector<double>& row : table.rows) {
    angles.push_back(radians ? row[column] * 180 / std::numbers::pi : row[column]);
  }
  return angles;
}

}  // namespace voxelmill
