// Texture::sample, and its rule for the cpu. read.kernel has the same rule.
#include <Imath/half.h>
#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/texture/texture.hpp"

namespace voxelmill {
namespace {

using Color = std::array<float, 4>;

int64_t addressed(TextureAddress mode, int64_t index, int64_t length) {
  if (index >= 0 && index < length) return index;
  if (mode == TextureAddress::kClamp) return index < 0 ? 0 : length - 1;
  if (mode == TextureAddress::kBorder) return -1;
  const int64_t period = mode == TextureAddress::kRepeat ? length : 2 * length,
                rest = (index % period + period) % period;
  return rest < length ? rest : period - 1 - rest;
}

float bounded(float position) { return position > -0x1p30F ? std::min(position, 0x1p30F) : -0x1p30F; }

std::array<float, 3> cube_point(float x, float y, float z) {
  const float most = std::max({std::abs(x), std::abs(y), std::abs(z)});
  const int face = std::abs(x) == most ? (x >= 0 ? 0 : 1) : std::abs(y) == most ? (y >= 0 ? 2 : 3) : (z >= 0 ? 4 : 5);
  const float s = std::array{-z, z, x, x, x, -x}[face], t = std::array{-y, -y, z, -z, -y, -y}[face];
  return {0.5F * (s / most + 1), 0.5F * (t / most + 1), static_cast<float>(face)};
}

template <class T>
class Sampler {
 public:
  Sampler(const TextureFormat& format, const Texture::Binding& binding)
      : format_(format),
        texels_(binding.texels),
        sizes_(binding.layer_sizes.data<int32_t>()),
        channels_(format.channels()) {}

  Color operator()(const float* point) {
    std::array<float, 3> position{};
    std::copy_n(point, format_.axes(), position.begin());
    if (format_.kind == TextureKind::kCubemap) position = cube_point(point[0], point[1], point[2]);
    const int64_t layer = format_.kind > TextureKind::k3D
                              ? addressed(TextureAddress::kClamp, std::lrint(bounded(position[2])), format_.size[2])
                              : 0;
    const bool linear = format_.filter != TextureFilter::kNearest;
    for (int axis = 0; axis < format_.blended_axes(); ++axis) {
      const int64_t length = sizes_ != nullptr ? sizes_[2 * layer + axis] : format_.size[axis];
      if (format_.normalized_coordinates) position[axis] *= static_cast<float>(length);
      const float centred = bounded(position[axis] - (linear ? 0.5F : 0)), before = std::floor(centred);
      weights_[axis] = linear ? centred - before : 0;
      for (int tap = 0; tap < 2; ++tap)
        taps_[axis][tap] = addressed(format_.address[axis], static_cast<int64_t>(before) + tap, length);
    }
    if (format_.kind != TextureKind::k3D) taps_[2][0] = layer;
    const auto [a, b, c, d] = blend<2>(texels_.data());
    if (format_.order == ChannelOrder::kIntensity) return {a, a, a, a};
    return format_.order == ChannelOrder::kBgra   ? Color{c, b, a, d}
           : format_.order == ChannelOrder::kArgb ? Color{b, c, d, a}
                                                  : Color{a, b, c, d};
  }

 private:
  float value(T stored) const {
    if constexpr (std::is_same_v<T, Imath::half>) {
      return static_cast<float>(stored);
    } else {
      const auto number = static_cast<float>(stored);
      return format_.normalized_values ? std::max(number / static_cast<float>(std::numeric_limits<T>::max()), -1.0F)
                                       : number;
    }
  }

  template <int kAxis>
  Color blend(const std::byte* first) const {
    Color from{};
    if constexpr (kAxis < 0) {
      for (int c = 0; c < channels_; ++c)
        from[c] = value(*reinterpret_cast<const T*>(first + c * texels_.strides()[3]));
    } else {
      const auto tap = [&](int64_t index) {
        return index < 0 ? Color{} : blend<kAxis - 1>(first + index * texels_.strides()[2 - kAxis]);
      };
      from = tap(taps_[kAxis][0]);
      if (weights_[kAxis] == 0) return from;
      const Color to = tap(taps_[kAxis][1]);
      for (size_t c = 0; c < 4; ++c) from[c] += weights_[kAxis] * (to[c] - from[c]);
    }
    return from;
  }

  const TextureFormat& format_;
  const Array& texels_;
  const int32_t* sizes_;
  int channels_;
  std::array<std::array<int64_t, 2>, 3> taps_{};
  std::array<float, 3> weights_{};
};

template <class T>
void sample_on_cpu(const TextureFormat& format, const Texture::Binding& binding, const Array& points,
                   const Array& out) {
  parallel_for(out.shape(0), 4096, [&](int64_t from, int64_t to) {
    Sampler<T> sampler(format, binding);
    for (int64_t i = from; i < to; ++i) {
      std::copy_n(sampler(points.data<float>() + i * format.axes()).begin(), out.shape(1),
                  out.data<float>() + i * out.shape(1));
    }
  });
}

}  // namespace

Array Texture::sample(const Array& points, const Execution& execution) const {
  const Job job(execution);
  const TextureFormat& own = format();
  Shape shape = points.shape();
  const bool bare_row = own.axes() == 1 && shape.size() == 1;
  require(!is_complex(points.dtype()) && (bare_row || (!shape.empty() && shape.back() == own.axes())),
          "points is {} {}; it must be real, with a last axis of {} for a {} texture", to_text(shape),
          name_of(points.dtype()), own.axes(), name_of(own.kind));
  for (const auto& [name, array] : {std::pair{"points", points}, {"out", execution.out}}) {
    if (array.on_host() || array.device() == &device()) continue;
    fail(ErrorCode::kArgument, "{} is on {}, but the texture is on {}", name, array.device()->info().id,
         device().info().id);
  }
  if (!bare_row) shape.pop_back();
  const int64_t count = element_count(shape), channels = own.order == ChannelOrder::kIntensity ? 4 : own.channels();
  if (own.has_channel_axis || channels > 1) shape.push_back(channels);
  require(!execution.out || (execution.out.shape() == shape && execution.out.dtype() == DType::kF32),
          "out is {} {}; it must be {} float32", to_text(execution.out.shape()), name_of(execution.out.dtype()),
          to_text(shape));

  Queue& queue = device().queue(execution.stream);
  const Array positions = resident_as(queue, points, DType::kF32), values = queue.empty(DType::kF32, {count, channels});
  Binding source = binding(false);
  use(queue, [&] {
    if (queue.on_cpu()) {
      // In the order of DType.
      const std::array loops{sample_on_cpu<uint8_t>, sample_on_cpu<int8_t>,   sample_on_cpu<uint16_t>,
                             sample_on_cpu<int16_t>, sample_on_cpu<uint32_t>, sample_on_cpu<int32_t>};
      const auto loop = is_integer(own.dtype)      ? loops[static_cast<size_t>(own.dtype)]
                        : own.dtype == DType::kF16 ? sample_on_cpu<Imath::half>
                                                   : sample_on_cpu<float>;
      return loop(own, source, positions, values);
    }
    std::vector<Argument> arguments;
    source.append_to(arguments);
    arguments.insert(arguments.end(), {positions, values, channels, count});
    queue.launch(queue.kernel("texture/sample", "sample_points", source.defines), Grid::cover({count}, {256}),
                 arguments);
  });
  if (execution.out) queue.copy(values.reshape(shape), execution.out);
  return execution.out      ? execution.out
         : points.on_host() ? queue.to_host(values.reshape(shape))
                            : values.reshape(shape);
}

}  // namespace voxelmill
