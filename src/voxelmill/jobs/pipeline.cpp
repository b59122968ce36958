#include "voxelmill/jobs/pipeline.hpp"

#include <algorithm>
#include <filesystem>

#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/text/recipe.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/jobs/file_job.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlaceholder = "{name}";

bool depends_on_input(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr && text->find(kPlaceholder) != std::string::npos;
}

/// Sets an option, unless it is a file that only the input will name. Returns whether it did.
bool set_early(Operation& operation, const std::string& name, const Value& value) {
  const bool later = operation.options().find(name).names_input_file(value) && depends_on_input(value);
  if (!later) operation.set(name, value);
  return !later;
}

/// Collects the mistakes of a recipe, so that they can all be mended at once.
class Mistakes {
 public:
  explicit Mistakes(std::string path) : path_(std::move(path)) {}

  std::string place(int line) const { return fmt::format("{}, line {}: ", path_, line); }

  /// Returns whether `body` succeeded.
  bool attempt(int line, const std::function<void()>& body) {
    try {
      body();
      return true;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kCancelled) throw;
      found_.push_back(place(line) + error.what());
      return false;
    }
  }

  template <class Options>
  void set_all(Options& options, const std::vector<Recipe::Entry>& entries) {
    OptionList list;
    options.describe(list);
    for (const Recipe::Entry& entry : entries) {
      attempt(entry.line, [&] {
        require(entry.key != "overwrite", "a recipe cannot allow overwriting; pass --overwrite (overwrite=True)");
        list.find(entry.key).set(entry.value);
      });
    }
  }

  void report() const { require(found_.empty(), "{}", join(found_, " | ")); }

 private:
  std::string path_;
  std::vector<std::string> found_;
};

/// A file that is named relative to the recipe, if it is there.
Value beside(const std::string& recipe, const Option& option, const Value& value) {
  if (recipe.empty() || !option.names_input_file(value)) return value;
  const fs::path path = fs::path(recipe).parent_path() / to_text(value);
  std::error_code ignored;
  return fs::exists(path, ignored) ? Value(path.string()) : value;
}

}  // namespace

Pipeline Pipeline::load(const std::string& path) { return parse(read_text(path), path); }

Pipeline Pipeline::parse(std::string_view text, const std::string& path) {
  const Recipe recipe = parse_recipe(text, path);
  Pipeline pipeline;
  Mistakes mistakes(path);
  mistakes.set_all(pipeline.reading, recipe.input);
  for (const Recipe::Step& step : recipe.steps) {
    Link link{.name = to_text(step.operation.value), .place = mistakes.place(step.operation.line), .recipe = path};
    std::replace(link.name.begin(), link.name.end(), '-', '_');
    std::unique_ptr<Operation> operation;
    if (!mistakes.attempt(step.operation.line, [&] { operation = find_operation(link.name).make(); })) continue;
    bool whole = true;
    for (const Recipe::Entry& entry : step.options) {
      whole &= mistakes.attempt(entry.line, [&] {
        link.settings.emplace_back(entry.key, entry.value);
        const Value value = beside(path, operation->options().find(entry.key), entry.value);
        if (!set_early(*operation, entry.key, value)) whole = false;
      });
    }
    if (whole) mistakes.attempt(step.operation.line, [&] { operation->options().check(); });
    pipeline.links_.push_back(std::move(link));
  }
  mistakes.set_all(pipeline.writing, recipe.output);
  mistakes.report();
  return pipeline;
}

Pipeline& Pipeline::then(std::string_view operation, Settings settings) {
  const std::unique_ptr<Operation> trial = find_operation(operation).make();
  bool whole = true;
  for (const auto& [name, value] : settings) whole &= set_early(*trial, name, value);
  if (whole) trial->options().check();
  append({std::string(operation), std::move(settings)});
  return *this;
}

Pipeline& Pipeline::then(std::string name, Build function) {
  require(function != nullptr, "the step {} has no function", name);
  append({std::move(name), {}, std::move(function)});
  return *this;
}

void Pipeline::append(Link link) {
  require(links_.size() < kMostSteps, "a pipeline may have at most {} steps", kMostSteps);
  links_.push_back(std::move(link));
}

Value Pipeline::resolved(const Link& link, const Option& option, const Value& value, const std::string& input) {
  if (!depends_on_input(value)) return beside(link.recipe, option, value);
  require(!input.empty(), "{} holds {{name}}, but the input is no file", option.name);
  return beside(link.recipe, option, with_name_of(input, to_text(value)));
}

