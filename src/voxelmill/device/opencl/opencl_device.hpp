#pragma once

#include "voxelmill/device/device.hpp"
#include "voxelmill/device/opencl/api.hpp"
#include "voxelmill/device/opencl/launch_chain.hpp"

namespace voxelmill::opencl {

/// One OpenCL device, in a context of its own unless it is given one.
class OpenClDevice : public Device {
 public:
  OpenClDevice(const DeviceInfo& info, cl_device_id id, cl_context context = nullptr);
  cl_device_id id() const { return id_; }
  cl_context context() const { return context_; }
  /// Null unless the driver needs one.
  LaunchChain* launch_chain() const { return launch_chain_.get(); }

 private:
  std::unique_ptr<Queue> make_queue(bool shared, void* stream) override;
  void build(const std::string& text, Program& program) override;
  void make_pinned_pool();
  cl_program build_binary(const std::string& binary) const;
  cl_program build_source(const std::string& name, const std::string& text) const;

  cl_device_id id_;
  cl_context context_ = nullptr;
  std::unique_ptr<LaunchChain> launch_chain_;
};

DeviceInfo describe(cl_device_id id, int index);
/// Every device of every platform, in the order of their numbers.
const std::vector<cl_device_id>& all_devices();

}  // namespace voxelmill::opencl
