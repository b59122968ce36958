#pragma once

#include <array>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class OptionList;

// The numbers of these enumerations are those of common.kernel.
enum class TextureKind { k1D, k2D, k3D, kLayered, kCubemap, kAuto };
/// The order of a texel's channels in memory. They are always read as red, green, blue and alpha: a missing colour is
/// 0, a missing alpha is 1, and an intensity is all four. kAuto is kR, kRg, kRgb or kRgba by the length of an axis S.
enum class ChannelOrder { kR, kRg, kRgb, kRgba, kBgra, kArgb, kIntensity, kAuto };
/// kLinear is exact. kHardware leaves the blend to the texture unit, whose weights may have only 8 bits.
enum class TextureFilter { kNearest, kLinear, kHardware };
/// kBorder reads zero outside. kMirror doubles the edge texel.
enum class TextureAddress { kClamp, kBorder, kRepeat, kMirror };

struct TextureOptions {
  /// kAuto is 1D, 2D or 3D by the number of axes.
  TextureKind kind = TextureKind::kAuto;
  ChannelOrder order = ChannelOrder::kAuto;
  TextureFilter filter = TextureFilter::kLinear;
  /// Along x, y and z. Layers and the faces of a cubemap always clamp.
  std::array<TextureAddress, 3> address{};
  /// Coordinates run from 0 to 1, not from 0 to the size.
  bool normalized_coordinates = false;
  /// 8 and 16-bit integers stand for 0 to 1, or for -1 to 1 if they are signed.
  bool normalized_values = false;
  /// Kernels may write to it, as a surface.
  bool writable = false;
  /// If false, the texture lies over the array's own memory, which must be on the device.
  bool copy = true;

  void describe(OptionList& list);
};

/// All that is fixed about a texture. Neither `kind` nor `order` is kAuto.
struct TextureFormat : TextureOptions {
  DType dtype = DType::kF32;
  /// Width, height, and depth or layers. Unused ones are 1.
  std::array<int64_t, 3> size{1, 1, 1};
  bool has_channel_axis = false;

  /// Checks an array's type and shape against the options.
  static TextureFormat of(DType dtype, const Shape& shape, bool color, const TextureOptions& options);

  int channels() const;
  /// The axes of the array, apart from channels; also the coordinates of a point.
  int axes() const { return std::min(static_cast<int>(kind) + 1, 3); }
  /// The axes along which texels blend and addresses wrap.
  int blended_axes() const { return kind > TextureKind::k3D ? 2 : axes(); }
  /// The shape of the texels as an array.
  Shape shape() const;
  /// (depth, height, width, channels), with three channels padded to four if `padded`.
  Shape full_shape(bool padded) const;
  bool reads_floats() const { return normalized_values || !is_integer(dtype); }
  /// Whether a hardware sampler needs normalised coordinates: also to repeat or mirror.
  bool sampler_is_normalized() const;
};

std::string_view name_of(TextureKind kind);
std::string_view name_of(ChannelOrder order);
std::string_view name_of(TextureFilter filter);
std::string_view name_of(TextureAddress address);

}  // namespace voxelmill
