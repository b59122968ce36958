#include "voxelmill/report/markup.hpp"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

constexpr std::array kLineColors{"#1d63d8", "#b45309", "#15803d", "#7e22ce"};

/// 1, 2 or 5 times a power of ten, such that about five steps cover `span`.
double tick_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5))), rest = span / 5 / power;
  return power * (rest > 5 ? 10 : rest > 2 ? 5 : rest > 1 ? 2 : 1);
}

}  // namespace

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : boost::locale::conv::utf_to_utf<char>(printable(text))) {
    safe += std::string_view("<>&\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                              : fmt::format("&#{:d};", letter);
  }
  return safe;
}

std::string chart_svg(const Chart& chart) {
  constexpr double kLeft = 64, kRight = 930, kTop = 26, kBottom = 186;
  double low = 0, high = 1e-3;
  int64_t length = 0;
  for (const Chart::Line& line : chart.lines) {
    length = std::max(length, std::ssize(line.values));
    for (const double value : line.values) {
      if (!std::isfinite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }
  const double step = tick_step(high - low), last = std::max(static_cast<double>(length) - 1, 1.0);
  low = std::floor(low / step) * step;
  high = std::ceil(high / step) * step;
  const auto x_of = [&](double index) { return kLeft + (kRight - kLeft) * index / last; };
  const auto y_of = [&](double value) { return kBottom - (kBottom - kTop) * (value - low) / (high - low); };
  std::string svg = fmt::format("<svg viewBox=\"0 0 950 226\" role=\"img\" aria-label=\"{}\">", escaped(chart.heading));
  for (int64_t k = std::lround(low / step); k <= std::lround(high / step); ++k) {
    const double value = static_cast<double>(k) * step;
    svg += fmt::format(
        R"(<path d="M{} {:.1f}H{}" stroke="#dde2e8"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)", kLeft,
        y_of(value), kRight, kLeft - 8, y_of(value) + 4, value);
  }
  for (int64_t index = 0; index < length; index += std::max<int64_t>(1, std::lround(tick_step(last / 2)))) {
    svg += fmt::format(R"(<text x="{:.1f}" y="204" text-anchor="middle">{}</text>)", x_of(static_cast<double>(index)),
                       index);
  }
  svg += fmt::format(R"(<text x="497" y="222" text-anchor="middle">{}</text>)", escaped(chart.index_label));
  for (const int64_t i : chart.marked) {
    svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e5484d" stroke-width="4" opacity=".5"/>)",
                       x_of(static_cast<double>(i)), kTop, kBottom);
  }
  for (size_t number = 0; number < chart.lines.size(); ++number) {
    const Chart::Line& line = chart.lines[number];
    const char* color = kLineColors[number % kLineColors.size()];
    std::string path;
    bool joined = false;
    for (size_t i = 0; i < line.values.size(); ++i) {
      const double value = line.values[i];
      if (std::isfinite(value))
        path += fmt::format("{}{:.1f} {:.1f}h0", joined ? 'L' : 'M', x_of(static_cast<double>(i)), y_of(value));
      joined = std::isfinite(value);
    }
    svg += fmt::format(
        R"(<path d="{}" fill="none" stroke="{}" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/><text x="{}" y="14" style="fill:{}">{}</text>)",
        path, color, kLeft + 110 * static_cast<double>(number), color, escaped(line.label));
  }
  return svg + "</svg>\n";
}

}  // namespace voxelmill
