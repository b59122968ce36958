// OME-TIFF: an XML description maps each plane to a page, in this file or in others beside it.
#include <algorithm>
#include <filesystem>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/stored.hpp"
#include "voxelmill/io/tiff/ome_metadata.hpp"
#include "voxelmill/io/tiff/series.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

using ome::child;
using ome::children;

int64_t count_of(const pugi::xml_node& node, const std::string& name, int64_t otherwise) {
  return parse_count(node.attribute(name.c_str()).value()).value_or(otherwise);
}

/// The OME element among a file's descriptions, or a null node.
pugi::xml_node parse_ome(const std::vector<std::string>& texts, const std::string& path, pugi::xml_document& document) {
  for (const std::string& text : texts) {
    if (text.find("<OME") == std::string::npos && text.find(":OME") == std::string::npos) continue;
    const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size());
    if (!parsed && (text.starts_with("<?xml") || text.starts_with("<OME"))) {
      fail(ErrorCode::kFormat, "{} is damaged: its OME description is not XML ({})", path, parsed.description());
    }
    if (const pugi::xml_node root = child(document, "OME")) return root;
  }
  return {};
}

std::string sibling(const std::string& path, const char* name) { return fs::path(path).parent_path() / name; }

void require_part(const std::string& part, const std::string& path) {
  std::error_code ignored;
  if (!fs::exists(part, ignored)) fail(ErrorCode::kFile, "{} needs {}, which is missing", path, part);
}

/// Replaces a description that only points to another file by that file's. Returns its path.
std::string load_companion(const std::string& path, pugi::xml_node& root, pugi::xml_document& document) {
  std::string part = sibling(path, child(root, "BinaryOnly").attribute("MetadataFile").value());
  require_part(part, path);
  const auto input = std::make_shared<InputFile>(part);
  const bool tiff = input->head(2) == "II" || input->head(2) == "MM";
  root = parse_ome(tiff ? read_tiff_directories(input).descriptions : std::vector{input->head(kLargestText)}, part,
                   document);
  if (!root) fail(ErrorCode::kFormat, "{} needs an OME description in {}, which has none", path, part);
  return part;
}

/// Finds the pages that TiffData elements name, opening each other file once.
class PlaneFinder {
 public:
  PlaneFinder(OmeSeries& series, const pugi::xml_node& root, std::string described_in, bool salvage)
      : series_(series),
        uuid_(root.attribute("UUID").value()),
        described_in_(std::move(described_in)),
        salvage_(salvage) {
    std::set<std::string> names;
    for (const pugi::xml_node& image : children(root, "Image")) {
      for (const pugi::xml_node& data : children(child(image, "Pixels"), "TiffData")) {
        names.insert(child(data, "UUID").attribute("FileName").value());
      }
    }
    // A lone file goes on naming itself as it was called before a rename.
    std::error_code ignored;
    lone_ = names.size() == 1 && described_in_ == series.paths[0] &&
            (uuid_.empty() || !fs::exists(sibling(described_in_, names.begin()->c_str()), ignored));
    indices_[sibling(series.paths[0], fs::path(series.paths[0]).filename().c_str())] = 0;
    indices_[series.paths[0]] = 0;
  }

  /// The index of the file that holds these planes, or nothing if it is missing and that is allowed.
  std::optional<size_t> file_of(const pugi::xml_node& data) {
    const pugi::xml_node uuid = child(data, "UUID");
    const bool own = !uuid || lone_ || (!uuid_.empty() && uuid_ == uuid.text().get());
    const std::string part = own ? described_in_ : sibling(described_in_, uuid.attribute("FileName").value());
    if (const auto known = indices_.find(part); known != indices_.end()) return known->second;
    std::error_code ignored;
    if (salvage_ && !fs::exists(part, ignored)) return std::nullopt;
    require_part(part, series_.paths[0]);
    const auto input = std::make_shared<InputFile>(part);
    series_.stamps.push_back(input->stamp());
    TiffFile file = read_tiff_directories(input);
    file.input = nullptr;
    file.descriptions.clear();
    file.imagej_blocks = {};
    series_.files.push_back(std::move(file));
    series_.paths.push_back(part);
    return indices_[part] = series_.files.size() - 1;
  }