Outcome Pipeline::build(StagePtr input, Context& context, const Observer& observer) const {
  StagePtr stage = input ? std::move(input) : open(context.input_path, reading);
  if (observer) observer("input", stage->layout());
  std::vector<std::function<Report()>> reports;
  bool splits = true;
  std::vector<std::string> frame_labels;
  for (const Link& link : links_) {
    try {
      if (link.function) {
        stage = link.function(stage);
        splits = false;
      } else {
        const std::shared_ptr<Operation> operation = context.operations.emplace_back(find_operation(link.name).make());
        for (const auto& [name, value] : link.settings)
          operation->set(name, resolved(link, operation->options().find(name), value, context.input_path));
        const Outcome outcome = operation->build(stage, context);
        stage = outcome.stage;
        splits = splits && outcome.splits();
        if (!outcome.frame_labels.empty()) frame_labels = outcome.frame_labels;
        if (outcome.report) reports.push_back(outcome.report);
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kArgument) throw;
      fail(error.code(), "{}in step {} ({}): {}", link.place, &link - links_.data() + 1, link.name, error.what());
    }
    if (observer) observer(link.name, stage->layout());
  }
  const auto merged = [reports] {
    Report all;
    for (const auto& report : reports) all.merge(report());
    return all;
  };
  if (stage->layout().ndim() < 3 || stage->layout().shape[0] != std::ssize(frame_labels)) frame_labels.clear();
  return {stage, merged, splits, frame_labels};
}

Image Pipeline::apply(const Image& image, const Execution& execution) const {
  const Job job(execution);
  Context context{.execution = execution, .overwrite = writing.overwrite, .wants_report = false};
  const Outcome outcome = build(stage_of(image), context);
  Image result = evaluate(outcome.stage, execution);
  context.conclude(outcome);
  return result;
}

Report Pipeline::run(const std::string& input, const std::string& output, const Execution& execution) const {
  const Job job(execution);
  Context context{.execution = execution, .input_path = input, .overwrite = writing.overwrite};
  context.ask_for_page(page_request());
  return write_outcome(output, build(nullptr, context), context, write_options(), execution);
}

PageRequest Pipeline::page_request() const {
  std::vector<std::string> names;
  names.reserve(links_.size());
  for (const Link& link : links_) names.push_back(link.name);
  return {report, join(names, ", "), {{"Steps", write_options().history}}};
}

WriteOptions Pipeline::write_options() const {
  std::vector<std::string> steps;
  for (const Link& link : links_) {
    std::string& words = steps.emplace_back(link.name);
    for (const auto& [name, value] : link.settings) words += fmt::format(" {}={}", name, to_text(value));
  }
  WriteOptions options = writing;
  options.history = join(steps, " | ");
  return options;
}

void Pipeline::for_each_setting(const std::string& input,
                                const std::function<void(const Option&, const Value&)>& visit) const {
  for (const Link& link : links_) {
    if (link.function) continue;
    const std::unique_ptr<Operation> operation = find_operation(link.name).make();
    for (const auto& [name, value] : link.settings) {
      const Option& option = operation->options().find(name);
      visit(option, resolved(link, option, value, input));
    }
  }
}

std::vector<std::string> Pipeline::files(const std::string& input) const {
  std::vector<std::string> paths;
  for_each_setting(input, [&](const Option& option, const Value& value) {
    std::ranges::copy(files_read_for(option, value), std::back_inserter(paths));
  });
  return paths;
}

std::vector<std::string> Pipeline::side_files(const std::string& input) const {
  std::vector<std::string> paths;
  for_each_setting(input, [&](const Option& option, const Value& value) {
    const auto* path = std::get_if<std::string>(&value);
    if (option.kind == OptionKind::kOutputPath && path != nullptr && !path->empty()) paths.push_back(*path);
  });
  return paths;
}

std::string bare_name(const std::string& path) {
  fs::path name = without_slash(path);
  // A glob goes by its folder.
  std::error_code ignored;
  if (name.filename().string().find_first_of("*?") != std::string::npos && !fs::exists(name, ignored))
    name = name.parent_path();
  name = fs::path(without_slash(fs::absolute(name / ".").lexically_normal())).filename();
  if (fs::is_directory(path, ignored) && name.extension() != ".zarr") return name;
  if (name.extension() == ".gz") name = name.stem();
  name = name.stem();
  return name.extension() == ".ome" ? name.stem() : name;
}

std::string with_name_of(const std::string& input, std::string text) {
  const std::string name = bare_name(input);
  for (size_t at = text.find(kPlaceholder); at != std::string::npos; at = text.find(kPlaceholder, at + name.size())) {
    text.replace(at, kPlaceholder.size(), name);
  }
  return text;
}

}  // namespace voxelmill
