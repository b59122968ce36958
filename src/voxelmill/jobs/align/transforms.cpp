#include "voxelmill/jobs/align/transforms.hpp"

#include <algorithm>
#include <cctype>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/json.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/jobs/align/field_text.hpp"
#include "voxelmill/report/json.hpp"

namespace voxelmill {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 2;
constexpr const char* kFormatName = "voxelmill-transforms";

[[noreturn]] void refuse(const std::string& name, const std::string& reason) {
  fail(ErrorCode::kFormat, "{} is no usable transforms file: {}", name, reason);
}

void check_version(double version, const std::string& name) {
  if (version != 1 && version != kVersion)
    refuse(name, fmt::format("its version is {}, and this Voxelmill reads 1 and {}; upgrade it", version, kVersion));
}

bool is_usable(const DisplacementField& field, int dimensions) {
  const Shape& shape = field.nodes.shape();
  if (shape.size() != 4 || field.dimensions() != dimensions || (dimensions == 2 && shape[1] != 1)) return false;
  for (int axis = 0; axis < 3; ++axis) {
    if (!(std::abs(field.first[axis]) < 1e9 && field.spacing[axis] > 1e-3 && field.spacing[axis] < 1e9)) return false;
  }
  const float* values = field.nodes.data<float>();
  return std::all_of(values, values + dimensions * field.nodes[0].count(),
                     [](float value) { return std::abs(value) < 1e9F; });
}

Alignment checked(Alignment alignment, const std::string& name) {
  const auto is_size = [](const Shape& shape) {
    return shape.size() == 2 && std::min(shape[0], shape[1]) > 0 && std::max(shape[0], shape[1]) < 1 << 30;
  };
  if (alignment.frames.empty()) refuse(name, "it has no frames");
  if (!is_size(alignment.frame_shape) || !is_size(alignment.canvas_shape))
    refuse(name, "a shape is not two positive whole numbers");
  const bool has_planes = is_size({alignment.planes, alignment.canvas_planes});
  if (!has_planes && (alignment.planes != 0 || alignment.moves_planes()))
    refuse(name, "it moves planes, but does not say how many there are");
  const int dimensions = alignment.is_of_volumes() ? 3 : 2;
  for (int64_t i = 0; i < std::ssize(alignment.frames); ++i) {
    const auto [matrix, field] = alignment.transform(i);
    const std::optional<Matrix4>& whole = alignment.frames[i].volume_matrix;
    const bool fits = dimensions == 2 || (whole && whole->is_affine() && whole->at(3, 3) == 1);
    if (!fits || !matrix.is_finite() || !(std::abs(matrix.determinant()) > 0))
      refuse(name, fmt::format("frame {0} has no invertible {1}x{1} matrix", i, dimensions + 1));
    if (field && !is_usable(field, dimensions))
      refuse(name, fmt::format("the field of frame {} is no finite one of {} dimensions", i, dimensions));
  }
  return alignment;
}

double number_in(const Json& value) { return value.is_number() ? value.get<double>() : NAN; }
double number_at(const Json& list, size_t index, size_t length) {
  return list.is_array() && list.size() == length ? number_in(list[index]) : NAN;
}

Point3 point_in(const Json& list) { return {number_at(list, 0, 3), number_at(list, 1, 3), number_at(list, 2, 3)}; }
double number_or_zero(const Json& value) { return value.is_null() ? 0 : number_in(value); }
int64_t whole_or_zero(const Json& value) {
  return value.is_null() ? 0 : value.is_number_integer() ? value.get<int64_t>() : -1;
}

void read_matrix(const Json& rows, Registration& frame) {
  if (rows.is_array() && rows.size() == 4) {
    Matrix4& matrix = frame.volume_matrix.emplace();
    for (int i = 0; i < 16; ++i) matrix.values[i] = number_at(rows[i / 4], i % 4, 4);
    frame.matrix = matrix.in_plane();
    return;
  }
  for (int i = 0; i < 9; ++i)
    frame.matrix[i] = rows.is_array() && rows.size() == 3 ? number_at(rows[i / 3], i % 3, 3) : NAN;
}

DisplacementField read_field(const Json& entry, size_t index, const std::string& name) {
  if (member(entry, "field_shape").empty()) return {};
  const Array nodes = nodes_from_text(text_or(member(entry, "field")), shape_from(member(entry, "field_shape")));
  if (!nodes) refuse(name, fmt::format("the field of frame {} is missing, or not of its shape", index));
  return {nodes, point_in(member(entry, "field_first")), point_in(member(entry, "field_spacing"))};
}

Alignment from_json(std::string_view text, const std::string& name) {
  const Json root = parse_json(text);
  if (root.is_discarded()) refuse(name, "it is not whole JSON");
  if (text_or(member(root, "format")) != kFormatName)
    refuse(name, fmt::format("its \"format\" is not \"{}\"", kFormatName));
  check_version(number_in(member(root, "version")), name);
  Alignment alignment{.axis = text_or(member(root, "axis"), "I")[0],
                      .frame_shape = shape_from(member(root, "frame_shape")),
                      .canvas_shape = shape_from(member(root, "canvas_shape")),
                      .origin = {number_at(member(root, "origin"), 0, 2), number_at(member(root, "origin"), 1, 2)}};
  alignment.planes = whole_or_zero(member(root, "planes"));
  alignment.canvas_planes = whole_or_zero(member(root, "canvas_planes"));
  alignment.origin_z = number_or_zero(member(root, "origin_z"));
  for (const Json& entry : member(root, "frames")) {
    Registration& frame = alignment.frames.emplace_back();
    read_matrix(member(entry, "matrix"), frame);
    frame.shift_z = number_or_zero(member(entry, "shift_z"));
    frame.field = read_field(entry, alignment.frames.size() - 1, name);
    frame.ok = member(entry, "ok") == true;
    frame.reason = text_or(member(entry, "reason"));
    frame.method = text_or(member(entry, "method"), "none");
    frame.inliers = static_cast<int>(std::fmin(std::fmax(number_in(member(entry, "inliers")), 0), 1e9));
    frame.residual_px = number_in(member(entry, "residual_px"));
    frame.uncertainty_px = number_in(member(entry, "uncertainty_px"));
  }
  return checked(std::move(alignment), name);
}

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

Alignment from_csv(std::string_view text, const std::string& name) {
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

/// Quoted, on one line, and with an apostrophe first if a spreadsheet would take it for a formula.
std::string text_cell(const std::string& text) {
  std::string cell = text.find_first_of("=+-@'") == 0 ? "\"'" : "\"";
  for (const char letter : printable(text)) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + "\"";
}

std::string number_cell(double value) { return std::isfinite(value) ? fmt::format("{}", value) : ""; }

std::vector<std::vector<double>> rows_of(const Registration& frame) {
  const int side = frame.volume_matrix ? 4 : 3;
  const double* values = frame.volume_matrix ? frame.volume_matrix->values.data() : frame.matrix.values.data();
  std::vector<std::vector<double>> rows;
  for (int row = 0; row < side; ++row, values += side) rows.emplace_back(values, values + side);
  return rows;
}

std::vector<double> list_of(const Point3& p) { return {p.begin(), p.end()}; }

}  // namespace

bool has_fields(const Alignment& alignment) {
  return std::ranges::any_of(alignment.frames,
                             [](const Registration& frame) { return static_cast<bool>(frame.field); });
}

Report transforms_document(const Alignment& alignment, bool with_nodes) {
  Table frames{{"matrix", "ok", "reason", "method", "inliers", "residual_px", "uncertainty_px"}};
  if (alignment.planes > 0) frames.columns.emplace_back("shift_z");
  frames.columns.insert(frames.columns.end(), {"field_shape", "field_first", "field_spacing", "field"});
  for (const Registration& frame : alignment.frames) {
    std::vector<Fact>& row =
        frames.rows.emplace_back(std::vector<Fact>{rows_of(frame), frame.ok, frame.reason, frame.method,
                                                   int64_t{frame.inliers}, frame.residual_px, frame.uncertainty_px});
    if (alignment.planes > 0) row.emplace_back(frame.shift_z);
    if (!frame.field) continue;
    row.insert(row.end(), {frame.field.nodes.shape(), list_of(frame.field.first), list_of(frame.field.spacing)});
    if (with_nodes) row.emplace_back(nodes_text(frame.field.nodes));
  }
  Report document{.values = {{"format", kFormatName},
                             {"version", int64_t{kVersion}},
                             {"axis", std::string(1, alignment.axis)},
                             {"frame_shape", alignment.frame_shape},
                             {"canvas_shape", alignment.canvas_shape},
                             {"origin", std::vector{alignment.origin.x, alignment.origin.y}}},
                  .tables = {{"frames", std::move(frames)}}};
  if (alignment.planes == 0) return document;
  document.set("planes", alignment.planes);
  document.set("canvas_planes", alignment.canvas_planes);
  document.set("origin_z", alignment.origin_z);
  return document;
}

std::string to_json(const Alignment& alignment) { return to_json(transforms_document(alignment, true), true); }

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

Alignment parse_transforms(std::string_view text, const std::string& name) {
  return trim(text).starts_with('{') || trim(text).starts_with('[') ? from_json(text, name) : from_csv(text, name);
}

Alignment read_transforms(const std::string& path) { return parse_transforms(read_text(path), path); }

void check_transforms_name(const std::string& path, Model model) {
  require(model != Model::kElastic || lower_case(path).ends_with(".json"),
          "transforms is {}; the fields of the elastic model need a name that ends in .json", path);
  require(lower_case(path).ends_with(".csv") || lower_case(path).ends_with(".json"),
          "transforms is {}; its name must end in .json or .csv", path);
}

std::string transforms_text(const std::string& path, const Alignment& alignment) {
  check_transforms_name(path);
  return lower_case(path).ends_with(".csv") ? to_csv(alignment) : to_json(alignment);
}

void write_transforms(const std::string& path, const Alignment& alignment, bool overwrite) {
  const std::string text = transforms_text(path, alignment);
  PendingFile file(path, overwrite);
  file.write(0, text);
  file.commit();
}

}  // namespace voxelmill
