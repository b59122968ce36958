#pragma once
// One job on several GPUs. A stage is prepared for one device, so each has a stage of its own.

#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// A stage that was built in the same way as another, and the device that is to compute it.
struct Replica {
  StagePtr stage;
  std::string device;
};

/// As pump, with the tiles dealt among `stage` on the execution's device and its replicas. Those that share their
/// sources with it decode nothing twice. Gives the devices that took part.
std::vector<std::string> pump_spread(const StagePtr& stage, const std::vector<Replica>& replicas, Sink& sink,
                                     const Execution& execution);

/// For "auto": the other GPUs of the same make that are mostly free, if the job is long enough to start them.
std::vector<std::string> spare_devices(const Stage& stage, const Device& chosen);

}  // namespace voxelmill
