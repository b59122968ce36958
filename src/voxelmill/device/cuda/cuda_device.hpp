#pragma once

#include "voxelmill/device/cuda/driver.hpp"
#include "voxelmill/device/device.hpp"

namespace voxelmill::cuda {

/// One card, through its primary context, which CuPy and PyTorch share.
class CudaDevice : public Device {
 public:
  explicit CudaDevice(const DeviceInfo& info);
  Handle context() const { return context_; }
  int64_t free_bytes() const override;

 private:
  std::unique_ptr<Queue> make_queue(bool shared, void* stream) override;
  void build(const std::string& text, Program& program) override;

  Handle context_ = nullptr;
};

}  // namespace voxelmill::cuda
