#include "voxelmill/lightsheet/psf.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

std::span<float> values_of(const Array& array) { return {array.data<float>(), static_cast<size_t>(array.count())}; }

/// The position along `axis` of the element at `index` in C order.
int64_t position_of(const Array& array, int64_t index, int axis) {
  return index / (array.strides()[axis] / size_of(array.dtype())) % array.shape(axis);
}

float median_of(std::vector<float>& values) {
  std::nth_element(values.begin(), values.begin() + std::ssize(values) / 2, values.end());
  return values[values.size() / 2];
}

void remove_background(const Array& psf) {
  std::vector<float> shell;
  for (int64_t i = 0; i < psf.count(); ++i) {
    bool outermost = false;
    for (int axis = 0; axis < psf.ndim(); ++axis) {
      outermost |= psf.shape(axis) > 2 && position_of(psf, i, axis) % (psf.shape(axis) - 1) == 0;
    }
    if (outermost) shell.push_back(psf.data<float>()[i]);
  }
  if (shell.empty()) return;
  const float level = median_of(shell);
  // The spread is taken where the signal is not: below the median.
  double squares = 0;
  for (const float value : shell) squares += std::pow(std::min(value - level, 0.0F), 2);
  const double noise = std::sqrt(2 * squares / static_cast<double>(shell.size()));
  for (float& value : values_of(psf)) value = value - level > 3 * noise ? value - level : 0;
}

/// The mean of position^power along each axis, counted from the origin, with the excess over `floor` as weight.
std::vector<double> moments(const Array& psf, float floor, int power) {
  std::vector<double> sums(psf.ndim());
  double total = 0;
  for (int64_t i = 0; i < psf.count(); ++i) {
    const double weight = psf.data<float>()[i] - floor;
    for (int axis = 0; weight > 0 && axis < psf.ndim(); ++axis) {
      sums[axis] += weight * std::pow(position_of(psf, i, axis) - psf.shape(axis) / 2, power);
    }
    total += std::max(weight, 0.0);
  }
  for (double& sum : sums) sum /= total;
  return sums;
}

/// Keys's cubic, which unlike linear interpolation does not widen the PSF.
double cubic(double distance) {
  const double d = std::abs(distance);
  return d < 1 ? 1 + d * d * (1.5 * d - 2.5) : d < 2 ? -0.5 * (d - 1) * (d - 2) * (d - 2) : 0;
}

/// Samples one axis at `offset` from the origin, and at steps of `scale` on either side of that.
Array resample_axis(const Array& psf, int axis, double offset, double scale) {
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

/// A copy in float32, with its axes in the order (z,) y, x.
Array plain_copy(const Image& psf) {
  const Layout layout = psf.layout();
  require(element_count(layout.shape) > 0, "psf is empty: its shape is {}", to_text(layout.shape));
  require(!is_complex(layout.dtype), "psf is {}; it must be real", name_of(layout.dtype));
  Shape shape;
  std::string letters;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    const char letter = layout.axes[axis];
    if (layout.shape[axis] == 1 && letter != 'Y' && letter != 'X') continue;
    shape.push_back(layout.shape[axis]);
    letters += letter == 'I' ? 'Z' : letter;
  }
  require(letters == "YX" || letters == "ZYX",
          "psf has shape {} and axes '{}'; it must be one image (YX) or volume (ZYX)", to_text(layout.shape),
          layout.axes);
  Queue& queue = open_device("cpu").queue();
  Array copy = Array::empty(DType::kF32, shape);
  queue.copy(resident_as(queue, queue.to_host(psf.data), DType::kF32).reshape(shape), copy);
  require(std::ranges::all_of(values_of(copy), [](float value) { return std::isfinite(value); }),
          "psf holds NaN or infinity; it must be finite");
  return copy;
}

/// Zeroes negative values, and scales the rest to a sum of 1.
void normalise(const Array& psf) {
  const std::span<float> values = values_of(psf);
  for (float& value : values) value = std::max(value, 0.0F);
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  require(sum > 0, "psf is empty: it has no value above zero, or above its background");
  for (float& value : values) value = static_cast<float>(value / sum);
}

}  // namespace

Array prepare_psf(const Image& psf, const VoxelSize& data_voxel_um, const PsfSteps& steps) {
  Array result = plain_copy(psf);
  if (steps.remove_background) remove_background(result);
  const auto [lowest, highest] = std::ranges::minmax(values_of(result));
  if (highest > 0 && lowest < -1e-3 * highest) {
    warn("psf has negative values, which count as zero; set psf_remove_background if they are noise");
  }
  normalise(result);

  std::vector<double> offsets(result.ndim()), scales = voxel_ratios(psf, result.ndim(), data_voxel_um);
  if (steps.center) offsets = moments(result, std::ranges::max(values_of(result)) / 2, 1);
  if (!steps.resample && std::ranges::count(scales, 1.0) != result.ndim()) {
    warn("psf and the image differ in voxel size; set psf_resample to match them");
    std::ranges::fill(scales, 1.0);
  }
  for (int axis = 0; axis < result.ndim(); ++axis) {
    if (scales[axis] != 1 || std::abs(offsets[axis]) > 1e-3)
      result = resample_axis(result, axis, offsets[axis], scales[axis]);
  }
  normalise(result);
  return result;
}

std::vector<double> psf_widths(const Array& psf) {
  std::vector<double> widths = moments(psf, 0, 2);
  for (double& width : widths) width = std::sqrt(width);
  return widths;
}

}  // namespace voxelmill
