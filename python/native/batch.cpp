// Registering a batch without the survey of a whole movie, for its tests.
#include "voxelmill/align/pair/batch.hpp"

#include "bindings.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill::python {
namespace {

/// Each frame's shift along x and y; none for one that is lost.
std::vector<std::vector<double>> batch_shifts(const Array& reference, const Array& frames, const std::string& device) {
  const nb::gil_scoped_release released;
  Queue& queue = open_device(device).queue();
  Pyramid pyramid(queue, queue.resident(reference));
  const Refiner refiner(queue, pyramid, 0.8);
  std::vector<std::vector<double>> shifts;
  for (const auto& found :
       refine_batch(queue, refiner, Model::kShift, queue.resident(frames), std::vector<Matrix>(frames.shape(0))))
    shifts.push_back(found ? std::vector{found->matrix[2], found->matrix[5]} : std::vector<double>());
  return shifts;
}

const Bindings kBatchBindings([](nb::module_& module) { module.def("batch_shifts", batch_shifts); });

}  // namespace
}  // namespace voxelmill::python