 private:
  OmeSeries& series_;
  std::string uuid_;
  std::string described_in_;
  bool salvage_;
  bool lone_ = false;
  std::map<std::string, size_t> indices_;
};

pugi::xml_node choose_pixels(const pugi::xml_node& root, const std::string& path, const std::string& wanted) {
  std::vector<pugi::xml_node> all;
  std::vector<Choice> choices;
  for (const pugi::xml_node& image : children(root, "Image")) {
    const pugi::xml_node pixels = child(image, "Pixels");
    if (child(pixels, "MetadataOnly")) continue;
    Choice choice{std::to_string(all.size())};
    if (!wanted.empty() && (wanted == choice.name || wanted == image.attribute("Name").value())) return pixels;
    for (const char axis : std::string("TZCYX"))
      choice.shape.push_back(count_of(pixels, fmt::format("Size{}", axis), 1));
    all.push_back(pixels);
    choices.push_back(choice);
  }
  if (all.size() > 1 || (!all.empty() && !wanted.empty())) list_choices(path, choices, wanted);
  return all.empty() ? pugi::xml_node() : all[0];
}

const char* ome_type(DType type) {
  if (type == DType::kF32 || type == DType::kF64) return type == DType::kF32 ? "float" : "double";
  if (is_complex(type)) return type == DType::kC64 ? "complex" : "double-complex";
  return is_integer(type) && size_of(type) <= 4 ? name_of(type).data() : nullptr;
}

}  // namespace

std::optional<OmeSeries> ome_series(const TiffFile& file, const ReadOptions& options) {
  const std::string& path = file.input->path();
  pugi::xml_document document;
  pugi::xml_node root = parse_ome(file.descriptions, path, document);
  if (!root) return std::nullopt;
  const std::string described_in = child(root, "BinaryOnly") ? load_companion(path, root, document) : path;
  const pugi::xml_node pixels = choose_pixels(root, path, options.dataset);
  const std::vector<pugi::xml_node> blocks = children(pixels, "TiffData");
  if (blocks.empty()) return std::nullopt;
  std::string order = pixels.attribute("DimensionOrder").value();
  if (!order.starts_with("XY") || !std::ranges::is_permutation(order, std::string_view("XYZCT"))) {
    fail(ErrorCode::kFormat, "{} is damaged: its OME description gives the order '{}'", path, order);
  }
  order = {order[4], order[3], order[2]};

  OmeSeries series{.files = {file}, .paths = {path}};
  PlaneFinder finder(series, root, described_in, options.salvage);
  const std::vector<TiffPage>& first_pages = series.files[finder.file_of(blocks[0]).value_or(0)].pages;
  series.layout = first_pages[std::min(count_of(blocks[0], "IFD", 0), std::ssize(first_pages) - 1)].layout(path);
  const Layout frame = series.layout;
  const int64_t samples = frame.has_color() ? frame.shape[2] : 1;
  if (frame.shape[0] != count_of(pixels, "SizeY", 0) || frame.shape[1] != count_of(pixels, "SizeX", 0)) {
    warn(path + " has an OME description of another size than its pages, which is passed over");
    return std::nullopt;
  }
  Shape sizes;
  for (const char axis : order) {
    const int64_t size = count_of(pixels, fmt::format("Size{}", axis), 1);
    sizes.push_back(std::max<int64_t>(axis == 'C' && size % samples == 0 ? size / samples : size, 1));
  }
  for (int axis = 2; axis >= 0; --axis) {
    if (sizes[axis] == 1) continue;
    series.layout.shape.insert(series.layout.shape.begin(), sizes[axis]);
    series.layout.axes.insert(0, 1, order[axis]);
  }
  check_shape(path, series.layout.shape, frame.dtype);
  ome::read_metadata(pixels, path, series.layout);

  std::map<int64_t, OmeSeries::Plane> planes;
  for (const pugi::xml_node& block : blocks) {
    check_cancelled();
    const std::optional<size_t> index = finder.file_of(block);
    int64_t plane = 0;
    bool inside = true;
    for (int axis = 0; axis < 3 && inside; ++axis) {
      const int64_t first = count_of(block, fmt::format("First{}", order[axis]), 0);
      inside = first < sizes[axis];
      plane = plane * sizes[axis] + first;
    }
    if (!inside) fail(ErrorCode::kFormat, "{} is damaged: its OME description places a plane outside the image", path);
    if (!index) continue;
    const std::vector<TiffPage>& pages = series.files[*index].pages;
    const int64_t first = count_of(block, "IFD", 0);
    int64_t count = count_of(block, "PlaneCount", count_of(block, "NumPlanes", block.attribute("IFD") ? 1 : 0));
    if (count == 0) count = std::ssize(pages);
    count = std::min({count, std::ssize(pages) - first, element_count(sizes) - plane});
    for (int64_t i = 0; i < count; ++i) planes[plane + i] = {*index, pages[first + i]};
  }
  for (const auto& [number, plane] : planes) {
    if (number != std::ssize(series.planes)) break;
    series.planes.push_back(plane);
  }
  const auto is_like_frame = [&](const TiffPage& page) {
    return page.is_frame && page.height == frame.shape[0] && page.width == frame.shape[1];
  };
  if (series.files.size() == 1 && children(root, "Image").size() == 1 &&
      std::count_if(file.pages.begin(), file.pages.end(), is_like_frame) > element_count(sizes)) {
    warn(path + " has more pages than its OME description says, so that is passed over");
    return std::nullopt;
  }
  series.layout = salvaged(series.layout, frame.ndim(), std::ssize(series.planes), path, options.salvage);
  return series;
}

