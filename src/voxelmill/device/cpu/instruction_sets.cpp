#include "voxelmill/device/cpu/instruction_sets.hpp"

#include <hwy/highway.h>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

const std::vector<int64_t>& usable_targets() {
  static const std::vector<int64_t> targets = [] {
    std::vector<int64_t> found;
    for (int64_t rest = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET; rest != 0; rest &= rest - 1) {
      found.push_back(rest & -rest);
    }
    return found;
  }();
  return targets;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const int64_t target : usable_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void use_instruction_set(const std::string& name) {
  for (const int64_t target : usable_targets()) {
    if (name == hwy::TargetName(target)) return hwy::GetChosenTarget().Update(target);
  }
  fail(ErrorCode::kArgument, "instruction set is '{}'; it must be one of {}", name, join(instruction_sets(), ", "));
}

}  // namespace voxelmill
