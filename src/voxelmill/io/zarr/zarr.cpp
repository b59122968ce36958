// Finds the image in a Zarr store, and what its axes mean.
#include "voxelmill/io/zarr/zarr.hpp"

#include <algorithm>
#include <numeric>

#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/metadata_json.hpp"
#include "voxelmill/io/parts.hpp"
#include "voxelmill/io/zarr/metadata_files.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// An array's metadata, or null for a group.
Json array_metadata(const std::string& folder) {
  Json node = zarr_metadata(folder, "zarr.json");
  if (node.is_null()) return zarr_metadata(folder, ".zarray");
  return member(node, "node_type") == "array" ? node : Json();
}

/// The first image of an OME-Zarr group, or null.
Json multiscale_of(const Json& attributes) {
  const Json& list = member(attributes.contains("ome") ? attributes["ome"] : attributes, "multiscales");
  if (!list.is_array() || list.empty()) return {};
  const Json& levels = member(list[0], "datasets");
  return levels.is_array() && !levels.empty() ? list[0] : Json();
}

std::string letters_of(const Json& axes) {
  std::string letters;
  for (const Json& axis : axes) {
    const std::string name = lower_case(text_or(axis.is_string() ? axis : member(axis, "name")));
    const std::string type = text_or(member(axis, "type"));
    const bool known = name.size() == 1 && name.find_first_of("tczyx") == 0;
    letters += known                                    ? static_cast<char>(name[0] - 'a' + 'A')
               : name == "time" || type == "time"       ? 'T'
               : name == "channel" || type == "channel" ? 'C'
                                                        : 'I';
  }
  return letters;
}

/// One number of the "scale" or the "translation" of a level or of a whole image.
double transformation_of(const Json& owner, const char* kind, size_t axis, double otherwise) {
  for (const Json& step : member(owner, "coordinateTransformations")) {
    const Json& numbers = member(step, kind);
    if (numbers.is_array() && axis < numbers.size() && numbers[axis].is_number()) return numbers[axis].get<double>();
  }
  return otherwise;
}

void read_calibration(const Json& image, const Json& level, Layout& layout) {
  const Json& axes = member(image, "axes");
  for (size_t axis = 0; axes.is_array() && axis < std::min(axes.size(), layout.axes.size()); ++axis) {
    const double outer = transformation_of(image, "scale", axis, 1);
    const double step = transformation_of(level, "scale", axis, 1) * outer;
    const double start =
        transformation_of(level, "translation", axis, 0) * outer + transformation_of(image, "translation", axis, 0);
    const char letter = layout.axes[axis];
    const std::string unit = text_or(member(axes[axis], "unit"));
    if (letter == 'T' && seconds_in(unit) > 0) {
      layout.time_step_s = step * seconds_in(unit);
      layout.time_origin_s = start * seconds_in(unit);
    } else if (letter != 'I' && micrometres_in(unit) > 0) {
      set_voxel_size(layout, letter, step * micrometres_in(unit));
      if (start != 0 || layout.origin_um.contains(letter)) layout.origin_um[letter] = start * micrometres_in(unit);
    }
  }
}

/// A colour must be given for each channel, so white throughout says nothing.
void read_channels(const Json& attributes, Layout& layout) {
  std::vector<std::string> names, colors;
  for (const Json& channel :
       member(member(attributes.contains("ome") ? attributes["ome"] : attributes, "omero"), "channels")) {
    const std::string color = lower_case(text_or(member(channel, "color")));
    names.push_back(text_or(member(channel, "label")));
    colors.push_back(color.empty() || color.starts_with('#') ? color : "#" + color);
  }
  if (!std::ranges::all_of(names, &std::string::empty)) layout.channel_names = names;
  const auto is_plain = [](const std::string& color) { return color.empty() || color == "#ffffff"; };
  if (!std::ranges::all_of(colors, is_plain)) layout.channel_colors = colors;
}

void read_note(const std::string& folder, const Json& attributes, Layout& layout) {
  const Json& note = member(member(attributes, "voxelmill"), "metadata");
  if (!note.is_null()) read_metadata_note(note.dump(), folder, layout);
}

/// Undoes what ZarrWriter did to fit OME-Zarr's rules for axes.
Stored as_written(Stored stored, const Json& attributes) {
  const Json& note = member(attributes, "voxelmill");
  const Shape order = shape_from(member(note, "order"));
  std::vector<int> back(stored.layout.ndim());
  std::iota(back.begin(), back.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), back.begin(), back.end())) return stored;
  for (int axis = 0; axis < stored.layout.ndim(); ++axis) back[order[axis]] = axis;
  stored = permuted(std::move(stored), back);
  set_axes(stored.layout, text_or(member(note, "axes")));
  for (const char axis : stored.layout.axes) {
    const Json& size = member(member(note, "voxel_size_um"), std::string(1, axis).c_str());
    if (size.is_number() && !stored.layout.voxel_size_um.contains(axis))
      set_voxel_size(stored.layout, axis, size.get<double>());
  }
  return stored;
}