std::string ome_description(const std::string& path, const Layout& layout, const WriteOptions& options) {
  const bool color = layout.axes.ends_with("YXS");
  require(color || layout.axes.ends_with("YX"), "{} needs axes that end in YX or YXS, not {}; use .tif or .zarr", path,
          layout.axes);
  require(ome_type(layout.dtype) != nullptr, "{} cannot hold {}; use .tif or .zarr", path, name_of(layout.dtype));
  const int leading = layout.ndim() - (color ? 3 : 2);
  std::map<char, int64_t> sizes{{'Y', layout.shape[leading]}, {'X', layout.shape[leading + 1]}};
  std::string order = "XY", unused = "ZTC";
  std::erase_if(unused, [&](char axis) { return layout.axis(axis) >= 0; });
  int64_t planes = 1;
  for (int axis = leading - 1; axis >= 0; --axis) {
    char letter = layout.axes[axis];
    if (letter != 'Z' && letter != 'T' && letter != 'C') {
      require(!unused.empty(), "{} can hold only three axes before YX, not {}; use .tif or .zarr", path, layout.axes);
      letter = unused[0];
      unused.erase(0, 1);
    }
    order += letter;
    planes *= sizes[letter] = layout.shape[axis];
  }
  for (const char letter : unused) sizes[letter] = 1;

  pugi::xml_document document;
  pugi::xml_node root = document.append_child("OME");
  root.append_attribute("xmlns") = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
  root.append_attribute("Creator") = provenance(options).c_str();
  pugi::xml_node image = root.append_child("Image");
  image.append_attribute("ID") = "Image:0";
  pugi::xml_node pixels = image.append_child("Pixels");
  pixels.append_attribute("ID") = "Pixels:0";
  pixels.append_attribute("DimensionOrder") = (order + unused).c_str();
  pixels.append_attribute("Type") = ome_type(layout.dtype);
  const int64_t samples = color ? layout.shape.back() : 1;
  if (color) pixels.append_attribute("Interleaved") = true;
  for (const auto& [axis, size] : sizes) {
    pixels.append_attribute(fmt::format("Size{}", axis).c_str()) = axis == 'C' ? size * samples : size;
  }
  ome::write_calibration(layout, pixels);
  for (int64_t index = 0; index < sizes['C']; ++index) {
    pugi::xml_node channel = pixels.append_child("Channel");
    channel.append_attribute("ID") = fmt::format("Channel:0:{}", index).c_str();
    channel.append_attribute("SamplesPerPixel") = samples;
    if (layout.axis('C') >= 0 || sizes['C'] == 1) ome::write_channel(layout, index, channel);
  }
  pugi::xml_node data = pixels.append_child("TiffData");
  data.append_attribute("IFD") = 0;
  data.append_attribute("PlaneCount") = planes;
  ome::write_position_and_note(layout, pixels);
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return text.str();
}

}  // namespace voxelmill
