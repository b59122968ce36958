#include "voxelmill/report/view.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/stream/axes.hpp"

namespace voxelmill {
namespace {

using Color = std::array<float, 3>;
constexpr int64_t kMostChannels = 8;
constexpr std::array<Color, kMostChannels> kChannelColors{
    {{0, 1, 0}, {1, 0, 1}, {0, 0.5F, 1}, {1, 1, 0}, {1, 0, 0}, {0, 1, 1}, {1, 0.5F, 0}, {1, 1, 1}}};

/// From the file, unless that gives none.
Color color_of(const Layout& layout, int64_t channel) {
  if (channel >= std::ssize(layout.channel_colors) || layout.channel_colors[channel].empty())
    return kChannelColors[channel];
  const auto part = [&](int at) {
    return static_cast<float>(std::stoi(layout.channel_colors[channel].substr(at, 2), nullptr, 16)) / 255;
  };
  return {part(1), part(3), part(5)};
}

std::pair<float, float> levels_of(const Array& values) {
  std::vector<float> sample;
  const int64_t step = values.count() / 50000 * 2 + 1;
  for (int64_t i = 0; i < values.count(); i += step) {
    if (std::isfinite(values.data<float>()[i])) sample.push_back(values.data<float>()[i]);
  }
  if (sample.empty()) return {0, 1};
  const auto ranked = [&](int64_t rank) {
    std::nth_element(sample.begin(), sample.begin() + rank, sample.end());
    return sample[rank];
  };
  const int64_t spared = std::ssize(sample) / 500;
  float low = ranked(spared), high = ranked(std::ssize(sample) - 1 - spared);
  // A few bright points are all that some images show.
  for (int64_t i = 0, count = high > low ? 0 : values.count(); i < count; ++i) {
    if (std::isfinite(values.data<float>()[i])) high = std::max(high, values.data<float>()[i]);
  }
  return {low, high};
}

/// The samples [first, end) that make pixel `index` of `pixels`.
std::pair<int64_t, int64_t> samples_of_pixel(int64_t index, int64_t pixels, int64_t samples) {
  const int64_t first = index * samples / pixels;
  return {first, std::max((index + 1) * samples / pixels, first + 1)};
}

}  // namespace

ViewAxes::ViewAxes(const Layout& layout) : channels(layout.has_color() ? layout.axis('S') : layout.axis('C')) {
  const int others = layout.ndim() - (layout.has_color() ? 1 : 0);
  if (others >= 2) {
    const std::vector<int> plane = spatial_axes(layout, 2, "a picture");
    rows = plane[0];
    columns = plane[1];
  } else if (others == 1) {
    columns = layout.axis('S') == 0 ? 1 : 0;
  }
  if (channels == rows || channels == columns) channels = -1;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    const char letter = layout.axes[axis];
    if (axis == rows || axis == columns || layout.shape[axis] < 2 || letter == 'C' || letter == 'S' || letter == 'M')
      continue;
    if (depth < 0 || letter == 'Z' || (layout.axes[depth] != 'Z' && layout.shape[axis] > layout.shape[depth]))
      depth = axis;
  }
  // Of a scan with a few rows, the sinogram says more than a view.
  if (depth >= 0 && layout.shape[rows] <= 4 && std::min(layout.shape[depth], layout.shape[columns]) >= 32)
    std::swap(rows, depth);
}

Levels Plane::levels() const {
  Levels all;
  if (is_ready || is_photograph) {
    all.assign(colors.size(), is_ready ? std::pair(0.0F, 255.0F) : levels_of(values));
    return all;
  }
  for (int64_t channel = 0; channel < values.shape(0); ++channel) all.push_back(levels_of(values[channel]));
  return all;
}

Array Plane::picture(const Levels& levels) const {
  const int64_t channels = values.shape(0), pixels = values[0].count(), samples = channels > 1 ? 3 : 1;
  std::vector<float> sums(pixels * samples);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const auto [low, high] = levels[channel];
    const double gain = high > low ? 255 / (static_cast<double>(high) - low) : 0;
    const Color color = channels > 1 ? colors[channel] : Color{1, 1, 1};
    const float* from = values[channel].data<float>();
    for (int64_t i = 0; i < pixels; ++i) {
      const auto scaled = static_cast<float>((static_cast<double>(from[i]) - low) * gain);
      const float shown = scaled > 0 ? std::min(scaled, 255.0F) : 0;
      for (int64_t sample = 0; sample < samples; ++sample) sums[i * samples + sample] += color[sample] * shown;
    }
  }
  Shape shape{values.shape(1), values.shape(2)};
  if (samples > 1) shape.push_back(samples);
  Array bytes = Array::empty(DType::kU8, shape);
  std::ranges::transform(sums, bytes.data<uint8_t>(),
                         [](float sum) { return static_cast<uint8_t>(std::min(sum + 0.5F, 255.0F)); });
  return bytes;
}

View::View(const Layout& layout, const Request& request)
    : layout_(layout),
      request_(request),
      channel_axis_(ViewAxes(layout).channels),
      sampler_(layout, choose_indices()) {}

