#include "voxelmill/cli/file_job.hpp"

#include <fmt/format.h>

#include <filesystem>
#include "voxelmill/cli/json_output.hpp"
#include "voxelmill/cli/progress.hpp"
#include "voxelmill/cli/replicas.hpp"
#include "voxelmill/cli/shell.hpp"
#include "voxelmill/cli/signals.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/pool.hpp"
#include "voxelmill/core/profile.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/jobs/file_job.hpp"
#include "voxelmill/report/json.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::cli {
namespace {

void print_profile(const Profile& profile) {
  for (const bool kernels : {false, true}) {
    std::string rows;
    for (const Profile::Entry& entry : profile.entries()) {
      if (entry.is_kernel == kernels)
        rows += fmt::format("{:<26}{:>9}{:>13.3f}\n", entry.name, entry.calls, 1e3 * entry.seconds);
    }
    if (!rows.empty())
      fmt::print(stderr, "{:<26}{:>9}{:>13}\n{}", kernels ? "kernel (device clock)" : "stage", "calls", "total ms",
                 rows);
  }
}

Json profile_json(const Profile& profile) {
  Json rows = Json::array();
  for (const Profile::Entry& entry : profile.entries()) {
    rows.push_back({{"name", entry.name},
                    {"kind", entry.is_kernel ? "kernel" : "stage"},
                    {"calls", entry.calls},
                    {"seconds", entry.seconds}});
  }
  return rows;
}

}  // namespace

void CommonOptions::describe(OptionList& list) {
  list.add("device", device, "auto, cpu, cuda[:n] or opencl[:n]; or several, such as cuda:0,cuda:1");
  list.add("threads", threads, "CPU threads; all cores if not given").at_least(1);
  list.add("memory", memory, "Working memory, such as 512M or 2G; a quarter of the host's if not given");
  list.add("quiet", quiet, "Print only warnings and errors");
  list.add("json", json, "Print the result as JSON on standard output");
  list.add("profile", profile, "Time each stage and kernel, running them one at a time");
}

Execution execution_of(const CommonOptions& common) {
  Execution execution{.device = common.device.substr(0, common.device.find(',')),
                      .threads = common.threads.value_or(0),
                      .should_stop = stop_requested};
  if (!common.memory.empty()) {
    execution.memory_bytes = parse_bytes(common.memory);
    host_pool().set_limit(execution.memory_bytes);
  }
  return execution;
}

PageRequest page_of(const CommonOptions& common) {
  std::error_code ignored;
  const std::string folder = "cd " + shell_word(std::filesystem::current_path(ignored));
  return {common.report, common.subcommand, {{"To repeat this run", folder + "\n" + common.command_line}}};
}

Report run_file_job(const std::string& input, const std::string& output, const WriteOptions& writing,
                    const CommonOptions& common, const std::function<Outcome(Context&)>& build) {
  const auto started = std::chrono::steady_clock::now();
  ProgressBar bar(!common.quiet);
  Profile profile;
  Execution execution = execution_of(common);
  execution.profile = common.profile ? &profile : nullptr;
  execution.on_progress = [&](int64_t done, int64_t total) { bar.update(done, total); };
  execution.on_warning = [&](const std::string& message) {
    bar.erase();
    fmt::print(stderr, "voxelmill: warning: {}\n", printable(message));
  };
  const Job job(execution);

  Context context{.execution = execution, .input_path = input, .overwrite = writing.overwrite};
  context.ask_for_page(page_of(common));
  const Outcome outcome = build(context);
  const StagePtr& stage = outcome.stage;
  const Placement placement = place(*stage, execution);
  const Device& device = placement.queue.device();
  for (Pool* pool : {device.pinned_pool(), device.memory_pool()}) {
    if (pool != nullptr && execution.memory_bytes > 0) pool->set_limit(execution.memory_bytes);
  }
  const Replicas replicas(common.device, outcome, context, build);
  Report report = write_outcome(output, outcome, context, writing, execution, replicas.all());
  bar.erase();

  const Layout& layout = stage->layout();
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  if (common.json) {
    Json result = layout_json(output, layout);
    result.update({{"device", device.info().id},
                   {"device_reason", placement.reason},
                   {"seconds", seconds},
                   {"warnings", report.warnings}});
    result.update(Json::parse(to_json(report)));
    if (common.profile) result["profile"] = profile_json(profile);
    print_json(result);
    return report;
  }
  if (common.profile) print_profile(profile);
  if (common.quiet) return report;
  for (const std::string& note : report.notes) fmt::print(stderr, "{}\n", printable(note));
  fmt::print(stderr, "{}: {} {} {}, in {} on {}{}\n", printable(output), to_text(layout.shape), layout.axes,
             name_of(layout.dtype), duration_text(seconds), device.info().id,
             common.device == "auto" ? " (" + placement.reason + ")" : "");
  return report;
}

void run_measurement(const std::string& input, bool overwrite, const CommonOptions& common,
                     const std::function<Outcome(Context&)>& build) {
  const Execution execution = execution_of(common);
  const Job job(execution);
  Context context{.execution = execution, .input_path = input, .overwrite = overwrite};
  context.ask_for_page(page_of(common));
  const Report report = conclude_measurement(build(context), context);
  if (common.json) return fmt::print("{}\n", to_json(report));
  for (const std::string& note : report.notes) fmt::print("{}\n", printable(note));
}

}  // namespace voxelmill::cli
