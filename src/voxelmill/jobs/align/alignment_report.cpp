#include "voxelmill/jobs/align/alignment_report.hpp"

#include <png.h>

#include <algorithm>
#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/core/version.hpp"

namespace voxelmill {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 1.6rem 0 .4rem }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem } figure { margin: 0 } img, svg { width: 100% }
svg text { font-size: 13px; fill: #4a5565 } table { border-collapse: collapse; width: 100% }
td, th { text-align: left; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid #dde2e8 } footer { margin-top: 2rem; color: #4a5565 }
</style>
)";

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char letter : printable(text)) {
    safe += std::string_view("<>&\"'").find(letter) == std::string_view::npos ? std::string(1, letter)
                                                                              : fmt::format("&#{:d};", letter);
  }
  return safe;
}

std::string data_address(const Array& gray) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(gray.shape(1));
  image.height = static_cast<png_uint_32>(gray.shape(0));
  image.format = PNG_FORMAT_GRAY;
  png_alloc_size_t size = 2 * gray.bytes() + 4 * gray.shape(0) + 1024;
  std::vector<uint8_t> bytes(size + 2);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, gray.data(), 0, nullptr) == 0) {
    fail(ErrorCode::kFile, "cannot make the report's picture: {}", image.message);
  }
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text = "data:image/png;base64,";
  for (size_t i = 0; i < size; i += 3) {
    const int three = bytes[i] << 16 | bytes[i + 1] << 8 | bytes[i + 2];
    for (size_t k = 0; k < 4; ++k) text += i + k > size ? '=' : kDigits[three >> (18 - 6 * k) & 63];
  }
  return text;
}

struct Line {
  const char* label;
  const char* color;
  std::function<double(const Registration&)> value_of;
};

/// 1, 2 or 5 times a power of ten, such that about five steps cover `span`.
double tick_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 5))), rest = span / 5 / power;
  return power * (rest > 5 ? 10 : rest > 2 ? 5 : rest > 1 ? 2 : 1);
}

/// Values against frame number, with a red band at each flagged frame.
std::string chart(const std::string& heading, const std::vector<Registration>& frames, const std::vector<Line>& lines) {
  constexpr double kLeft = 64, kRight = 930, kTop = 26, kBottom = 186;
  double low = 0, high = 1e-3;
  for (const Line& line : lines) {
    for (const Registration& frame : frames) {
      low = std::fmin(low, line.value_of(frame));
      high = std::fmax(high, line.value_of(frame));
    }
  }
  const double step = tick_step(high - low), last = std::max(static_cast<double>(frames.size()) - 1, 1.0);
  low = std::floor(low / step) * step;
  high = std::ceil(high / step) * step;
  const auto x_of = [&](double frame) { return kLeft + (kRight - kLeft) * frame / last; };
  const auto y_of = [&](double value) { return kBottom - (kBottom - kTop) * (value - low) / (high - low); };
  std::string svg = fmt::format("<h2>{0}</h2>\n<svg viewBox=\"0 0 950 226\" role=\"img\" aria-label=\"{0}\">", heading);
  for (int64_t k = std::lround(low / step); k <= std::lround(high / step); ++k) {
    const double value = static_cast<double>(k) * step;
    svg += fmt::format(
        R"(<path d="M{} {:.1f}H{}" stroke="#dde2e8"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)", kLeft,
        y_of(value), kRight, kLeft - 8, y_of(value) + 4, value);
  }
  for (int64_t frame = 0; frame < std::ssize(frames); frame += std::max<int64_t>(1, std::lround(tick_step(last / 2)))) {
    svg += fmt::format(R"(<text x="{:.1f}" y="204" text-anchor="middle">{}</text>)", x_of(static_cast<double>(frame)),
                       frame);
  }
  svg += R"(<text x="497" y="222" text-anchor="middle">frame</text>)";
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!frames[i].ok)
      svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e5484d" stroke-width="4" opacity=".5"/>)",
                         x_of(static_cast<double>(i)), kTop, kBottom);
  }
  for (const Line& line : lines) {
    std::string path;
    bool joined = false;
    for (size_t i = 0; i < frames.size(); ++i) {
      const double value = line.value_of(frames[i]);
      if (std::isfinite(value))
        path += fmt::format("{}{:.1f} {:.1f}h0", joined ? 'L' : 'M', x_of(static_cast<double>(i)), y_of(value));
      joined = std::isfinite(value);
    }
    svg += fmt::format(
        R"(<path d="{}" fill="none" stroke="{}" stroke-width="2" stroke-linecap="round" stroke-linejoin="round"/><text x="{}" y="14" style="fill:{}">{}</text>)",
        path, line.color, kLeft + 110 * static_cast<double>(&line - lines.data()), line.color, line.label);
  }
  return svg + "</svg>\n";
}

}  // namespace

std::string alignment_report(const std::string& title, const Alignment& alignment, const Preview& preview) {
  const std::vector<Registration>& frames = alignment.frames;
  const Point centre = Extent(alignment.frame_shape[0], alignment.frame_shape[1]).from_unit({0, 0});
  const auto flagged = std::count_if(frames.begin(), frames.end(), [](const Registration& frame) { return !frame.ok; });
  std::string page =
      kHead +
      fmt::format(
          "<title>Alignment of {0}</title>\n<h1>Alignment of {0}</h1>\n<p>{1} of {2} frames were aligned. {3}</p>\n",
          escaped(title), std::ssize(frames) - flagged, frames.size(),
          flagged > 0 ? "The others are marked in red, and listed below." : "None was flagged.");
  page += fmt::format("<h2>Mean of {} frames</h2>\n<div class=\"pair\">", preview.frames);
  for (const auto& [name, picture] : {std::pair{"Before", &preview.before}, std::pair{"After", &preview.after}}) {
    page += fmt::format("<figure><img alt=\"{0} alignment\" src=\"{1}\"><figcaption>{0}</figcaption></figure>\n", name,
                        data_address(*picture));
  }
  page += "</div>\n" +
          chart("Drift of the centre, in pixels", frames,
                {{"along x", "#1d63d8", [&](const Registration& r) { return r.matrix(centre).x - centre.x; }},
                 {"along y", "#b45309", [&](const Registration& r) { return r.matrix(centre).y - centre.y; }}});
  const auto degrees = [](const Registration& r) {
    return std::atan2(r.matrix[3] - r.matrix[1], r.matrix[0] + r.matrix[4]) * 180 / std::numbers::pi;
  };
  if (std::any_of(frames.begin(), frames.end(), degrees))
    page += chart("Rotation, in degrees", frames, {{"from x towards y", "#1d63d8", degrees}});
  page += chart("Uncertainty, in pixels", frames,
                {{"at the corners", "#1d63d8", [](const Registration& r) { return r.uncertainty_px; }}});
  if (flagged > 0) page += "<h2>Flagged frames</h2>\n<table><tr><th>Frame<th>Why<th>Transform used\n";
  for (size_t i = 0; i < frames.size(); ++i) {
    if (!frames[i].ok)
      page += fmt::format("<tr><td>{}<td>{}<td>{}\n", i, escaped(frames[i].reason),
                          frames[i].method == "neighbours" ? "from its neighbours" : "none");
  }
  return page + fmt::format("{}<footer>Voxelmill {}</footer></html>\n", flagged > 0 ? "</table>\n" : "", version());
}

}  // namespace voxelmill
