// Transforms as a table, with a row for each frame.
#include <algorithm>
#include <cctype>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/jobs/align/transforms.hpp"
#include "voxelmill/jobs/align/transforms_file.hpp"

namespace voxelmill {

using namespace transforms_file;

namespace {

/// One line of a table, by the titles of its columns.
struct Row {
  bool has(const std::string& title) const { return std::ranges::count(titles, title) > 0; }
  std::string text(const std::string& title) const {
    const auto column = static_cast<size_t>(std::find(titles.begin(), titles.end(), title) - titles.begin());
    return column < std::min(titles.size(), cells.size()) ? cells[column] : "";
  }
  double number_or_nan(const std::string& title) const {
    std::string cell = text(title);
    std::replace(cell.begin(), cell.end(), ',', '.');
    return parse_number(cell).value_or(NAN);
  }
  double number(const std::string& title) const {
    const double value = number_or_nan(title);
    if (!(std::abs(value) < 1e15)) refuse(name, fmt::format("line {} has no number under '{}'", line, title));
    return value;
  }
  int64_t whole(const std::string& title) const {
    return number(title) == std::floor(number(title)) ? static_cast<int64_t>(number(title)) : -1;
  }

  const std::string& name;
  const std::vector<std::string>& titles;
  std::vector<std::string> cells;
  int line;
};

void add_row(Alignment& alignment, const Row& row) {
  check_version(row.number("version"), row.name);
  if (row.whole("frame") != std::ssize(alignment.frames)) {
    refuse(row.name,
           fmt::format("line {} should be frame {}; keep every row, in order", row.line, alignment.frames.size()));
  }
  Registration& frame = alignment.frames.emplace_back();
  if (row.has("m33")) {
    Matrix4& matrix = frame.volume_matrix.emplace();
    for (int i = 0; i < 16; ++i) matrix.values[i] = row.number(fmt::format("m{}{}", i / 4, i % 4));
    frame.matrix = matrix.in_plane();
  } else {
    for (int i = 0; i < 9; ++i) frame.matrix[i] = row.number(fmt::format("m{}{}", i / 3, i % 3));
  }
  frame.ok = row.number("ok") != 0;
  frame.reason = row.text("reason").substr(row.text("reason").starts_with('\'') ? 1 : 0);
  frame.method = row.text("method").substr(row.text("method").starts_with('\'') ? 1 : 0);
  frame.inliers = static_cast<int>(std::clamp<int64_t>(row.whole("inliers"), 0, INT32_MAX));
  frame.residual_px = row.number_or_nan("residual_px");
  frame.uncertainty_px = row.number_or_nan("uncertainty_px");
  alignment.axis = row.text("axis")[0];
  alignment.frame_shape = {row.whole("rows"), row.whole("columns")};
  alignment.canvas_shape = {row.whole("canvas_rows"), row.whole("canvas_columns")};
  alignment.origin = {row.number("origin_x"), row.number("origin_y")};
  if (!row.has("planes") && !row.has("shift_z")) return;
  frame.shift_z = row.number("shift_z");
  alignment.planes = row.whole("planes");
  alignment.canvas_planes = row.whole("canvas_planes");
  alignment.origin_z = row.number("origin_z");
}

/// Quoted, on one line, and with an apostrophe first if a spreadsheet would take it for a formula.
std::string text_cell(const std::string& text) {
  std::string cell = text.find_first_of("=+-@'") == 0 ? "\"'" : "\"";
  for (const char letter : printable(text)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + "\"";
}

std::string number_cell(double value) { return std::isfinite(value) ? fmt::format("{}", value) : ""; }

}  // namespace

Alignment transforms_file::from_csv(std::string_view text, const std::string& name) {
  Alignment alignment;
  std::vector<std::string> titles;
  char separator = ',';
  int number = 1;
  for (size_t start = 0; start < text.size(); ++number) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = trim(text.substr(start, end - start));
    start = end + 1;
    if (line.find_first_not_of(",;\t") == std::string_view::npos || line.starts_with('#') || line.starts_with("sep="))
      continue;
    if (titles.empty()) {
      separator = line[std::min(line.find_first_of(",;\t"), line.size() - 1)];
      titles = cells_of(line, {separator});
      for (std::string& title : titles)
        std::transform(title.begin(), title.end(), title.begin(), [](unsigned char c) { return std::tolower(c); });
    } else {
      add_row(alignment, {name, titles, cells_of(line, {separator}), number});
    }
  }
  return checked(std::move(alignment), name);
}

std::string to_csv(const Alignment& alignment) {
  require(!has_fields(alignment), "a .csv file cannot hold the fields of the elastic model; write a .json file");
  const int side = alignment.is_of_volumes() ? 4 : 3;
  std::string text = "frame";
  for (int i = 0; i < side * side; ++i) text += fmt::format(",m{}{}", i / side, i % side);
  text +=
      ",ok,method,inliers,residual_px,uncertainty_px,reason,axis,rows,columns,canvas_rows,canvas_columns,origin_x,"
      "origin_y,version";
  text += alignment.planes > 0 ? ",shift_z,planes,canvas_planes,origin_z\n" : "\n";
  for (size_t i = 0; i < alignment.frames.size(); ++i) {
    const Registration& frame = alignment.frames[i];
    text += std::to_string(i);
    for (const std::vector<double>& row : rows_of(frame)) {
      for (const double value : row) text += "," + number_cell(value);
    }
    text += fmt::format(",{:d},{},{},{},{},{},{},{},{},{},{},{},{},{}", frame.ok, text_cell(frame.method),
                        frame.inliers, number_cell(frame.residual_px), number_cell(frame.uncertainty_px),
                        text_cell(frame.reason), text_cell({alignment.axis}), alignment.frame_shape[0],
                        alignment.frame_shape[1], alignment.canvas_shape[0], alignment.canvas_shape[1],
                        alignment.origin.x, alignment.origin.y, kVersion);
    if (alignment.planes > 0)
      text += fmt::format(",{},{},{},{}", frame.shift_z, alignment.planes, alignment.canvas_planes, alignment.origin_z);
    text += "\n";
  }
  return text;
}

}  // namespace voxelmill
