#include "voxelmill/lightsheet/psf.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/lightsheet/psf_cleaning.hpp"
#include "voxelmill/resample/channels.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

std::span<float> values_of(const Array& array) { return {array.data<float>(), static_cast<size_t>(array.count())}; }

/// The position along `axis` of the element at `index` in C order.
int64_t position_of(const Array& array, int64_t index, int axis) {
  return index / (array.strides()[axis] / size_of(array.dtype())) % array.shape(axis);
}

/// Keys's cubic, which unlike linear interpolation does not widen the PSF.
double cubic(double distance) {
  const double d = std::abs(distance);
  return d < 1 ? 1 + d * d * (1.5 * d - 2.5) : d < 2 ? -0.5 * (d - 1) * (d - 2) * (d - 2) : 0;
}

}  // namespace

Array resample_psf_axis(const Array& psf, int axis, double offset, double scale) {
  const int64_t length = psf.shape(axis), inner = psf.strides()[axis] / size_of(psf.dtype()), origin = length / 2;
  const double reach = std::floor(static_cast<double>(length - 1) / 2 / scale + 1e-9), width = std::max(scale, 1.0);
  require(reach * static_cast<double>(psf.count()) < 1e9 * static_cast<double>(length),
          "psf would have {:.0f} values along an axis at the data's voxel size; check the units of both",
          2 * reach + 1);
  Shape shape = psf.shape();
  shape[axis] = 2 * static_cast<int64_t>(reach) + 1;
  Array result = Array::zeros(DType::kF32, shape);
  for (int64_t to = 0; to < shape[axis]; ++to) {
    const double position = static_cast<double>(origin) + offset + (static_cast<double>(to) - reach) * scale;
    for (int64_t from = 0; from < length; ++from) {
      const auto weight = static_cast<float>(cubic((static_cast<double>(from) - position) / width) / width);
      for (int64_t i = 0; weight != 0 && i < psf.count() / length; ++i) {
        result.data<float>()[(i / inner * shape[axis] + to) * inner + i % inner] +=
            weight * psf.data<float>()[(i / inner * length + from) * inner + i % inner];
      }
    }
  }
  return result;
}

void normalise_psf(const Array& psf) {
  const std::span<float> values = values_of(psf);
  for (float& value : values) value = std::max(value, 0.0F);
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  require(sum > 0, "psf is empty: it has no value above zero, or above its background");
  for (float& value : values) value = static_cast<float>(value / sum);
}

namespace {

/// The data's voxel in units of the PSF's, along each of its axes; 1 where either is unknown.
std::vector<double> voxel_ratios(const Image& psf, int rank, const VoxelSize& data_voxel_um) {
  std::vector<double> ratios;
  for (const char letter : std::string_view("ZYX").substr(3 - rank)) {
    const auto own = psf.voxel_size_um.find(letter), data = data_voxel_um.find(letter);
    const bool known = own != psf.voxel_size_um.end() && data != data_voxel_um.end();
    const double ratio = known ? data->second / own->second : 1;
    ratios.push_back(std::abs(ratio - 1) < 0.005 ? 1 : ratio);
  }
  return ratios;
}

/// One channel's PSF in float32, with its axes in the order (z,) y, x.
Array plain_copy(const Image& psf, int64_t channel) {
  const Layout layout = psf.layout();
  require(element_count(layout.shape) > 0, "psf is empty: its shape is {}", to_text(layout.shape));
  require(!is_complex(layout.dtype), "psf is {}; it must be real", name_of(layout.dtype));
  std::vector<StagePtr> channels;
  for_each_channel(cast(stage_of(psf), DType::kF32), [&](const StagePtr& one) { return channels.emplace_back(one); });
  const StagePtr volume = as_one_volume(channels[channels.size() == 1 ? 0 : channel], "psf");
  Array copy = Array::empty(DType::kF32, volume->layout().shape);
  evaluate(volume, {.device = "cpu", .out = copy});
  require(std::ranges::all_of(values_of(copy), [](float value) { return std::isfinite(value); }),
          "psf holds NaN or infinity; it must be finite");
  return copy.shape(0) == 1 ? copy[0] : copy;
}

}  // namespace

