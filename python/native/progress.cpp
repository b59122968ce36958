#include "progress.hpp"

namespace voxelmill::python {

void ProgressRelay::update(int64_t done, int64_t total) {
  done_ = done;
  total_ = total;
  if (function_.is_none()) return;
  told_ = Clock::now();
  function_(done, total);
}

void ProgressRelay::tick() {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (now - told_ < 250ms) return;
  told_ = now;
  if (!function_.is_none()) {
    if (total_ > 0) function_(done_, total_);
    return;
  }
  if (now - started_ < 1s) return;
  if (!bar_.is_valid()) bar_ = nb::module_::import_("voxelmill._progress").attr("notebook_bar")();
  if (!bar_.is_none()) bar_.attr("show")(done_, total_, std::chrono::duration<double>(now - started_).count());
}

void ProgressRelay::close() {
  if (bar_.is_valid() && !bar_.is_none()) bar_.attr("close")();
}

}  // namespace voxelmill::python
