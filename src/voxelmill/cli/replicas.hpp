#pragma once

#include <deque>

#include "voxelmill/jobs/operation.hpp"
#include "voxelmill/stream/spread.hpp"

namespace voxelmill::cli {

/// A job built again for each further device: those that `devices` lists after its first, or the spare ones if it is
/// "auto". There are none if the job does not split.
class Replicas {
 public:
  Replicas(const std::string& devices, const Outcome& outcome, const Context& context,
           const std::function<Outcome(Context&)>& build);

  const std::vector<Replica>& all() const { return replicas_; }

 private:
  Execution silent_;
  std::deque<Context> contexts_;
  std::vector<Replica> replicas_;
};

}  // namespace voxelmill::cli
