#include "voxelmill/io/tiff/ome_metadata.hpp"

#include <cmath>
#include <map>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/metadata_json.hpp"

namespace voxelmill::ome {
namespace {

constexpr const char* kNoteNamespace = "voxelmill/metadata";

/// NaN if the attribute is absent or its unit is unknown.
double quantity(const pugi::xml_node& node, const std::string& name, double (*factor_of)(std::string_view),
                const char* default_unit) {
  const double factor = factor_of(node.attribute((name + "Unit").c_str()).as_string(default_unit));
  return factor > 0 ? factor * parse_number(node.attribute(name.c_str()).value()).value_or(NAN) : NAN;
}

void set_number(pugi::xml_node node, const std::string& name, double value) {
  node.append_attribute(name.c_str()) = fmt::format("{}", value).c_str();
}

void read_channels(const pugi::xml_node& pixels, Layout& layout) {
  std::vector<std::string> names, colors;
  for (const pugi::xml_node& channel : children(pixels, "Channel")) {
    const pugi::xml_attribute rgba = channel.attribute("Color");
    names.emplace_back(channel.attribute("Name").value());
    colors.push_back(rgba ? color_text(static_cast<uint32_t>(rgba.as_llong()) >> 8) : "");
  }
  if (!std::ranges::all_of(names, &std::string::empty)) layout.channel_names = names;
  if (!std::ranges::all_of(colors, &std::string::empty)) layout.channel_colors = colors;
}

/// The mean step between the times of the first plane of each time point, if they are about even.
std::optional<double> step_between(const std::vector<pugi::xml_node>& planes) {
  constexpr double kEvenness = 0.1;
  std::map<int64_t, double> times;
  for (const pugi::xml_node& plane : planes) {
    if (plane.attribute("TheZ").as_llong() == 0 && plane.attribute("TheC").as_llong() == 0)
      times[plane.attribute("TheT").as_llong()] = quantity(plane, "DeltaT", seconds_in, "s");
  }
  if (times.size() < 2 || times.begin()->first != 0) return std::nullopt;
  const double first = times.begin()->second;
  const double step = (times.rbegin()->second - first) / static_cast<double>(times.rbegin()->first);
  for (const auto& [index, time] : times) {
    if (!(std::abs(time - first - static_cast<double>(index) * step) <= kEvenness * step)) return std::nullopt;
  }
  return step;
}

}  // namespace

std::vector<pugi::xml_node> children(const pugi::xml_node& parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node& node : parent.children()) {
    const std::string_view full = node.name();
    if (full.substr(full.find(':') + 1) == name) found.push_back(node);
  }
  return found;
}

pugi::xml_node child(const pugi::xml_node& parent, std::string_view name) {
  const std::vector<pugi::xml_node> found = children(parent, name);
  return found.empty() ? pugi::xml_node() : found[0];
}

void read_metadata(const pugi::xml_node& pixels, const std::string& path, Layout& layout) {
  const pugi::xml_node image = pixels.parent(), annotations = child(image.parent(), "StructuredAnnotations");
  const std::string_view referred = child(image, "AnnotationRef").attribute("ID").value();
  for (const pugi::xml_node& note : children(annotations, "CommentAnnotation")) {
    if (std::string_view(note.attribute("Namespace").value()) == kNoteNamespace &&
        referred == note.attribute("ID").value())
      read_metadata_note(child(note, "Value").text().get(), path, layout);
  }
  const std::vector<pugi::xml_node> planes = children(pixels, "Plane");
  for (const char axis : std::string("ZYX")) {
    set_voxel_size(layout, axis, quantity(pixels, fmt::format("PhysicalSize{}", axis), micrometres_in, "um"));
    // Without a unit, a position is in the microscope's own.
    const double place =
        planes.empty() ? NAN : quantity(planes[0], fmt::format("Position{}", axis), micrometres_in, "");
    if (std::isfinite(place)) layout.origin_um[axis] = place;
  }
  if (const double step = quantity(pixels, "TimeIncrement", seconds_in, "s"); step > 0) layout.time_step_s = step;
  if (!layout.time_step_s) layout.time_step_s = step_between(planes);
  read_channels(pixels, layout);
}

void write_calibration(const Layout& layout, pugi::xml_node pixels) {
  for (const auto& [axis, size] : layout.voxel_size_um) {
    if (axis >= 'X') set_number(pixels, fmt::format("PhysicalSize{}", axis), size);
  }
  if (layout.time_step_s) set_number(pixels, "TimeIncrement", *layout.time_step_s);
}

void write_channel(const Layout& layout, int64_t index, pugi::xml_node channel) {
  if (index < std::ssize(layout.channel_names) && !layout.channel_names[index].empty())
    channel.append_attribute("Name") = printable(layout.channel_names[index]).c_str();
  if (const std::optional<uint32_t> rgb = color_of(layout, index))
    channel.append_attribute("Color") = static_cast<int32_t>(*rgb << 8 | 255);
}

void write_position_and_note(const Layout& layout, pugi::xml_node pixels) {
  if (!layout.origin_um.empty()) {
    pugi::xml_node plane = pixels.append_child("Plane");
    for (const char* index : {"TheZ", "TheT", "TheC"}) plane.append_attribute(index) = 0;
    for (const auto& [axis, place] : layout.origin_um) {
      set_number(plane, fmt::format("Position{}", axis), place);
      plane.append_attribute(fmt::format("Position{}Unit", axis).c_str()) = "µm";
    }
  }
  const std::string note = metadata_note(layout);
  if (note.empty()) return;
  pugi::xml_node image = pixels.parent();
  image.append_child("AnnotationRef").append_attribute("ID") = "Annotation:0";
  pugi::xml_node comment = image.parent().append_child("StructuredAnnotations").append_child("CommentAnnotation");
  comment.append_attribute("ID") = "Annotation:0";
  comment.append_attribute("Namespace") = kNoteNamespace;
  comment.append_child("Value").text() = note.c_str();
}

}  // namespace voxelmill::ome
