#include "voxelmill/cli/replicas.hpp"

#include <sstream>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill::cli {
namespace {

std::vector<std::string> listed_after_first(const std::string& devices, const DeviceInfo& first) {
  std::vector<std::string> names;
  std::istringstream list(devices);
  for (std::string name; std::getline(list, name, ',');) {
    const DeviceInfo& info = open_device(name).info();
    require(info.backend == first.backend, "device is '{}'; those of a list must be of one kind", devices);
    if (info.id != first.id) names.push_back(info.id);
  }
  return names;
}

}  // namespace

Replicas::Replicas(const std::string& devices, const Outcome& outcome, const Context& context,
                   const std::function<Outcome(Context&)>& build)
    : silent_(context.execution) {
  const Device& first = place(*outcome.stage, context.execution).queue.device();
  std::vector<std::string> further;
  if (devices != "auto") further = listed_after_first(devices, first.info());
  if (!outcome.splits()) {
    if (!further.empty()) warn("this job does not split, and runs on " + first.info().id + " alone");
    return;
  }
  if (devices == "auto") further = spare_devices(*outcome.stage, first);

  // What they measure is measured on the first device again, so that all agree. Its warnings have been given.
  silent_.on_warning = [](const std::string&) {};
  const Job::Member apart(nullptr);
  const Job job(silent_);
  for (const std::string& device : further) {
    Context& own = contexts_.emplace_back(
        Context{.execution = silent_, .input_path = context.input_path, .overwrite = true, .wants_report = false});
    replicas_.push_back({build(own).stage, device});
    own.side_files.clear();
  }
}

}  // namespace voxelmill::cli
