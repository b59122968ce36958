#include "voxelmill/jobs/batch_index.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/jobs/pipeline.hpp"
#include "voxelmill/jobs/report_page.hpp"
#include "voxelmill/report/markup.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

constexpr std::string_view kSummaryEnding = ".summary.json";

/// Of the result: the last picture of the first figure.
std::string thumbnail_of(const Report& report) {
  if (report.figures.empty() || report.figures[0].pictures.empty()) return "";
  const Figure& figure = report.figures[0];
  const Array& pixels =
      figure.is_series ? figure.pictures[figure.pictures.size() / 2].gray : figure.pictures.back().gray;
  const int64_t longer = std::max({pixels.shape(0), pixels.shape(1), int64_t{128}});
  const Shape shape{ceil_div(128 * pixels.shape(0), longer), ceil_div(128 * pixels.shape(1), longer)};
  const StagePtr picture = stage_of(pixels.ndim() == 3 ? Image::color(pixels) : Image(pixels));
  return png_address(evaluate(resize(picture, {.shape = shape}), {.device = "cpu"}).data);
}

void replace_file(const std::string& path, const std::string& content) {
  PendingFile file(path, true);
  file.write(0, content);
  file.commit();
}

}  // namespace

BatchIndex::BatchIndex(std::string path, const std::vector<std::string>& inputs, bool overwrite)
    : path_(std::move(path)), overwrite_(overwrite) {
  check_page_name(path_);
  require(path_.find("{name}") == std::string::npos,
          "report is {}; give the name of one index page, and each input's page goes into a folder beside it", path_);
  check_replaceable(path_);
  const std::string folder = std::filesystem::path(path_).stem().string() + "_pages/";
  std::set<std::string> taken;
  for (const std::string& input : inputs) {
    std::string name = bare_name(input);
    while (!taken.insert(name).second) name += '_';
    pages_[input] = folder + name;
  }
  std::error_code failed;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path() / folder, failed);
  if (failed) fail(ErrorCode::kFile, "cannot make the folder for the pages of {}: {}", path_, failed.message());
}

std::string BatchIndex::path_of(const std::string& input, std::string_view ending) const {
  return (std::filesystem::path(path_).parent_path() / pages_.at(input)).string().append(ending);
}

void BatchIndex::check_replaceable(const std::string& path) const {
  if (!overwrite_ && std::filesystem::exists(path) && !is_report_page(InputFile(path).head(256)))
    fail(ErrorCode::kFile, "{} exists, and is no report; pass --overwrite to replace it", path);
}

std::string BatchIndex::clear_page(const std::string& input) const {
  std::string page = path_of(input, ".html");
  check_replaceable(page);
  std::filesystem::remove(path_of(input, kSummaryEnding));
  std::filesystem::remove(page);
  return page;
}

void BatchIndex::add_done(const std::string& input, const Report& report, const std::string& fingerprint) {
  const IndexEntry entry{input, pages_.at(input) + ".html", "", report.warnings, report.notes, thumbnail_of(report)};
  const nlohmann::json summary{{"fingerprint", fingerprint},
                               {"warnings", entry.warnings},
                               {"notes", entry.notes},
                               {"thumbnail", entry.thumbnail}};
  replace_file(path_of(input, kSummaryEnding), summary.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  entries_.push_back(entry);
}

void BatchIndex::add_skipped(const std::string& input, const std::string& fingerprint) {
  const std::string path = path_of(input, kSummaryEnding);
  const nlohmann::json summary =
      nlohmann::json::parse(std::filesystem::exists(path) ? InputFile(path).head(1 << 24) : "", nullptr, false);
  if (!summary.is_object() || summary.value("fingerprint", "") != fingerprint) {
    entries_.push_back(
        {.input = input,
         .warnings = {"an earlier run made this result without a report, so its warnings are not known"}});
    return;
  }
  const std::vector<std::string> none;
  entries_.push_back({input, pages_.at(input) + ".html", "", summary.value("warnings", none),
                      summary.value("notes", none), summary.value("thumbnail", "")});
}

void BatchIndex::add_failed(const std::string& input, const std::string& error) {
  entries_.push_back({.input = input, .error = error});
}

void BatchIndex::write(const std::string& title, const Verbatim& appendix) const {
  replace_file(path_, index_html(title, entries_, appendix));
}

}  // namespace voxelmill
