#include "voxelmill/jobs/align/transforms.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/json.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/jobs/align/field_text.hpp"
#include "voxelmill/jobs/align/transforms_file.hpp"
#include "voxelmill/report/json.hpp"

namespace voxelmill {

using namespace transforms_file;

namespace {

using Json = nlohmann::json;

constexpr const char* kFormatName = "voxelmill-transforms";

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
