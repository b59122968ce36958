// Subcommands that only look: info and devices.
#include <fmt/format.h>

#include <algorithm>

#include "voxelmill/cli/command.hpp"
#include "voxelmill/cli/json_output.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/io/io.hpp"

namespace voxelmill::cli {
namespace {

std::string scan_summary(const Layout& layout) {
  const Scan& scan = *layout.scan;
  if (!scan.problem.empty()) return printable(scan.problem);
  const auto count = [&](int key, const StagePtr& frames) {
    return frames ? frames->layout().shape[layout.view_axis()] : std::ranges::count(scan.keys, key);
  };
  const int64_t views = scan.keys.empty() ? layout.shape[layout.view_axis()] : count(Scan::kView, nullptr);
  return fmt::format("{} views {} angles, {} flats, {} darks", views, scan.angles.empty() ? "without" : "with",
                     count(Scan::kFlat, scan.flats), count(Scan::kDark, scan.darks));
}

void print_layout(const std::string& path, const Layout& layout) {
  std::vector<std::string> spacing;
  for (const char axis : layout.axes) {
    if (layout.voxel_size_um.contains(axis))
      spacing.push_back(fmt::format("{} {:g}", axis, layout.voxel_size_um.at(axis)));
  }
  fmt::print("{}\n  shape       {}\n  axes        {}\n  type        {}\n  size        {}\n  voxel size  {}\n",
             printable(path), to_text(layout.shape), layout.axes, name_of(layout.dtype), bytes_text(layout.bytes()),
             spacing.empty() ? "unknown" : join(spacing, ", ") + " (µm)");
  std::vector<std::string> origin;
  for (const auto& [axis, place] : layout.origin_um) origin.insert(origin.begin(), fmt::format("{} {:g}", axis, place));
  if (!origin.empty()) fmt::print("  origin      {} (µm)\n", join(origin, ", "));
  if (layout.time_step_s) fmt::print("  time step   {:g} s\n", *layout.time_step_s);
  if (!layout.channel_names.empty()) fmt::print("  channels    {}\n", printable(join(layout.channel_names, ", ")));
  if (layout.sheet_angle_deg) fmt::print("  sheet angle {:g}°\n", *layout.sheet_angle_deg);
  if (layout.scan) fmt::print("  scan        {}\n", scan_summary(layout));
}

void print_devices(const std::vector<std::string>&, const CommonOptions& common) {
  const std::vector<DeviceInfo> all = devices();
  const DeviceChoice choice = choose_device("auto", {.core_seconds = 1e6});
  if (common.json) {
    Json rows = Json::array();
    for (const DeviceInfo& info : all) {
      rows.push_back({{"id", info.id},
                      {"name", info.name},
                      {"detail", info.detail},
                      {"is_gpu", info.is_gpu},
                      {"compute_units", info.compute_units},
                      {"memory_bytes", info.memory_bytes},
                      {"problem", info.problem}});
    }
    return print_json({{"devices", rows}, {"auto", choice.device.info().id}, {"auto_reason", choice.reason}});
  }
  for (const DeviceInfo& info : all) {
    fmt::print("{:<9} {}\n{:<9} {}\n", info.id, info.name, "",
               info.problem.empty() ? fmt::format("{} compute units, {}, {}", info.compute_units,
                                                  bytes_text(info.memory_bytes), info.detail)
                                    : "not usable: " + info.problem);
  }
  fmt::print("\nauto runs large jobs on {}, because {}. Small jobs run on the cpu.\n", choice.device.info().id,
             choice.reason);
}

}  // namespace

Command info_command() {
  const auto reading = std::make_shared<Described<ReadOptions>>();
  const auto run = [reading](const std::vector<std::string>& paths, const CommonOptions& common) {
    for (const std::string& path : paths) {
      const Layout layout = open(path, reading->values)->layout();
      common.json ? print_json(layout_json(path, layout)) : print_layout(path, layout);
    }
  };
  return {"info",
          "Files and devices",
          "Show the shape, axes, type and calibration of files",
          {{"FILE", "One or more images", true}},
          {{"Files", &reading->list, nullptr}},
          run,
          {"cells.czi"}};
}

Command devices_command() {
  return {"devices", "Files and devices", "List the devices, and which one auto picks", {}, {}, print_devices};
}

}  // namespace voxelmill::cli