Stored open_level(const std::string& group, const Json& attributes, const Json& level, bool salvage) {
  const Json image = multiscale_of(attributes);
  Stored stored = open_zarr_array(fs::path(group) / text_or(member(level, "path")), salvage);
  Layout& layout = stored.layout;
  const Json& axes = member(image, "axes");
  // Before version 0.3 there were always five axes.
  set_axes(layout, axes.is_null() ? "TCZYX" : letters_of(axes));
  read_note(group, attributes, layout);
  read_calibration(image, level, layout);
  read_channels(attributes, layout);
  return as_written(std::move(stored), attributes);
}

Stored open_array(const fs::path& folder, const Json& metadata, bool salvage) {
  const Json above = zarr_attributes(folder.parent_path()), image = multiscale_of(above);
  for (const Json& level : member(image, "datasets")) {
    if (member(level, "path") == folder.filename().string())
      return open_level(folder.parent_path(), above, level, salvage);
  }
  Stored stored = open_zarr_array(folder, salvage);
  const Json attributes = zarr_attributes(folder);
  const Json& names = member(metadata, "dimension_names");
  const std::string letters = letters_of(names.is_null() ? member(attributes, "_ARRAY_DIMENSIONS") : names);
  if (letters.find('X') != std::string::npos) set_axes(stored.layout, letters);
  read_note(folder, attributes, stored.layout);
  return as_written(std::move(stored), attributes);
}

/// Lists arrays and images, but not the levels and labels within an image.
void collect(const fs::path& root, const fs::path& name, int depth, std::vector<Choice>& choices) {
  check_cancelled();
  const std::string folder = root / name;
  if (depth > kDeepestNesting)
    fail(ErrorCode::kFormat, "{} nests deeper than {} groups", root.string(), kDeepestNesting);
  const Json image = multiscale_of(zarr_attributes(folder));
  const Json array =
      array_metadata(image.is_null() ? folder : folder + "/" + text_or(member(image["datasets"][0], "path")));
  if (!array.is_null() || !image.is_null()) return choices.push_back({name, shape_from(member(array, "shape"))});
  std::error_code ignored;
  std::vector<std::string> children;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (is_zarr(entry.path())) children.push_back(entry.path().filename());
  }
  std::sort(children.begin(), children.end(), naturally_before);
  for (const std::string& child : children) collect(root, name / child, depth + 1, choices);
}

}  // namespace

bool is_zarr(const std::string& folder) {
  std::error_code ignored;
  const auto has = [&](const char* name) { return fs::is_regular_file(fs::path(folder) / name, ignored); };
  return has("zarr.json") || has(".zarray") || has(".zgroup");
}

Stored open_zarr(const std::string& folder, const ReadOptions& options) {
  std::string node = without_slash(fs::path(folder) / fs::path(options.dataset).relative_path());
  const bool found = is_zarr(node);
  if (!found || (array_metadata(node).is_null() && multiscale_of(zarr_attributes(node)).is_null())) {
    std::vector<Choice> choices;
    collect(found ? node : folder, "", 0, choices);
    if (!found) list_choices(folder, choices, options.dataset);
    node += "/" + choices[only_image(node, choices)].name;
  }
  if (const Json array = array_metadata(node); !array.is_null()) return open_array(node, array, options.salvage);
  const Json attributes = zarr_attributes(node);
  return open_level(node, attributes, multiscale_of(attributes)["datasets"][0], options.salvage);
}

std::string unread_zarr_array(const fs::path& store, const std::set<fs::path>& read) {
  const auto is_read = [&](const fs::path& array) {
    return read.contains(fs::weakly_canonical(array / "zarr.json")) ||
           read.contains(fs::weakly_canonical(array / ".zarray"));
  };
  std::set<fs::path> levels;
  for (std::vector<fs::path> waiting{store}; !waiting.empty();) {
    const fs::path node = waiting.back();
    waiting.pop_back();
    if (!array_metadata(node).is_null()) {
      if (!is_read(node) && !levels.contains(node)) return node.lexically_relative(store);
      continue;
    }
    const Json image = multiscale_of(zarr_attributes(node));
    if (!image.is_null() && is_read(node / text_or(member(image["datasets"][0], "path")))) {
      for (const Json& level : image["datasets"]) levels.insert(node / text_or(member(level, "path")));
    }
    for (const fs::directory_entry& entry : fs::directory_iterator(node)) {
      if (!entry.is_symlink() && is_zarr(entry.path())) waiting.push_back(entry.path());
    }
  }
  return "";
}

}  // namespace voxelmill
