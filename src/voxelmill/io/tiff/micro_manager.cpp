// Micro-Manager's stacks hold their pages in the order of acquisition, with an index and a summary after the header.
#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/json.hpp"
#include "voxelmill/io/tiff/dialects.hpp"

namespace voxelmill {
namespace {

constexpr uint32_t kIndexPointer = 54773648, kIndexMark = 3453623, kSummaryMark = 2355492;

double json_number(const nlohmann::json& object, const char* name) {
  const nlohmann::json& value = member(object, name);
  return value.is_number() ? value.get<double>() : parse_number(text_or(value)).value_or(0);
}

/// A block's content, which follows its mark and its count of items. Empty if it is not there.
std::string marked_block(const TiffFile& file, int64_t offset, uint32_t mark, int64_t item_bytes) {
  if (!file.input->holds(offset, 8)) return "";
  const std::string header = file.input->text(offset, 8);
  const int64_t bytes = item_bytes * load<uint32_t>(header, 4, file.big_endian);
  const bool is_there = load<uint32_t>(header, 0, file.big_endian) == mark && file.input->holds(offset + 8, bytes) &&
                        bytes < kLargestText;
  return is_there ? file.input->text(offset + 8, bytes) : "";
}

}  // namespace

std::optional<OmeSeries> micro_manager_series(const TiffFile& file, const ReadOptions& options) {
  const std::string header = file.input->head(16), &path = file.input->path();
  if (header.size() < 16 || load<uint32_t>(header, 8, file.big_endian) != kIndexPointer) return std::nullopt;
  const std::string index = marked_block(file, load<uint32_t>(header, 12, file.big_endian), kIndexMark, 20);
  std::map<int64_t, const TiffPage*> by_offset;
  for (const TiffPage& page : file.pages) by_offset[page.directory] = &page;
  // An entry is a channel, a slice, a time, a position and a page. These are sorted by the slowest first.
  std::map<std::array<uint32_t, 4>, const TiffPage*> planes;
  for (size_t at = 0; at < index.size(); at += 20) {
    const auto field = [&](size_t number) { return load<uint32_t>(index, at + 4 * number, file.big_endian); };
    if (by_offset.contains(field(4))) planes[{field(2), field(3), field(1), field(0)}] = by_offset[field(4)];
  }
  if (planes.empty()) return std::nullopt;

  const Layout frame = file.pages[0].layout(path);
  OmeSeries series{frame, {file}, {path}};
  std::array<std::set<uint32_t>, 4> used;
  for (int axis = 3; axis >= 0; --axis) {
    for (const auto& [place, page] : planes) used[axis].insert(place[axis]);
    if (used[axis].size() == 1) continue;
    series.layout.axes.insert(0, 1, "TMZC"[axis]);
    series.layout.shape.insert(series.layout.shape.begin(), std::ssize(used[axis]));
  }
  check_shape(path, series.layout.shape, frame.dtype);
  for (const auto& [place, page] : planes) {
    int64_t number = 0;
    for (int axis = 0; axis < 4; ++axis)
      number = number * std::ssize(used[axis]) + std::distance(used[axis].begin(), used[axis].find(place[axis]));
    if (number != std::ssize(series.planes)) break;
    series.planes.push_back({0, *page});
  }
  const nlohmann::json summary = parse_json(marked_block(file, 32, kSummaryMark, 1));
  for (const nlohmann::json& name : member(summary, "ChNames")) series.layout.channel_names.push_back(text_or(name));
  set_voxel_size(series.layout, 'Z', std::abs(json_number(summary, "z-step_um")));
  for (const char axis : {'Y', 'X'}) set_voxel_size(series.layout, axis, json_number(summary, "PixelSize_um"));
  series.layout.time_step_s = json_number(summary, "Interval_ms") / 1000;
  add_makers_pixel_size(file, series.layout);
  series.layout = salvaged(series.layout, frame.ndim(), std::ssize(series.planes), path, options.salvage);
  return series;
}

void add_makers_pixel_size(const TiffFile& file, Layout& layout) {
  const nlohmann::json fields = parse_json(file.makers_text);
  for (const char axis : {'Y', 'X'}) set_voxel_size(layout, axis, json_number(fields, "PixelSizeUm"));
  for (const std::string& line : split(file.makers_text, "\r\n")) {
    const double metres = parse_number(trim(line.substr(line.find('=') + 1))).value_or(0);
    if (line.starts_with("PixelWidth=")) set_voxel_size(layout, 'X', 1e6 * metres);
    if (line.starts_with("PixelHeight=")) set_voxel_size(layout, 'Y', 1e6 * metres);
  }
}

}  // namespace voxelmill
