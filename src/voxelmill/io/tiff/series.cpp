#include "voxelmill/io/tiff/series.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/metadata_json.hpp"
#include "voxelmill/io/text/json.hpp"
#include "voxelmill/io/tiff/dialects.hpp"

namespace voxelmill {
namespace {

constexpr std::array<std::pair<char, const char*>, 3> kImageJAxes{
    {{'T', "frames"}, {'Z', "slices"}, {'C', "channels"}}};

Layout stacked(Layout frame, const Shape& shape, const std::string& axes) {
  frame.shape.insert(frame.shape.begin(), shape.begin(), shape.end());
  frame.axes.insert(0, axes);
  return frame;
}

std::string origin_key(char axis) { return lower_case({&axis, 1}) + "origin"; }

/// Whether the file ends with its only frame, so that a description of a stack was merely copied with it.
bool is_lone_frame(const TiffFile& file, const Layout& frame) {
  const TiffPage& page = file.pages[0];
  const bool has_more = page.raw > page.directory && file.input->size() - page.raw - frame.bytes() > 16;
  return file.pages.size() == 1 && !file.truncated && !has_more;
}

DescribedPages imagej_layout(const TiffFile& file, const std::string& text, const Layout& frame, int64_t pages) {
  std::map<std::string, std::string> fields;
  for (const std::string& line : split(text, "\r\n")) {
    const size_t equals = line.find('=');
    if (equals != std::string::npos) fields[line.substr(0, equals)] = line.substr(equals + 1);
  }
  Shape shape;
  std::string axes;
  // ImageJ cannot tell an axis of length 1 from none, so we note them.
  const std::string& kept = fields["single_axes"];
  // Fastest first. ImageJ itself always writes czt, and does not say so.
  const std::string order = lower_case(fields["order"]);
  auto slowest_first = kImageJAxes;
  std::stable_sort(slowest_first.begin(), slowest_first.end(), [&](const auto& first, const auto& second) {
    return order.find(lower_case({&first.first, 1})) > order.find(lower_case({&second.first, 1}));
  });
  for (const auto& [letter, key] : slowest_first) {
    const int64_t length = parse_count(fields[key]).value_or(1);
    if (length <= 1 && kept.find(letter) == std::string::npos) continue;
    shape.push_back(std::max<int64_t>(length, 1));
    axes += letter;
  }
  check_shape(file.input->path(), shape, frame.dtype);
  int64_t images = parse_count(fields["images"]).value_or(shape.empty() ? pages : element_count(shape));
  if (frame.has_color() && axes.ends_with('C') && shape.back() == frame.shape[2] &&
      pages * shape.back() == element_count(shape) && !file.truncated && file.pages[0].planar) {
    // Some programs count a page's samples as channels.
    shape.pop_back();
    axes.pop_back();
    images = pages;
  }
  if (images < pages) images = pages;
  const bool unknown = element_count(shape) != images || kept == "I" || fields["own_axes"].starts_with('I');
  Layout layout = images > 1 && is_lone_frame(file, frame) ? frame
                  : unknown                                ? stacked(frame, {images}, "I")
                                                           : stacked(frame, shape, axes);
  const auto unit = [&](const char* own) { return micrometres_in(fields[fields[own].empty() ? "unit" : own]); };
  for (const auto& [axis, density] : file.pixels_per_unit) {
    if (density > 0) set_voxel_size(layout, axis, unit(axis == 'Y' ? "yunit" : "unit") / density);
  }
  // ImageJ leaves out a spacing of 1. Programs that only pass for it, as version 1.11a, leave out one that is not
  // known.
  const double usual_spacing = fields["ImageJ"] == "1.11a" ? 0 : 1;
  set_voxel_size(layout, 'Z', unit("zunit") * std::abs(parse_number(fields["spacing"]).value_or(usual_spacing)));
  read_metadata_note(fields["voxelmill"], file.input->path(), layout);
  const double step =
      parse_number(fields["finterval"]).value_or(0) * seconds_in(fields["tunit"].empty() ? "sec" : fields["tunit"]);
  if (step > 0) layout.time_step_s = step;
  for (const auto& [axis, size] : layout.voxel_size_um) {
    // ImageJ gives the pixel at which the coordinates are zero.
    const double place = -size * parse_number(fields[origin_key(axis)]).value_or(NAN);
    const bool is_noted = layout.origin_um.contains(axis) && std::abs(layout.origin_um[axis] - place) < 1e-4 * size;
    if (std::isfinite(place) && !is_noted) layout.origin_um[axis] = place;
  }
  read_imagej_blocks(file.imagej_blocks, file.big_endian, layout);
  const bool is_line = fields["cf"] == "0" && parse_number(fields["c0"]) == -32768 && parse_number(fields["c1"]) == 1;
  return {layout, fields["own_axes"], is_line && frame.dtype == DType::kU16};
}

/// tifffile's description: JSON that gives the shape of the array that was saved.
std::optional<DescribedPages> shaped_layout(const TiffFile& file, const std::string& text, const Layout& frame,
                                            int64_t pages) {
  const nlohmann::json json = parse_json(text);
  Shape shape = shape_from(member(json, "shape")), tail = frame.shape;
  std::string axes = text_or(member(json, "axes"));
  if (axes.size() != shape.size()) axes.clear();
  const bool planar = file.pages[0].planar && frame.has_color();
  if (planar) std::rotate(tail.begin(), tail.end() - 1, tail.end());
  const auto ends_in_frame = [&] {
    return shape.size() >= tail.size() && std::equal(tail.rbegin(), tail.rend(), shape.rbegin());
  };
  if (!ends_in_frame() && !shape.empty() && shape.back() == 1) {
    // A single sample, which tifffile keeps in the shape.
    shape.pop_back();
    axes.resize(std::min(axes.size(), shape.size()));
  }
  if (!ends_in_frame()) return std::nullopt;
  shape.resize(shape.size() - tail.size());
  check_shape(file.input->path(), shape, frame.dtype);
  if (element_count(shape) < pages) return std::nullopt;
  Layout layout = stacked(frame, shape, std::string(shape.size(), 'I'));
  std::replace(axes.begin(), axes.end(), 'Q', 'I');
  if (!axes.empty()) set_axes(layout, frame.has_color() ? axes.substr(0, shape.size()) + frame.axes : axes);
  if (!axes.empty() && !planar && axes.back() == 'S') set_axes(layout, axes);
  for (const char axis : layout.axes) {
    const nlohmann::json& size = member(member(json, "voxel_size_um"), std::string(1, axis).c_str());
    if (size.is_number()) set_voxel_size(layout, axis, size.get<double>());
  }
  if (const nlohmann::json& note = member(json, "voxelmill"); !note.is_null())
    read_metadata_note(note.dump(), file.input->path(), layout);
  // tifffile stores three or four frames as the planes of a colour image.
  const char samples = axes.empty() ? 'I' : axes[shape.size()];
  if (!planar || samples == 'S' || layout.axis('Y') < 0) return DescribedPages{layout};
  layout.axes.back() = samples == 'I' || layout.axis(samples) < 0 ? samples : 'I';
  return DescribedPages{layout, layout.axes.substr(0, shape.size()) + layout.axes.back() + "YX"};
}

std::optional<std::string> imagej_description(const Layout& layout) {
  const bool rgb = layout.axes.ends_with("YXS") && layout.shape.back() == 3 && layout.dtype == DType::kU8;
  if (!rgb && !(layout.axes.ends_with("YX") && is_native(layout.dtype))) return std::nullopt;
  const std::string leading = layout.axes.substr(0, layout.axes.size() - (rgb ? 3 : 2));
  std::string ordered, counts, single;
  for (const auto& [letter, key] : kImageJAxes) {
    if (layout.axis(letter) < 0) continue;
    ordered += letter;
    counts += fmt::format("{}={}\n", key, layout.shape[layout.axis(letter)]);
  }
  if (!std::ranges::is_permutation(leading, ordered) && leading != "I") return std::nullopt;
  int64_t images = 1;
  for (size_t axis = 0; axis < leading.size(); ++axis) {
    images *= layout.shape[axis];
    if (layout.shape[axis] == 1) single += leading[axis];
  }
  std::string text = fmt::format("ImageJ=1.11a\nimages={}\n{}", images, counts);
  if (!counts.empty()) text += "hyperstack=true\n";
  if (leading != ordered && leading != "I") text += fmt::format("own_axes={}\n", layout.axes);
  if (layout.axis('C') >= 0) text += layout.channel_colors.empty() ? "mode=grayscale\n" : "mode=composite\n";
  if (layout.time_step_s) text += fmt::format("finterval={}\n", *layout.time_step_s);
  if (!layout.voxel_size_um.empty()) text += "unit=micron\n";
  for (const auto& [axis, size] : layout.voxel_size_um) {
    if (axis == 'Z') text += fmt::format("spacing={}\n", size);
    if (layout.origin_um.contains(axis))
      text += fmt::format("{}={}\n", origin_key(axis), -layout.origin_um.at(axis) / size);
    // The resolution tags hold ratios of 32-bit numbers.
    if (axis != 'Z' && ((axis != 'X' && axis != 'Y') || size < 1e-8 || size > 1e8)) return std::nullopt;
  }
  if (const std::string note = metadata_note(layout); !note.empty()) text += "voxelmill=" + note + "\n";
  return single.empty() ? text : fmt::format("{}single_axes={}\n", text, single);
}

}  // namespace

std::optional<DescribedPages> describe_pages(const TiffFile& file, const Layout& frame, int64_t pages) {
  if (const std::optional<Layout> lsm = lsm_layout(file, frame, pages)) {
    std::string axes = lsm->axes;
    if (frame.has_color()) std::rotate(axes.end() - 3, axes.end() - 1, axes.end());
    return DescribedPages{*lsm, axes};
  }
  for (const std::string& text : file.descriptions) {
    if (text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")) return imagej_layout(file, text, frame, pages);
    if (text.starts_with('{')) return shaped_layout(file, text, frame, pages);
  }
  if (file.stk_planes > 1 && pages == 1) return DescribedPages{stacked(frame, {file.stk_planes}, "I")};
  if (const std::optional<Layout> scanned = scanimage_layout(file, frame, pages)) return DescribedPages{*scanned};
  return std::nullopt;
}

std::vector<int> stored_order(const Layout& layout) {
  std::vector<int> order(layout.ndim());
  std::iota(order.begin(), order.end(), 0);
  if (imagej_description(layout)) {
    std::ranges::sort(order, {}, [&](int axis) { return std::string_view("ITZCYXS").find(layout.axes[axis]); });
  }
  return order;
}

std::string plain_description(const Layout& layout) {
  if (std::optional<std::string> text = imagej_description(layout)) return *text;
  std::vector<std::string> lengths, sizes;
  for (const int64_t length : layout.shape) lengths.push_back(std::to_string(length));
  for (const auto& [axis, size] : layout.voxel_size_um) sizes.push_back(fmt::format("\"{}\": {}", axis, size));
  const std::string note = metadata_note(layout);
  return fmt::format(R"({{"shape": [{}], "axes": "{}", "voxel_size_um": {{{}}}{}}})", join(lengths, ", "), layout.axes,
                     join(sizes, ", "), note.empty() ? "" : R"(, "voxelmill": )" + note);
}

}  // namespace voxelmill
