#include "voxelmill/report/markup.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

constexpr std::array kLineColors{"#1d63d8", "#b45309", "#15803d", "#7e22ce"};

/// Maps the values along one side of a chart to its pixels.
class ChartScale {
 public:
  ChartScale(double first_pixel, double last_pixel) : first_pixel_(first_pixel), last_pixel_(last_pixel) {}

  void include(double value) {
    if (!std::isfinite(value)) return;
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }

  /// About `count` round values, at steps of 1, 2 or 5 times a power of ten. With `widens`, they enclose the values.
  std::vector<double> ticks(int count, double least_step, bool widens) {
    if (low_ > high_) low_ = high_ = 0;
    // Differences that are only rounding must not fill the chart.
    high_ = std::max({high_, low_ + least_step, low_ + 1e-3 * std::abs(low_)});
    if (high_ == low_) high_ = 1;
    const double wanted = (high_ - low_) / count, power = std::pow(10, std::floor(std::log10(wanted))),
                 rest = wanted / power;
    const double step = std::max(power * (rest > 5 ? 10 : rest > 2 ? 5 : rest > 1 ? 2 : 1), least_step);
    const int64_t first = std::llround(widens ? std::floor(low_ / step) : std::ceil(low_ / step));
    const int64_t last = std::llround(widens ? std::ceil(high_ / step) : std::floor(high_ / step));
    std::vector<double> values;
    for (int64_t k = first; k <= last; ++k) include(values.emplace_back(static_cast<double>(k) * step));
    return values;
  }

  double operator()(double value) const {
    return std::lerp(first_pixel_, last_pixel_, (value - low_) / (high_ - low_));
  }

 private:
  double first_pixel_, last_pixel_;
  double low_ = HUGE_VAL, high_ = -HUGE_VAL;
};

}  // namespace

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : boost::locale::conv::utf_to_utf<char>(printable(text))) {
    safe += std::string_view("<>&\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                              : fmt::format("&#{:d};", letter);
  }
  return safe;
}

std::string png_address(const Array& pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(pixels.shape(1));
  image.height = static_cast<png_uint_32>(pixels.shape(0));
  image.format = pixels.ndim() == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = 2 * pixels.bytes() + 4 * pixels.shape(0) + 1024;
  std::vector<uint8_t> bytes(size);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    fail(ErrorCode::kFile, "cannot make the report's picture: {}", image.message);
  }
  using namespace boost::archive::iterators;
  using Base64 = base64_from_binary<transform_width<const uint8_t*, 6, 8>>;
  return "data:image/png;base64," + std::string(Base64(bytes.data()), Base64(bytes.data() + size)) +
         std::string((3 - size % 3) % 3, '=');
}

std::string chart_svg(const Chart& chart) {
  constexpr double kLeft = 72, kRight = 920, kTop = 26, kBottom = 186;
  const auto place_of = [&](size_t index) {
    return index < chart.places.size() ? chart.places[index] : static_cast<double>(index);
  };
  ChartScale x_of(kLeft, kRight), y_of(kBottom, kTop);
  for (const Chart::Line& line : chart.lines) {
    for (size_t i = 0; i < line.values.size(); ++i) {
      x_of.include(place_of(i));
      y_of.include(line.values[i]);
    }
  }
  std::string svg = fmt::format("<svg viewBox=\"0 0 950 226\" role=\"img\" aria-label=\"{}\">", escaped(chart.heading));
  for (const double value : y_of.ticks(5, 0, true)) {
    svg += fmt::format(
        R"(<path d="M{} {:.1f}H{}" stroke="#dde2e8"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)", kLeft,
        y_of(value), kRight, kLeft - 8, y_of(value) + 4, value);
  }
  for (const double value : x_of.ticks(10, chart.places.empty() ? 1 : 0, false))
    svg += fmt::format(R"(<text x="{:.1f}" y="204" text-anchor="middle">{:g}</text>)", x_of(value), value);
  svg += fmt::format(R"(<text x="497" y="222" text-anchor="middle">{}</text>)", escaped(chart.index_label));
  for (const int64_t i : chart.marked) {
    svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e5484d" stroke-width="4" opacity=".5"/>)", x_of(place_of(i)),
                       kTop, kBottom);
  }
  std::string legend;
  for (size_t number = 0; number < chart.lines.size(); ++number) {
    const Chart::Line& line = chart.lines[number];
    const char* color = kLineColors[number % kLineColors.size()];
    std::string path;
    bool joined = false;
    for (size_t i = 0; i < line.values.size(); ++i) {
      const double value = line.values[i];
      if (std::isfinite(value))
        path += fmt::format("{}{:.1f} {:.1f}h0", joined ? 'L' : 'M', x_of(place_of(i)), y_of(value));
      joined = std::isfinite(value);
    }
    svg += fmt::format(
        R"(<path d="{}" fill="none" stroke="{}" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/>)",
        path, color);
    legend +=
        fmt::format(R"(<tspan dx="{}" style="fill:{}">{}</tspan>)", number > 0 ? 24 : 0, color, escaped(line.label));
  }
  return svg + fmt::format(R"(<text x="{}" y="14">{}</text></svg>)", kLeft, legend) + "\n";
}

}  // namespace voxelmill
