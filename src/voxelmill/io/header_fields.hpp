#pragma once
// Words and numbers that many formats keep beside their pixels.

#include <optional>

#include "voxelmill/io/io.hpp"

namespace voxelmill {

std::string lower_case(std::string_view text);
/// A whole number from 0 to 2^53 that is the whole of `text`.
std::optional<int64_t> parse_count(std::string_view text);
/// Micrometres in a unit of length such as "nm" or "micron", or 0 if it is none.
double micrometres_in(std::string_view unit);
/// Seconds in a unit of time such as "ms" or "min", or 0 if it is none.
double seconds_in(std::string_view unit);
/// 0xRRGGBB as one of Metadata::channel_colors, and the reverse, if that channel has a colour.
std::string color_text(uint32_t rgb);
std::optional<uint32_t> color_of(const Metadata& metadata, int64_t channel);
/// Records a voxel size if it is a real one.
void set_voxel_size(Layout& layout, char axis, double size_um);
/// Takes `letters` as the axes if they fit the shape and none repeats.
void set_axes(Layout& layout, const std::string& letters);
/// The version and the options that made an output, as one line of ASCII.
std::string provenance(const WriteOptions& options);

/// An array in a container.
struct Choice {
  std::string name;
  Shape shape;
};
/// The index of the only choice that is like an image. Otherwise throws, listing them for --dataset.
size_t only_image(const std::string& path, const std::vector<Choice>& choices);
/// Throws, listing the choices. `wanted` is a name that was asked for and is not among them, or "".
[[noreturn]] void list_choices(const std::string& path, const std::vector<Choice>& choices, const std::string& wanted);

}  // namespace voxelmill
