#include "voxelmill/report/html.hpp"

#include <png.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/version.hpp"
#include "voxelmill/report/json.hpp"
#include "voxelmill/report/markup.hpp"

namespace voxelmill {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin: 1.6rem 0 .4rem }
.warning { border-left: 4px solid #e5484d; padding-left: .8rem }
.side-by-side { display: grid; grid-auto-flow: column; grid-auto-columns: 1fr; gap: 1rem } figure { margin: 0 } img, svg { width: 100% }
svg text { font-size: 13px; fill: #4a5565 } table { border-collapse: collapse; width: 100% }
td, th { text-align: left; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid #dde2e8 } footer { margin-top: 2rem; color: #4a5565 }
</style>
)";

std::string data_address(const Array& gray) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(gray.shape(1));
  image.height = static_cast<png_uint_32>(gray.shape(0));
  image.format = PNG_FORMAT_GRAY;
  png_alloc_size_t size = 2 * gray.bytes() + 4 * gray.shape(0) + 1024;
  std::vector<uint8_t> bytes(size);
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, gray.data(), 0, nullptr) == 0) {
    fail(ErrorCode::kFile, "cannot make the report's picture: {}", image.message);
  }
  using namespace boost::archive::iterators;
  using Base64 = base64_from_binary<transform_width<const uint8_t*, 6, 8>>;
  return "data:image/png;base64," + std::string(Base64(bytes.data()), Base64(bytes.data() + size)) +
         std::string((3 - size % 3) % 3, '=');
}

std::string figure_html(const Figure& figure) {
  std::string html = fmt::format("<h2>{}</h2>\n<div class=\"side-by-side\">", escaped(figure.heading));
  for (const auto& [caption, gray] : figure.pictures) {
    html += fmt::format("<figure><img alt=\"{0}\" src=\"{1}\"><figcaption>{0}</figcaption></figure>\n",
                        escaped(caption), data_address(gray));
  }
  return html + "</div>\n";
}

std::string table_html(const std::string& heading, const Table& table) {
  std::string html = fmt::format("<h2>{}</h2>\n<table><tr>", escaped(heading));
  for (const std::string& column : table.columns) html += "<th>" + escaped(column);
  for (const std::vector<Fact>& row : table.rows) {
    html += "\n<tr>";
    for (const Fact& cell : row) {
      const auto* text = std::get_if<std::string>(&cell);
      html += "<td>" + escaped(text != nullptr ? *text : to_json(cell));
    }
  }
  return html + "\n</table>\n";
}

}  // namespace

std::string to_html(const std::string& title, const Report& report) {
  std::string page = kHead + fmt::format("<title>{0}</title>\n<h1>{0}</h1>\n", escaped(title));
  for (const std::string& warning : report.warnings)
    page += fmt::format("<p class=\"warning\">{}</p>\n", escaped(warning));
  for (const std::string& note : report.notes) page += fmt::format("<p>{}</p>\n", escaped(note));
  for (const Figure& figure : report.figures) page += figure_html(figure);
  for (const Chart& chart : report.charts)
    page += fmt::format("<h2>{}</h2>\n{}", escaped(chart.heading), chart_svg(chart));
  for (const auto& [heading, table] : report.listings) page += table_html(heading, table);
  return page + fmt::format("<footer>Voxelmill {}</footer></html>\n", version());
}

}  // namespace voxelmill
