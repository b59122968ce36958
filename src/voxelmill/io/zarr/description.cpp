// The JSON that ZarrWriter stores beside the chunks.
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/metadata_json.hpp"
#include "voxelmill/io/simple/npy.hpp"
#include "voxelmill/io/zarr/metadata_files.hpp"
#include "voxelmill/io/zarr/zarr.hpp"

namespace voxelmill {
namespace {

using Json = nlohmann::json;

/// The specification wants a colour and a window for each channel. The type's own range stands in for the window.
Json omero_channels(const Layout& layout) {
  const bool is_signed = name_of(layout.dtype).starts_with('i');
  const double span = is_integer(layout.dtype) ? std::ldexp(1, 8 * size_of(layout.dtype)) : 2;
  const double lowest = is_signed ? -span / 2 : 0, highest = lowest + span - 1;
  Json channels = Json::array();
  for (int64_t i = 0; i < std::max(std::ssize(layout.channel_names), std::ssize(layout.channel_colors)); ++i) {
    channels.push_back({{"active", true},
                        {"color", fmt::format("{:06X}", color_of(layout, i).value_or(0xffffff))},
                        {"window", {{"min", lowest}, {"max", highest}, {"start", lowest}, {"end", highest}}}});
    if (!layout.channel_names.empty()) channels.back()["label"] = layout.channel_names[i];
  }
  return channels;
}

Json sharding_codec(const Shape& inner_chunk, DType dtype, Compression compression, const BloscSettings& chosen) {
  const Json bytes = {{"name", "bytes"}, {"configuration", {{"endian", "little"}}}};
  const Json blosc = {{"cname", chosen.compressor},
                      {"clevel", chosen.level},
                      {"shuffle", chosen.shuffles_bits ? "bitshuffle" : "shuffle"},
                      {"typesize", size_of(dtype)},
                      {"blocksize", 0}};
  Json codecs = Json::array({bytes});
  if (compression == Compression::kDeflate) {
    codecs.push_back({{"name", "gzip"}, {"configuration", {{"level", 1}}}});
  } else if (compression != Compression::kNone) {
    codecs.push_back({{"name", "blosc"}, {"configuration", blosc}});
  }
  const Json settings = {{"chunk_shape", inner_chunk},
                         {"codecs", codecs},
                         {"index_codecs", Json::array({bytes})},
                         {"index_location", "end"}};
  return {{"name", "sharding_indexed"}, {"configuration", settings}};
}

Json zero_of(DType dtype) { return is_complex(dtype) ? Json::array({0.0, 0.0}) : Json(0); }

std::string text_of_json(const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace); }

}  // namespace

void ZarrWriter::describe_array(int level, const Shape& shape, const Shape& chunk) const {
  if (is_sharded()) {
    Json array = {
        {"zarr_format", 3},
        {"node_type", "array"},
        {"shape", shape},
        {"data_type", name_of(layout_.dtype)},
        {"chunk_grid", {{"name", "regular"}, {"configuration", {{"chunk_shape", chunk}}}}},
        {"chunk_key_encoding", {{"name", "default"}, {"configuration", {{"separator", "/"}}}}},
        {"fill_value", zero_of(layout_.dtype)},
        {"codecs", Json::array({sharding_codec(inner_chunk_of(chunk), layout_.dtype, options_.compression, blosc())})}};
    for (const char axis : ome_axes_) array["dimension_names"].push_back(lower_case({&axis, 1}));
    return put_(prefix(level) + "zarr.json", array.dump(2));
  }
  Json compressor = {{"id", "blosc"},
                     {"cname", blosc().compressor},
                     {"clevel", blosc().level},
                     {"shuffle", blosc().shuffles_bits ? 2 : 1},
                     {"blocksize", 0}};
  if (options_.compression == Compression::kDeflate) compressor = {{"id", "gzip"}, {"level", 1}};
  if (options_.compression == Compression::kNone) compressor = nullptr;
  const Json array = {{"zarr_format", 2},
                      {"shape", shape},
                      {"chunks", chunk},
                      {"dtype", numpy_description(layout_.dtype)},
                      {"compressor", compressor},
                      {"fill_value", zero_of(layout_.dtype)},
                      {"order", "C"},
                      {"filters", nullptr},
                      {"dimension_separator", "/"}};
  put_(prefix(level) + ".zarray", array.dump(2));
}

void ZarrWriter::describe_image(int levels) const {
  Json attributes, axes;
  Json& note = attributes["voxelmill"] = {
      {"format", 1}, {"made_by", provenance(options_)}, {"axes", layout_.axes}, {"order", order_}};
  for (const auto& [axis, size] : layout_.voxel_size_um) note["voxel_size_um"][std::string(1, axis)] = size;
  if (const std::string rest = metadata_note(layout_); !rest.empty()) note["metadata"] = Json::parse(rest);
  std::vector<double> scale, shift;
  for (const char axis : ome_axes_) {
    const bool measured = axis >= 'X' && layout_.voxel_size_um.contains(axis),
               timed = axis == 'T' && layout_.time_step_s;
    axes.push_back({{"name", lower_case({&axis, 1})},
                    {"type", axis == 'T'   ? "time"
                             : axis == 'C' ? "channel"
                                           : "space"}});
    if (measured || timed) axes.back()["unit"] = timed ? "second" : "micrometer";
    scale.push_back(timed ? *layout_.time_step_s : measured ? layout_.voxel_size_um.at(axis) : 1);
    const bool placed = measured && layout_.origin_um.contains(axis);
    shift.push_back(timed ? layout_.time_origin_s : placed ? layout_.origin_um.at(axis) : 0);
  }
  if (!ome_axes_.empty()) {
    Json image = {{"axes", axes}, {"type", "mean"}};
    Json& ome = is_sharded() ? attributes["ome"] : attributes;
    (is_sharded() ? ome : image)["version"] = is_sharded() ? "0.5" : "0.4";
    for (int level = 0; level < levels; ++level) {
      const Json steps = {{{"type", "scale"}, {"scale", scale}}, {{"type", "translation"}, {"translation", shift}}};
      image["datasets"].push_back({{"path", std::to_string(level)}, {"coordinateTransformations", steps}});
      for (size_t axis = scale.size() - 2; axis < scale.size(); ++axis) {
        shift[axis] += scale[axis] / 2;
        scale[axis] *= 2;
      }
    }
    ome["multiscales"].push_back(image);
    const bool has_channels = layout_.axis('C') >= 0 || ome_axes_.find('C') == std::string::npos;
    if (const Json channels = omero_channels(layout_); has_channels && !channels.empty())
      ome["omero"]["channels"] = channels;
  }
  if (is_sharded()) {
    Json node =
        ome_axes_.empty() ? zarr_metadata(folder_, "zarr.json") : Json{{"zarr_format", 3}, {"node_type", "group"}};
    node["attributes"] = attributes;
    return put_("zarr.json", text_of_json(node));
  }
  if (!ome_axes_.empty()) put_(".zgroup", R"({"zarr_format": 2})");
  put_(".zattrs", text_of_json(attributes));
}

}  // namespace voxelmill
