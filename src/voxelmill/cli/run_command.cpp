// The run subcommand: one recipe on one input or on many.
#include <algorithm>
#include <filesystem>

#include "voxelmill/cli/file_job.hpp"
#include "voxelmill/cli/json_output.hpp"
#include "voxelmill/cli/signals.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/folder.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/jobs/batch_index.hpp"
#include "voxelmill/jobs/fingerprint.hpp"
#include "voxelmill/jobs/pipeline.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::cli {
namespace {

namespace fs = std::filesystem;

struct RunOptions {
  bool dry_run = false;

  void describe(OptionList& list) {
    list.add("dry_run", dry_run, "Print shapes, memory and output size, and write nothing");
  }
};

struct Task {
  std::string input;
  std::string output;
};

void print_plan(const Pipeline& pipeline, const Task& task, const CommonOptions& common) {
  const Execution execution = execution_of(common);
  const Job job(execution);
  Context context{.execution = execution, .input_path = task.input, .overwrite = true};
  std::vector<std::pair<std::string, Layout>> rows;
  const auto add_row = [&](const std::string& step, const Layout& result) { rows.emplace_back(step, result); };
  const StagePtr stage = pipeline.build(nullptr, context, add_row).stage;
  // The sink knows whether the format can hold the result, and what tiles it needs. It leaves nothing.
  WriteOptions writing = pipeline.write_options();
  writing.overwrite = true;
  std::error_code ignored;
  const bool reachable = fs::is_directory(fs::path(place_of_output(task.output)).parent_path() / ".", ignored);
  const std::unique_ptr<Sink> sink = reachable ? create(task.output, stage->layout(), writing) : nullptr;
  const PumpPlan plan = plan_pump(*stage, sink.get(), execution);
  const bool exists = fs::exists(place_of_output(task.output), ignored);
  if (common.json) {
    Json result = layout_json(task.output, stage->layout());
    for (const auto& [step, layout] : rows) {
      result["steps"].push_back(
          {{"step", step}, {"shape", layout.shape}, {"axes", layout.axes}, {"dtype", name_of(layout.dtype)}});
    }
    result.update({{"input", task.input},
                   {"bytes", stage->layout().bytes()},
                   {"exists", exists},
                   {"device", plan.device},
                   {"tile", plan.tile},
                   {"memory_bytes", plan.memory_bytes}});
    return print_json(result);
  }
  fmt::print("{}\n", printable(task.input));
  for (const auto& [step, layout] : rows) {
    fmt::print("  {:<14}{:<24}{:<8}{:<11}{}\n", step, to_text(layout.shape), layout.axes, name_of(layout.dtype),
               bytes_text(layout.bytes()));
  }
  fmt::print("  {:<14}{} on {}, in tiles of {}\n", "memory", bytes_text(plan.memory_bytes), plan.device,
             to_text(plan.tile));
  fmt::print("  {:<14}{}, {} before compression{}\n", "output", printable(task.output),
             bytes_text(stage->layout().bytes()), exists ? "; it exists" : "");
}

/// What is to be done for a task, given what lies in its output's place.
enum class Work {
  kMake,
  kRedo,       ///< Replacing the output and its side files.
  kRedoAlone,  ///< Replacing only the output, which had other side files.
  kSkip,
};

Report run_task(const Pipeline& pipeline, const Task& task, const Fingerprint& fingerprint, Work work,
                const CommonOptions& common) {
  WriteOptions writing = pipeline.write_options();
  writing.fingerprint = fingerprint.text();
  writing.overwrite = writing.overwrite || work != Work::kMake;
  StagePtr input;
  return run_file_job(task.input, task.output, writing, common, [&](Context& context) {
    context.overwrite = pipeline.writing.overwrite || work == Work::kRedo;
    const PageRequest own = pipeline.page_request();
    context.page.job = own.job;
    context.page.appendix.insert(context.page.appendix.end(), own.appendix.begin(), own.appendix.end());
    if (!input) input = open(task.input, pipeline.reading);
    return pipeline.build(input, context);
  });
}

/// In a folder, each result keeps its input's format if that holds stacks, and is otherwise a TIFF.
std::string output_in(const std::string& folder, const std::string& input) {
  const std::string name = without_slash(input);
  for (const char* ending : {".ome.tif", ".ome.zarr", ".zarr", ".tiff", ".npy", ".h5", ".hdf5", ".mrc"}) {
    if (name.ends_with(ending)) return fs::path(folder) / (bare_name(input) + ending);
  }
  return fs::path(folder) / (bare_name(input) + ".tif");
}

std::vector<Task> batch_of(const Pipeline& pipeline, const std::vector<std::string>& inputs, const std::string& out,
                           bool patterned) {
  require(patterned || !(has_known_ending(out) || without_slash(out).ends_with(".zarr")),
          "several inputs cannot all go to {}; give a folder, or a name such as 'results/{{name}}.tif'", out);
  std::map<fs::path, std::string> claimed;
  std::error_code ignored;
  for (const std::string& input : inputs)
    claimed[fs::weakly_canonical(fs::absolute(without_slash(input)), ignored)] = input;
  std::vector<Task> tasks;
  for (const std::string& input : inputs) {
    const Task& task = tasks.emplace_back(Task{input, patterned ? with_name_of(input, out) : output_in(out, input)});
    const auto claim = [&](std::string_view what, const std::string& path, std::string_view cure) {
      const auto [entry, fresh] = claimed.emplace(fs::weakly_canonical(fs::absolute(path), ignored), input);
      require(fresh || entry->second == input, "{} of {} would go to {}, which {} also uses; {}, or run them apart",
              what, input, path, entry->second, cure);
    };
    claim("the result", place_of_output(task.output), "rename one");
    for (const std::string& path : pipeline.side_files(input)) claim("a side file", path, "put {name} in its name");
  }
  return tasks;
}

/// An output appears only when it is whole, but it may have been cut since, as by a copy that failed.
bool still_opens(const std::string& output) {
  try {
    return open(place_of_output(output)) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

/// Throws if the output's place holds something that this input did not make.
Work work_for(const Pipeline& pipeline, const Task& task, const Fingerprint& wanted) {
  std::error_code ignored;
  const fs::path output = place_of_output(task.output);
  if (pipeline.writing.overwrite || !fs::exists(output, ignored) || fs::is_empty(output, ignored) ||
      fs::equivalent(output, task.input, ignored))
    return Work::kMake;
  const std::optional<Fingerprint> found = Fingerprint::in(task.output);
  if (!found || found->input != wanted.input) {
    fail(ErrorCode::kFile, "{} exists, but {}; pass --overwrite to replace it", task.output,
         found ? "was made from another input" : "has no record of what it was made from");
  }
  if (found->side_files != wanted.side_files) return Work::kRedoAlone;
  // A draft is what a run leaves that was killed between its renames.
  const auto is_whole = [&](const std::string& path) { return fs::exists(path, ignored) && !has_draft(path); };
  const bool is_finished = found->work == wanted.work &&
                           std::ranges::all_of(pipeline.side_files(task.input), is_whole) && still_opens(task.output);
  return is_finished ? Work::kSkip : Work::kRedo;
}

void run_batch(const Pipeline& pipeline, const std::vector<Task>& tasks, bool dry_run, const CommonOptions& common) {
  std::vector<std::string> failed;
  size_t skipped = 0;
  std::vector<std::string> inputs(tasks.size());
  std::ranges::transform(tasks, inputs.begin(), &Task::input);
  const auto index = common.report.empty() || dry_run
                         ? nullptr
                         : std::make_unique<BatchIndex>(common.report, inputs, pipeline.writing.overwrite);
  for (const Task& task : tasks) {
    if (stop_requested()) fail(ErrorCode::kCancelled, "stopped on request");
    try {
      const Fingerprint fingerprint = Fingerprint::of(pipeline, task.input, task.output);
      const Work work = work_for(pipeline, task, fingerprint);
      if (work == Work::kSkip) {
        if (index) index->add_skipped(task.input, fingerprint.text());
        ++skipped;
        if (common.json) print_json({{"path", task.output}, {"input", task.input}, {"skipped", true}});
        if (!common.json && !common.quiet) fmt::print(stderr, "{}: finished before, skipped\n", printable(task.output));
        continue;
      }
      std::error_code ignored;
      if (!dry_run) fs::create_directories(fs::path(place_of_output(task.output)).parent_path(), ignored);
      if (work != Work::kMake && !common.json && !common.quiet)
        fmt::print(stderr, "{}: out of date\n", printable(task.output));
      if (dry_run) {
        print_plan(pipeline, task, common);
        continue;
      }
      CommonOptions flags = common;
      if (index) flags.report = index->clear_page(task.input);
      const Report report = run_task(pipeline, task, fingerprint, work, flags);
      if (index) index->add_done(task.input, report, fingerprint.text());
    } catch (const std::exception& error) {
      if (stop_requested()) throw;
      failed.push_back(task.input);
      if (index) index->add_failed(task.input, error.what());
      if (common.json) print_json({{"path", task.output}, {"input", task.input}, {"error", error.what()}});
      fmt::print(stderr, "voxelmill: {}: {}\n", printable(task.input), printable(error.what()));
    }
  }
  if (index)
    index->write(fmt::format("{}: {} inputs", pipeline.page_request().job, tasks.size()), page_of(common).appendix);
  const std::string tally = fmt::format("{} {}, {} skipped, {} failed", tasks.size() - skipped - failed.size(),
                                        dry_run ? "planned" : "done", skipped, failed.size());
  if (!failed.empty()) fail(ErrorCode::kFile, "{}: {}", tally, join(failed, ", "));
  if (!common.quiet && !common.json) fmt::print(stderr, "{}\n", tally);
}

using Flags = std::vector<std::pair<std::string, std::string>>;

template <class Options>
void set_flags(Options& options, const Flags& flags) {
  OptionList list;
  options.describe(list);
  for (const auto& [name, text] : flags) list.find(name).set(text);
}

}  // namespace

Command run_command() {
  struct State {
    Described<RunOptions> run;
    Described<ReadOptions> reading;
    Described<WriteOptions> writing;
    /// Kept as given, since they are set after the recipe's own.
    Flags read_flags, write_flags;
  };
  const auto state = std::make_shared<State>();
  const auto run = [state](const std::vector<std::string>& words, const CommonOptions& common) {
    require(words.size() >= 3, "run needs a recipe, an input and an output (see voxelmill run --help)");
    Pipeline pipeline = Pipeline::load(words[0]);
    set_flags(pipeline.reading, state->read_flags);
    set_flags(pipeline.writing, state->write_flags);
    const std::string& out = words.back();
    std::error_code ignored;
    const bool patterned = out.find("{name}") != std::string::npos, dry_run = state->run.values.dry_run;
    const bool into_folder = !out.ends_with('/') && !out.ends_with(".zarr") && fs::is_directory(out, ignored);
    if (words.size() == 3 && !patterned && !into_folder) {
      if (dry_run) return print_plan(pipeline, {words[1], out}, common);
      run_task(pipeline, {words[1], out}, Fingerprint::of(pipeline, words[1], out), Work::kMake, common);
      return;
    }
    run_batch(pipeline, batch_of(pipeline, {words.begin() + 1, words.end() - 1}, out, patterned), dry_run, common);
  };
  const auto keep_in = [](Flags& flags) {
    return [&flags](const std::string& name, const std::string& text) { flags.emplace_back(name, text); };
  };
  return {"run",
          "Files and devices",
          "Run the steps of a recipe in one pass, on one input or many",
          {{"RECIPE", "A TOML file with a [[step]] table for each operation"},
           {"FILES", "IN OUT; or several inputs, then a folder or a name such as 'results/{name}.zarr'", true}},
          {{"Options", &state->run.list, nullptr},
           {"Files", &state->reading.list, keep_in(state->read_flags)},
           {"Files", &state->writing.list, keep_in(state->write_flags)}},
          run,
          {"recipe.toml raw/*.tif 'results/{name}.zarr' --report results.html", {"dry_run"}},
          true};
}

}  // namespace voxelmill::cli
