#include "voxelmill/texture/format.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"

namespace voxelmill {
namespace {

constexpr std::array kKinds{"1d", "2d", "3d", "layered", "cubemap", "auto"};
constexpr std::array kOrders{"r", "rg", "rgb", "rgba", "bgra", "argb", "intensity", "auto"};
constexpr std::array kFilters{"nearest", "linear", "hardware"};
constexpr std::array kAddresses{"clamp", "border", "repeat", "mirror"};

void check_type(const TextureFormat& format) {
  const DType type = format.dtype;
  require(size_of(type) <= 4,
          "data is {}, which no texture holds; it must be float32, float16 or integers of up to 32 bits",
          name_of(type));
  require(!format.normalized_values || (is_integer(type) && size_of(type) <= 2),
          "normalized_values is set, but data is {}; it must be integers of 8 or 16 bits", name_of(type));
  require(format.filter != TextureFilter::kHardware || format.reads_floats(),
          "filter is hardware, which cannot blend plain {}; set normalized_values, or use linear", name_of(type));
}

}  // namespace

std::string_view name_of(TextureKind kind) { return kKinds[static_cast<size_t>(kind)]; }
std::string_view name_of(ChannelOrder order) { return kOrders[static_cast<size_t>(order)]; }
std::string_view name_of(TextureFilter filter) { return kFilters[static_cast<size_t>(filter)]; }
std::string_view name_of(TextureAddress address) { return kAddresses[static_cast<size_t>(address)]; }

void TextureOptions::describe(OptionList& list) {
  list.add("kind", kind, {kKinds.begin(), kKinds.end()}, "How the array's axes are taken");
  list.add("order", order, {kOrders.begin(), kOrders.end()}, "The channels along the last axis");
  list.add("filter", filter, {kFilters.begin(), kFilters.end()}, "How texels blend");
  for (size_t axis = 0; axis < 3; ++axis) {
    list.add(std::array{"address", "address_y", "address_z"}[axis], address[axis],
             {kAddresses.begin(), kAddresses.end()}, "What lies outside");
  }
  list.add("normalized_coordinates", normalized_coordinates, "Coordinates run from 0 to 1");
  list.add("normalized_values", normalized_values, "Integers stand for 0 to 1, or -1 to 1");
  list.add("writable", writable, "Kernels may write to it");
  list.add("copy", copy, "Copy the texels; otherwise use the array's own memory");
}

TextureFormat TextureFormat::of(DType dtype, const Shape& shape, bool color, const TextureOptions& options) {
  TextureFormat format{options, dtype};
  check_type(format);
  format.has_channel_axis = color || (options.order != ChannelOrder::kAuto && format.channels() > 1);
  const int axes = static_cast<int>(shape.size()) - (format.has_channel_axis ? 1 : 0);
  require(axes >= 1 && axes <= 3 && element_count(shape) > 0,
          "data has shape {}; a texture has 1 to 3 axes, none empty, and then channels if order names them",
          to_text(shape));
  const int64_t channels = format.has_channel_axis ? shape.back() : 1;
  require(channels <= 4, "data has {} channels; a texture has 1 to 4", channels);
  if (options.order == ChannelOrder::kAuto) format.order = static_cast<ChannelOrder>(channels - 1);
  require(format.channels() == channels, "order is {}, but the last axis of data has length {}", name_of(format.order),
          channels);

  if (options.kind == TextureKind::kAuto) format.kind = static_cast<TextureKind>(axes - 1);
  require(format.axes() == axes, "kind is {}, which has {} axes besides channels, but data has shape {}",
          name_of(format.kind), format.axes(), to_text(shape));
  std::reverse_copy(shape.begin(), shape.begin() + axes, format.size.begin());
  if (format.kind == TextureKind::kCubemap) {
    require(format.size[2] == 6 && format.size[0] == format.size[1], "data has shape {}; a cubemap is six square faces",
            to_text(shape));
    format.address.fill(TextureAddress::kClamp);
    format.normalized_coordinates = true;
  }
  std::fill(format.address.begin() + format.blended_axes(), format.address.end(), format.address[0]);
  return format;
}

int TextureFormat::channels() const {
  return order == ChannelOrder::kIntensity ? 1 : std::min(static_cast<int>(order) + 1, 4);
}

Shape TextureFormat::shape() const {
  Shape result(size.rend() - axes(), size.rend());
  if (has_channel_axis) result.push_back(channels());
  return result;
}

Shape TextureFormat::full_shape(bool padded) const {
  return {size[2], size[1], size[0], padded && channels() == 3 ? 4 : channels()};
}

bool TextureFormat::sampler_is_normalized() const {
  return normalized_coordinates || std::ranges::max(address) >= TextureAddress::kRepeat;
}

}  // namespace voxelmill