std::vector<Shape> View::choose_indices() {
  const auto length = [&](int axis) {
    return axis < 0 ? 1 : std::min(layout_.shape[axis], request_.crop > 0 ? request_.crop : INT64_MAX);
  };
  const auto spacing = [&](int axis) {
    const auto found = axis < 0 ? layout_.voxel_size_um.end() : layout_.voxel_size_um.find(layout_.axes[axis]);
    return found == layout_.voxel_size_um.end() ? NAN : found->second;
  };
  const double ratio = spacing(request_.down) / spacing(request_.across);
  const double stretch = std::isnan(ratio) ? 1 : std::clamp(ratio, 1.0 / 16, 16.0);
  double height = static_cast<double>(length(request_.down)) * std::max(stretch, 1.0);
  const double width = static_cast<double>(length(request_.across)) / std::min(stretch, 1.0);
  // Time has no true proportion, so a short or long movie is made legible.
  if (request_.down >= 0 && layout_.axes[request_.down] == 'T' && request_.down == ViewAxes(layout_).depth)
    height = std::clamp(height, width / 2, width);
  const double scale = std::min(static_cast<double>(request_.longest_side) / std::max(height, width), 1.0);
  height_ = std::max<int64_t>(std::llround(scale * height), 1);
  width_ = std::max<int64_t>(std::llround(scale * width), 1);

  std::vector<Shape> indices;
  for (int axis = 0; axis < layout_.ndim(); ++axis) {
    const int64_t all = layout_.shape[axis];
    if (axis == request_.down || axis == request_.across) {
      const int64_t pixels = axis == request_.down ? height_ : width_;
      indices.push_back(spread_indices((all - length(axis)) / 2, length(axis), pixels * request_.samples_a_side));
    } else if (axis == channel_axis_) {
      // Alpha is left out.
      indices.push_back(index_range(0, layout_.has_color() ? (all < 3 ? 1 : 3) : std::min(all, kMostChannels)));
    } else {
      indices.push_back({axis == request_.axis ? request_.index : all / 2});
      const std::string name = layout_.axes[axis] == 'I'   ? "frame"
                               : layout_.axes[axis] == 'M' ? "tile"
                                                           : layout_.axes.substr(axis, 1);
      if (all > 1) place_ += fmt::format("{}{} {}", place_.empty() ? "" : ", ", name, indices.back()[0]);
    }
  }
  return indices;
}

Plane View::plane() const {
  const Array samples = sampler_.values();
  const auto count = [&](int axis) { return axis < 0 ? 1 : samples.shape(axis); };
  const auto stride = [&](int axis) { return axis < 0 ? 0 : samples.strides()[axis] / size_of(DType::kF32); };
  const int64_t channels = count(channel_axis_), row_stride = stride(request_.down),
                column_stride = stride(request_.across);
  Plane plane{.values = Array::empty(DType::kF32, {channels, height_, width_}),
              .is_photograph = layout_.has_color() && channels == 3};
  plane.is_ready = plane.is_photograph && layout_.dtype == DType::kU8;
  for (int64_t channel = 0; channel < channels; ++channel) {
    Color& color = plane.colors.emplace_back(plane.is_photograph ? Color{} : color_of(layout_, channel));
    if (plane.is_photograph) color[channel] = 1;
  }
  std::vector<std::pair<int64_t, int64_t>> columns(width_);
  for (int64_t x = 0; x < width_; ++x) columns[x] = samples_of_pixel(x, width_, count(request_.across));
  parallel_for(channels * height_, 64, [&](int64_t from, int64_t to) {
    for (int64_t row = from; row < to; ++row) {
      const auto [top, bottom] = samples_of_pixel(row % height_, height_, count(request_.down));
      const float* frame = samples.data<float>() + row / height_ * stride(channel_axis_);
      float* out = plane.values.data<float>() + row * width_;
      for (const auto& [left, right] : columns) {
        float sum = 0, known = 0;
        for (int64_t j = top; j < bottom; ++j) {
          for (int64_t i = left; i < right; ++i) {
            const float value = frame[j * row_stride + i * column_stride];
            if (!std::isnan(value)) sum += value, ++known;
          }
        }
        *out++ = sum / known;
      }
    }
  });
  return plane;
}

Array side_by_side(const std::vector<Array>& pictures) {
  constexpr int64_t kGap = 4;
  Shape shape = pictures[0].shape();
  shape[1] = -kGap;
  for (const Array& picture : pictures) {
    shape[0] = std::max(shape[0], picture.shape(0));
    shape[1] += picture.shape(1) + kGap;
  }
  Array sheet = Array::empty(DType::kU8, shape);
  std::fill_n(sheet.data<uint8_t>(), sheet.count(), 255);
  Box box = Box::whole(shape);
  for (const Array& picture : pictures) {
    box.size = picture.shape();
    copy_on_host(picture, sheet.view(box));
    box.start[1] += picture.shape(1) + kGap;
  }
  return sheet;
}

}  // namespace voxelmill
