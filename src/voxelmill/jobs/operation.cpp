#include "voxelmill/jobs/operation.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/in_place.hpp"
#include "voxelmill/io/io.hpp"
#include "voxelmill/jobs/recon/scan_geometry.hpp"
#include "voxelmill/jobs/report_page.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

Image image_of(double number) {
  const Array scalar = Array::empty(DType::kF64, {});
  *scalar.data<double>() = number;
  return scalar;
}

}  // namespace

void Context::open_side_file(const std::string& option, const std::string& path) {
  require(!side_files.contains(path), "{} is {}, which another option writes too", option, path);
  side_files[path] = std::make_shared<PendingFile>(path, overwrite);
}

void Context::ask_for_page(PageRequest request) {
  if (request.path.empty()) return;
  check_page_name(request.path);
  open_side_file("report", request.path);
  page = std::move(request);
}

void Context::write_side_file(const std::string& path, std::string_view content) const {
  side_files.at(path)->write(0, content);
}

void Context::check_output(const std::string& path, const Outcome& outcome) const {
  check_in_place(path, *outcome.stage, outcome.stage->layout());
  for (const StagePtr& input : inputs) {
    if (&input->origin() != &outcome.stage->origin()) check_in_place(path, *input, outcome.stage->layout());
  }
}

Report Context::conclude(const Outcome& outcome, const std::function<void()>& commit_output,
                         const std::function<void(Report&)>& complete) {
  Report report = outcome.report ? outcome.report() : Report();
  report.warnings = earlier_warnings;
  if (Job* job = Job::current()) std::ranges::copy(job->warnings(), std::back_inserter(report.warnings));
  if (complete) complete(report);
  for (const auto& [path, file] : side_files) file->flush();
  if (commit_output) commit_output();
  for (const auto& [path, file] : std::exchange(side_files, {})) file->commit();
  return report;
}

void Operation::set(std::string_view name, const Value& value) {
  const Option& option = list_.find(name);
  if (option.kind != OptionKind::kImage && option.kind != OptionKind::kLazyImage) return option.set(value);
  image_paths_.erase(option.name);
  Value image = value;
  std::error_code ignored;
  // Beside words, a text that names no file is more likely a mistyped word.
  if (option.names_input_file(value) && (option.words.empty() || std::filesystem::exists(to_text(value), ignored))) {
    image = open(to_text(value));
    image_paths_[option.name] = to_text(value);
  } else if (const std::optional<double> number = parse_number(to_text(value)); number && option.words.empty()) {
    image = image_of(*number);
  }
  if (const auto* stage = std::get_if<StagePtr>(&image); stage != nullptr && option.kind == OptionKind::kImage) {
    image = evaluate(*stage, {.device = "cpu"});
  }
  option.set(image);
}

std::string Operation::settings() const {
  std::vector<std::string> words;
  for (const Option& option : list_.all()) {
    const std::string text = is_from_file(option.name) ? image_paths_.at(option.name) : to_text(option.get());
    if (text != "none" && !text.empty()) words.push_back(option.name + "=" + text);
  }
  return join(words, " ");
}

Outcome Operation::build(StagePtr input, Context& context) {
  for (const Option& option : list_.all()) {
    if (option.is_required) option.check();
    if (option.kind != OptionKind::kOutputPath) continue;
    const std::string path = to_text(option.get());
    if (!path.empty()) context.open_side_file(option.name, path);
  }
  context.inputs.push_back(input);
  return make(std::move(input), context);
}

std::vector<std::string> files_read_for(const Option& option, const Value& value) {
  if (!option.names_input_file(value)) return {};
  std::vector<std::string> paths{to_text(value)};
  if (option.kind == OptionKind::kGeometry) {
    const ScanGeometry file = ScanGeometry{.geometry = {paths[0]}}.completed();
    for (const std::string& named : {file.angles, file.vectors, file.shifts}) {
      if (!named.empty()) paths.push_back(named);
    }
  }
  return paths;
}

}  // namespace voxelmill
