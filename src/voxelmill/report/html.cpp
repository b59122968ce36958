#include "voxelmill/report/html.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/core/version.hpp"
#include "voxelmill/report/markup.hpp"

namespace voxelmill {
namespace {

constexpr std::string_view kGenerator = R"(<meta name="generator" content="Voxelmill">)";
constexpr size_t kMostListed = 12;

// Within a notebook, the rules must reach nothing but the report.
constexpr std::string_view kStyle = R"(<style>
.voxelmill { font: 16px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 66rem; margin: 0 auto; padding: .5rem 1rem; overflow-wrap: anywhere }
.voxelmill h1 { font-size: 1.5rem } .voxelmill h2 { font-size: 1.1rem; margin: 1.6rem 0 .4rem } .voxelmill p { margin: .3rem 0 }
.voxelmill .warning, .voxelmill .error { border-left: 4px solid #d97706; background: #fff7e8; padding: .3rem .8rem }
.voxelmill .error { border-color: #e5484d; background: #fff0f0 }
.voxelmill .side-by-side { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: 1rem }
.voxelmill figure { margin: 0 } .voxelmill figcaption, .voxelmill footer { font-size: .875rem; color: #4a5565 }
.voxelmill figure img { display: block; width: 100%; max-height: 32rem; object-fit: contain; object-position: left top }
.voxelmill img.small { image-rendering: pixelated } .voxelmill .series img { max-height: 78vh }
.voxelmill .series figcaption { font-size: 1.1rem; color: inherit } .voxelmill input { width: 100%; margin: .4rem 0 }
.voxelmill svg { width: 100% } .voxelmill svg text { font-size: 13px; fill: #4a5565 }
.voxelmill table { border-collapse: collapse; width: 100% } .voxelmill td img { width: 8rem; height: 8rem; object-fit: contain }
.voxelmill td, .voxelmill th { text-align: left; vertical-align: top; padding: .25rem .8rem .25rem 0; border-bottom: 1px solid #dde2e8 }
.voxelmill td:first-child { overflow-wrap: normal }
.voxelmill pre { background: #f3f5f8; padding: .6rem .8rem; white-space: pre-wrap } .voxelmill footer { margin: 2rem 0 }
</style>
)";

/// Shows the figure that the slider points at. It is the only script of any page.
constexpr std::string_view kSlide =
    "this.parentNode.querySelectorAll('figure').forEach((figure, i) => figure.hidden = i != this.value)";

std::string page_html(const std::string& title, const std::string& body, const Verbatim& appendix) {
  std::string page = fmt::format(R"(<!doctype html>
<html lang="en"><meta charset="utf-8">{}<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src-attr 'unsafe-inline'">
<title>{}</title>
{}<main class="voxelmill"><h1>{}</h1>
{})",
                                 kGenerator, escaped(title), kStyle, escaped(title), body);
  for (const auto& [heading, text] : appendix) {
    std::vector<std::string> lines = split(text, "\n");
    std::ranges::transform(lines, lines.begin(), escaped);
    page += fmt::format("<h2>{}</h2>\n<pre>{}</pre>\n", escaped(heading), join(lines, "\n"));
  }
  return page + fmt::format("<footer>Voxelmill {}</footer></main></html>\n", version());
}

std::string paragraphs(const std::vector<std::string>& texts, std::string_view attributes = "") {
  std::string html;
  for (const std::string& text : texts) html += fmt::format("<p{}>{}</p>\n", attributes, escaped(text));
  return html;
}

std::string figures_html(const std::vector<Figure>& figures) {
  std::vector<const Array*> pictures;
  for (const Figure& figure : figures) {
    for (const Figure::Picture& picture : figure.pictures) pictures.push_back(&picture.gray);
  }
  std::vector<std::string> addresses(pictures.size());
  parallel_for(std::ssize(pictures), 1, [&](int64_t i, int64_t) { addresses[i] = png_address(*pictures[i]); });

  std::string html;
  auto address = addresses.begin();
  for (const Figure& figure : figures) {
    const size_t count = figure.pictures.size();
    if (!figure.heading.empty()) html += fmt::format("<h2>{}</h2>\n", escaped(figure.heading));
    html +=
        figure.is_series
            ? fmt::format(
                  R"(<div class="series"><input type="range" aria-label="{}" autocomplete="off" max="{}" value="{}" oninput="{}">)",
                  escaped(figure.heading), count - 1, count / 2, kSlide)
            : R"(<div class="side-by-side">)";
    for (size_t i = 0; i < count; ++i) {
      const auto& [caption, pixels] = figure.pictures[i];
      const std::string image = fmt::format(R"(<img {}alt="{}" src="{}">)",
                                            pixels.shape(1) <= 256 && pixels.shape(0) <= 256 ? R"(class="small" )" : "",
                                            escaped(caption), *address++);
      const std::string text = "<figcaption>" + escaped(caption) + "</figcaption>";
      html += fmt::format("<figure{}>{}</figure>\n", figure.is_series && i != count / 2 ? " hidden" : "",
                          figure.is_series ? text + image : image + text);
    }
    html += "</div>\n";
  }
  return html;
}

/// For people: numbers to five digits, and the start of a long list.
template <class T>
std::string fact_text(const T& value) {
  if constexpr (std::is_same_v<T, Fact>) {
    return std::visit([](const auto& held) { return fact_text(held); }, value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::isnan(value) ? "unknown" : fmt::format("{:.5g}", value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return fmt::format("{}", value);
  } else {
    std::vector<std::string> items;
    for (size_t i = 0; i < std::min(value.size(), kMostListed); ++i) items.push_back(fact_text(value[i]));
    if (value.size() > kMostListed) items.push_back(fmt::format("… ({} in all)", value.size()));
    return join(items, std::is_arithmetic_v<typename T::value_type> ? ", " : "; ");
  }
}

std::string table_html(const std::string& heading, const Table& table) {
  std::string html = fmt::format("<h2>{}</h2>\n<table><tr>", escaped(heading));
  for (const std::string& column : table.columns) html += "<th>" + escaped(column);
  for (const std::vector<Fact>& row : table.rows) {
    html += "\n<tr>";
    for (const Fact& cell : row) {
      const std::string text = fact_text(cell);
      html += "<td>" + escaped(text.empty() ? "none" : text);
    }
  }
  return html + "\n</table>\n";
}

std::string body_html(const Report& report) {
  std::string html =
      paragraphs(report.warnings, R"( class="warning")") + paragraphs(report.notes) + figures_html(report.figures);
  for (const Chart& chart : report.charts)
    html += fmt::format("<h2>{}</h2>\n{}", escaped(chart.heading), chart_svg(chart));
  for (const auto& [heading, table] : report.listings) html += table_html(heading, table);
  Table values{{"Name", "Value"}};
  for (const auto& [name, value] : report.values) values.rows.push_back({name, value});
  return values.rows.empty() ? html : html + table_html("What was found and chosen", values);
}

/// A relative path as an address, in which no name can pass for a scheme, a query or a fragment.
std::string address_of(const std::string& path) {
  std::string address;
  for (const unsigned char byte : path) {
    const bool is_plain = (byte < 128 && std::isalnum(byte) != 0) ||
                          std::string_view("/._-").find(static_cast<char>(byte)) != std::string_view::npos;
    address += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return address;
}

}  // namespace

std::string to_html(const std::string& title, const Report& report, const Verbatim& appendix) {
  return page_html(title, body_html(report), appendix);
}

std::string to_html_fragment(const Report& report) {
  return fmt::format("{}<div class=\"voxelmill\">{}</div>", kStyle, body_html(report));
}

std::string index_html(const std::string& title, std::vector<IndexEntry> entries, const Verbatim& appendix) {
  const auto rank = [](const IndexEntry& entry) { return !entry.error.empty() ? 0 : !entry.warnings.empty() ? 1 : 2; };
  std::ranges::stable_sort(entries, {}, rank);
  std::string html =
      fmt::format("<p>{} failed, {} with warnings, {} without</p>\n<table>", std::ranges::count(entries, 0, rank),
                  std::ranges::count(entries, 1, rank), std::ranges::count(entries, 2, rank));
  for (const IndexEntry& entry : entries) {
    const auto linked = [&](const std::string& inner) {
      return entry.page.empty() ? inner : fmt::format(R"(<a href="{}">{}</a>)", address_of(entry.page), inner);
    };
    const std::string image = fmt::format(R"(<img alt="{}" src="{}">)", escaped(entry.input), escaped(entry.thumbnail));
    html += fmt::format("\n<tr><td style=\"width: 8rem\">{}<td><b>{}</b>\n",
                        entry.thumbnail.empty() ? "" : linked(image), linked(escaped(entry.input)));
    if (!entry.error.empty()) html += paragraphs({entry.error}, R"( class="error")");
    html += paragraphs(entry.warnings, R"( class="warning")") + paragraphs(entry.notes);
  }
  return page_html(title, html + "</table>\n", appendix);
}

bool is_report_page(std::string_view head) { return head.find(kGenerator) != std::string_view::npos; }

}  // namespace voxelmill
