#include "voxelmill/stream/spread.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill {

std::vector<std::string> spare_devices(const Stage& stage, const Device& chosen) {
  // A GPU does about this much in the half second that another takes to start.
  constexpr double kLongJobCoreSeconds = 1000;
  const DeviceInfo& own = chosen.info();
  if (!own.is_gpu || stage.layout().bytes() == 0 ||
      stage.cost(Box::whole(stage.layout().shape)).core_seconds < kLongJobCoreSeconds)
    return {};
  std::vector<std::string> spare;
  for (const DeviceInfo& other : devices()) {
    try {
      const bool is_alike = other.backend == own.backend && other.name == own.name && other.id != own.id;
      if (is_alike && 2 * open_device(other.id).free_bytes() > other.memory_bytes) spare.push_back(other.id);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): such as one that another program holds for itself
    }
  }
  return spare;
}

}  // namespace voxelmill
