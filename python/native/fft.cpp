// The FFT, for its tests. Arrays are copied to the device, and results back.
#include "voxelmill/fft/fft.hpp"

#include "bindings.hpp"
#include "voxelmill/device/registry.hpp"

namespace voxelmill::python {
namespace {

/// Runs `body` on copies of `in` and `out`, on a queue of its own.
void on_device(const std::string& device, const Array& in, const Array& out,
               const std::function<void(Queue&, const Array&, const Array&)>& body) {
  const nb::gil_scoped_release released;
  const std::shared_ptr<Queue> queue = open_device(device).lease_queue();
  const Array source = queue->empty(in.dtype(), in.shape()), target = queue->empty(out.dtype(), out.shape());
  queue->copy(in, source);
  body(*queue, source, target);
  queue->copy(target, out);
  queue->synchronize();
}

const Bindings kFftBindings([](nb::module_& module) {
  module.def("good_fft_size", good_fft_size);
  module.def("fft", [](const Array& data, const std::vector<int>& axes, bool inverse, const std::string& device) {
    on_device(device, data, data, [&](Queue& queue, const Array& in, const Array& out) {
      (inverse ? inverse_fft : fft)(queue, in, axes);
      queue.copy(in, out);
    });
  });
  module.def("real_fft", [](const Array& real, const Array& spectrum, int rank, bool back, const std::string& device) {
    on_device(device, back ? spectrum : real, back ? real : spectrum,
              [&](Queue& queue, const Array& in, const Array& out) {
                (back ? inverse_real_fft : real_fft)(queue, in, out, rank);
              });
  });
  module.def("fft_filter", [](const Array& from, const Array& to, const Array& response, const std::string& device) {
    on_device(device, from, to, [&](Queue& queue, const Array& in, const Array& out) {
      fft_filter(queue, in, out, queue.resident(response));
    });
  });
});

}  // namespace
}  // namespace voxelmill::python