StagePtr as_one_volume(StagePtr image, std::string_view name) {
  const Layout layout = image->layout();
  std::string letters;
  for (int axis = layout.ndim() - 1; axis >= 0; --axis) {
    const char letter = layout.axes[axis];
    if (layout.shape[axis] > 1 || letter == 'Y' || letter == 'X') {
      letters.insert(0, 1, letter == 'I' ? 'Z' : letter);
    } else {
      image = without_axis(std::move(image), axis);
    }
  }
  require(letters == "YX" || letters == "ZYX",
          "{} has shape {} and axes '{}'; it must be one image (YX) or volume (ZYX) for each channel", name,
          to_text(layout.shape), layout.axes);
  if (letters == "ZYX") return relabel(image, {"ZYX", layout.voxel_size_um});
  Image flat = evaluate(image, {.device = "cpu"});
  return stage_of({flat.data.reshape({1, flat.data.shape(0), flat.data.shape(1)}), "ZYX", layout.voxel_size_um});
}

Image join_psfs(const std::vector<Image>& channels) {
  if (channels.size() == 1) return channels[0];
  Shape shape = channels[0].data.shape();
  for (const Image& psf : channels) std::ranges::transform(shape, psf.data.shape(), shape.begin(), std::ranges::max);
  Box middle = Box::whole(shape);
  shape.insert(shape.begin(), std::ssize(channels));
  const Array joined = Array::zeros(DType::kF32, shape);
  for (int64_t channel = 0; channel < shape[0]; ++channel) {
    middle.size = channels[channel].data.shape();
    for (int axis = 0; axis < middle.ndim(); ++axis) middle.start[axis] = shape[axis + 1] / 2 - middle.size[axis] / 2;
    copy_on_host(channels[channel].data, joined[channel].view(middle));
  }
  return {joined, std::string(1, 'C') + channels[0].axes, channels[0].voxel_size_um};
}

Array fit_psf_to(Array psf, const Shape& image) {
  const Shape given = psf.shape();
  for (int axis = 0; axis < psf.ndim(); ++axis) {
    if (psf.shape(axis) <= image[axis]) continue;
    const int64_t origin = psf.shape(axis) / 2;
    std::vector<double> at_distance(origin + 1);
    for (int64_t i = 0; i < psf.count(); ++i)
      at_distance[std::abs(position_of(psf, i, axis) - origin)] += psf.data<float>()[i];
    int64_t radius = origin;
    double lost = 0;
    while (radius > 0 && (radius >= image[axis] || lost + at_distance[radius] < 1e-5)) lost += at_distance[radius--];
    require(lost < 0.02,
            "psf is {} at the image's voxel size, and {:.0f}% of its light reaches further than the image, of {}, is "
            "long; check both voxel sizes",
            to_text(given), 100 * lost, to_text(image));
    psf = open_device("cpu").queue().resident(
        psf.slice(axis, origin - radius, std::min(origin + radius + 1, psf.shape(axis))));
    normalise_psf(psf);
  }
  return psf;
}

Array prepare_psf(const Image& psf, const VoxelSize& data_voxel_um, const PsfSteps& steps, int64_t channel) {
  Array result = plain_copy(psf, channel);
  if (steps.remove_background) remove_psf_background(result);
  const auto [lowest, highest] = std::ranges::minmax(values_of(result));
  if (highest > 0 && lowest < -1e-3 * highest) {
    warn("psf has negative values, which count as zero; set psf_remove_background if they are noise");
  }
  normalise_psf(result);

  std::vector<double> offsets(result.ndim()), scales = voxel_ratios(psf, result.ndim(), data_voxel_um);
  if (steps.center) offsets = bead_offset(result);
  if (!steps.resample && std::ranges::count(scales, 1.0) != result.ndim()) {
    warn("psf and the image differ in voxel size; set psf_resample to match them");
    std::ranges::fill(scales, 1.0);
  }
  for (int axis = 0; axis < result.ndim(); ++axis) {
    if (scales[axis] != 1 || std::abs(offsets[axis]) > 1e-3)
      result = resample_psf_axis(result, axis, offsets[axis], scales[axis]);
  }
  normalise_psf(result);
  return result;
}

std::vector<double> psf_widths(const Array& psf) {
  std::vector<double> widths(psf.ndim());
  for (int64_t i = 0; i < psf.count(); ++i) {
    for (int axis = 0; axis < psf.ndim(); ++axis) {
      widths[axis] += psf.data<float>()[i] * std::pow(position_of(psf, i, axis) - psf.shape(axis) / 2, 2);
    }
  }
  for (double& width : widths) width = std::sqrt(width);
  return widths;
}

}  // namespace voxelmill
