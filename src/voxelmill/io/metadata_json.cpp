#include "voxelmill/io/metadata_json.hpp"

#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/text/json.hpp"

namespace voxelmill {
namespace {

using Json = nlohmann::json;

/// Calls `visit` with the name of each field and the field, for writing and for reading alike.
template <class AnyMetadata, class Visit>
void for_each_field(AnyMetadata& metadata, const Visit& visit) {
  visit("origin_um", metadata.origin_um);
  visit("time_step_s", metadata.time_step_s);
  visit("time_origin_s", metadata.time_origin_s);
  visit("channel_names", metadata.channel_names);
  visit("channel_colors", metadata.channel_colors);
  visit("channel_luts", metadata.channel_luts);
  visit("tile_positions_um", metadata.tile_positions_um);
  visit("sheet_angle_deg", metadata.sheet_angle_deg);
  visit("invalid_value", metadata.invalid_value);
  visit("scan", metadata.scan);
  visit("frame_numbers", metadata.frame_numbers);
  visit("value_unit", metadata.value_unit);
  visit("value_range", metadata.value_range);
}

template <class AnyScan, class Visit>
void for_each_scan_field(AnyScan& scan, const Visit& visit) {
  visit("holds", scan.holds);
  visit("angles", scan.angles);
  visit("angle_unit", scan.angle_unit);
  visit("keys", scan.keys);
  visit("flat_at", scan.flat_at);
  visit("references_lost", scan.references_lost);
  visit("problem", scan.problem);
  visit("energy_kev", scan.energy_kev);
  visit("distance_mm", scan.distance_mm);
  visit("source_distance_mm", scan.source_distance_mm);
  visit("exposures", scan.exposures);
  visit("flat_exposures", scan.flat_exposures);
  visit("across_um", scan.across_um);
  visit("up_um", scan.up_um);
  visit("flipped", scan.flipped);
  visit("pixel_is_at_sample", scan.pixel_is_at_sample);
  visit("turns_back", scan.turns_back);
  visit("translations_are_signed", scan.translations_are_signed);
  visit("center", scan.center);
  visit("center_row", scan.center_row);
  visit("lean_deg", scan.lean_deg);
  visit("laminography_deg", scan.laminography_deg);
}

// JSON has no NaN or infinity, so those are texts.
Json encode(double number) { return std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number)); }
Json encode(std::integral auto number) { return number; }
Json encode(const std::string& text) { return text; }
Json encode(const Scan& scan);

Json encode(const Position& position) {
  Json object = Json::object();
  for (const auto& [axis, place] : position) object[std::string(1, axis)] = place;
  return object;
}

template <class T>
Json encode(const std::vector<T>& list) {
  Json array = Json::array();
  for (const T& item : list) array.push_back(encode(item));
  return array;
}

template <class T>
Json encode(const std::optional<T>& value) {
  return value ? encode(*value) : Json();
}

/// Adds the fields that differ from their defaults.
struct Encoder {
  template <class T>
  void operator()(const char* name, const T& field) const {
    if (Json value = encode(field); value != encode(T())) object[name] = std::move(value);
  }
  Json& object;
};

Json encode(const Scan& scan) {
  Json object = Json::object();
  for_each_scan_field(scan, Encoder{object});
  return object;
}

// Each decode returns whether the value has the field's form.
bool decode(const Json& value, double& number) {
  const std::optional<double> found = value.is_number() ? value.get<double>() : parse_number(text_or(value));
  number = found.value_or(0);
  return found.has_value();
}

bool decode(const Json& value, bool& flag) {
  flag = value == true;
  return value.is_boolean();
}

template <std::integral T>
bool decode(const Json& value, T& number) {
  if (!value.is_number_integer() || !std::in_range<T>(value.get<int64_t>())) return false;
  number = value.get<T>();
  return true;
}

bool decode(const Json& value, std::string& text) {
  text = text_or(value);
  return value.is_string();
}

bool decode(const Json& value, Position& position) {
  if (!value.is_object()) return false;
  for (const auto& [axis, place] : value.items()) {
    if (axis.size() != 1 || !decode(place, position[axis[0]])) return false;
  }
  return true;
}

bool decode(const Json& value, Scan& scan);

template <class T>
bool decode(const Json& value, std::vector<T>& list) {
  if (!value.is_array()) return false;
  list.clear();
  return std::ranges::all_of(value, [&](const Json& item) { return decode(item, list.emplace_back()); });
}

template <class T>
bool decode(const Json& value, std::optional<T>& field) {
  return decode(value, field.emplace());
}

struct Decoder {
  template <class T>
  void operator()(const char* name, T& field) const {
    const Json& value = member(object, name);
    if (value.is_null() || decode(value, field)) return;
    fail(ErrorCode::kArgument, "{} cannot be {}", name,
         value.dump(-1, ' ', true, Json::error_handler_t::replace).substr(0, 80));
  }
  const Json& object;
};

bool decode(const Json& value, Scan& scan) {
  for_each_scan_field(scan, Decoder{value});
  return value.is_object();
}

}  // namespace

std::string metadata_json(const Metadata& metadata) {
  Json object = Json::object();
  for_each_field(metadata, Encoder{object});
  return object.empty() ? "" : object.dump(-1, ' ', true, Json::error_handler_t::replace);
}

void apply_metadata_json(std::string_view text, Metadata& metadata) {
  if (text.empty()) return;
  const Json object = parse_json(text);
  require(object.is_object(), "it is not a JSON object");
  for_each_field(metadata, Decoder{object});
}

std::string metadata_note(Metadata metadata, bool keeps_references) {
  if (metadata.scan && (metadata.scan->flats || metadata.scan->darks) && !keeps_references) {
    metadata.scan->lose_references("the frames were saved without them, since only HDF5 holds them");
  }
  return metadata_json(metadata);
}

void read_metadata_note(std::string_view text, const std::string& path, Metadata& metadata) {
  try {
    Metadata noted = metadata;
    apply_metadata_json(text, noted);
    metadata = std::move(noted);
  } catch (const Error& error) {
    warn(fmt::format("{} has a damaged note of its metadata, which is passed over: {}", path, error.what()));
  }
}

}  // namespace voxelmill
