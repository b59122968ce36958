// How a queue moves arrays: within its device, and from and to the host through pinned memory.
#include <algorithm>
#include <cstring>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

/// Below this the driver's own staging is as quick as ours.
constexpr int64_t kDirectBytes = 64 << 10;
/// Host threads fill or drain one piece while the link carries the one before.
constexpr int64_t kPieceBytes = 16 << 20;
constexpr size_t kUploadsInFlight = 3;

struct Walk {
  int64_t length[4] = {1, 1, 1, 1};
  int64_t from_stride[4] = {};
  int64_t to_stride[4] = {};
};

Define unit_type(int bytes, const char* name = "UNIT") {
  return {name, bytes == 16 ? "uint4" : bytes == 8 ? "u64" : bytes == 4 ? "u32" : bytes == 2 ? "u16" : "u8"};
}

/// The widest access, up to 16 bytes, that divides both addresses and `sizes`: a copy's runs and strides, ored
/// together.
int widest_unit(const Array& from, const Array& to, int64_t sizes) {
  int unit = 16;
  while (sizes % unit != 0 || !from.aligned_to(unit) || !to.aligned_to(unit)) unit /= 2;
  return unit;
}

/// False if the copy is too large or too oddly aligned.
bool copy_samples(Queue& queue, const SampleCopy& copy, const Array& from, const Array& to) {
  const auto [size, samples, pixels, plane_bytes] = copy.run;
  const int unit = widest_unit(from, to, pixels * size | plane_bytes | copy.from_frame_bytes | copy.to_frame_bytes);
  const int64_t length = pixels * size / unit, count = copy.frames * length;
  if (unit < size || count > INT32_MAX) return false;
  const Defines defines{unit_type(unit), unit_type(size, "T"), {"SAMPLES", samples}, {"SPLITS", copy.splits}};
  queue.launch(queue.kernel("device/copy_samples", "copy_samples", defines), Grid::cover({count}, {256}),
               {Strided{from}, Strided{to}, copy.from_frame_bytes / unit, copy.to_frame_bytes / unit,
                plane_bytes / unit, length, count});
  return true;
}

TileGrid pieces_of(const Array& array) {
  return {array.shape(), contiguous_tile(array.shape(), kPieceBytes / size_of(array.dtype()))};
}

}  // namespace

void Queue::copy(const Array& from, const Array& to) {
  if (from.shape() != to.shape() || from.dtype() != to.dtype()) {
    fail(ErrorCode::kArgument, "cannot copy {} {} into {} {}", to_text(from.shape()), name_of(from.dtype()),
         to_text(to.shape()), name_of(to.dtype()));
  }
  if (from.count() == 0) return;
  if (from.on_host() && to.on_host()) return copy_on_host(from, to);
  if (holds(from) && holds(to)) return copy_within(from, to);
  require(!is_recording(), "a transfer between the host and a device cannot be recorded");
  if (!from.on_host() && !holds(from)) {
    Queue& owner = from.device()->queue();
    return to.on_host() ? owner.copy(from, to) : copy(owner.to_host(from), to);
  }
  if (!to.on_host() && !holds(to)) {
    Queue& owner = to.device()->queue();
    owner.copy(from.on_host() ? from : to_host(from), to);
    return owner.synchronize();
  }
  if (!from.on_host()) return copy_out(resident(from), to);
  to.contiguous() ? copy_in(from, to) : copy_within(resident(from), to);
}

Array Queue::resident(const Array& array) {
  if (!array || (holds(array) && array.contiguous())) return array;
  Array copied = empty(array.dtype(), array.shape());
  copy(array, copied);
  return copied;
}

Array Queue::to_host(const Array& array) {
  if (!array || (array.on_host() && array.contiguous())) return array;
  Array copied = Array::empty(array.dtype(), array.shape());
  copy(array, copied);
  return copied;
}

void Queue::zero(const Array& array) {
  require(holds(array) && array.contiguous(), "only a contiguous array on the queue's device can be zeroed");
  if (on_cpu()) {
    return parallel_for(array.bytes(), 1 << 20,
                        [&](int64_t from, int64_t to) { std::memset(array.data() + from, 0, to - from); });
  }
  const int unit = widest_unit(array, array, array.bytes());
  const int64_t count = array.bytes() / unit;
  launch(kernel("device/copy", "zero", {unit_type(unit)}), Grid::cover({count}, {256}), {array, count});
}

void Queue::copy_within(const Array& from, const Array& to) {
  if (from.contiguous() && to.contiguous() && !is_recording()) return transfer(from, to);
  CopyPlan plan(from, to);
  const int size = size_of(from.dtype());
  if (const auto samples = SampleCopy::of(plan, size); samples && copy_samples(*this, *samples, from, to)) return;
  const bool has_runs = plan.from_strides.back() == size && plan.to_strides.back() == size;
  const size_t strided_axes = plan.shape.size() - (has_runs ? 1 : 0);
  const int64_t run_bytes = has_runs ? plan.shape.back() * size : size;
  int64_t sizes = run_bytes;
  for (size_t axis = 0; axis < strided_axes; ++axis) sizes |= plan.from_strides[axis] | plan.to_strides[axis];
  const int unit = widest_unit(from, to, sizes);
  const int64_t count = from.bytes() / unit;
  if (strided_axes + (run_bytes > unit ? 1 : 0) > 4 || count > INT32_MAX) {
    int axis = 0;
    while (from.shape(axis) == 1) ++axis;
    const int64_t half = from.shape(axis) / 2;
    copy_within(from.slice(axis, 0, half), to.slice(axis, 0, half));
    return copy_within(from.slice(axis, half, from.shape(axis)), to.slice(axis, half, from.shape(axis)));
  }
  Walk walk;
  int slot = 3;
  if (run_bytes > unit) {
    walk.length[slot] = run_bytes / unit;
    walk.from_stride[slot] = walk.to_stride[slot] = 1;
    --slot;
  }
  for (size_t axis = strided_axes; axis-- > 0; --slot) {
    walk.length[slot] = plan.shape[axis];
    walk.from_stride[slot] = plan.from_strides[axis] / unit;
    walk.to_stride[slot] = plan.to_strides[axis] / unit;
  }
  launch(kernel("device/copy", "copy_strided", {unit_type(unit)}), Grid::cover({count}, {256}),
         {Strided{from}, Strided{to}, Bytes(walk), count});
}

void Queue::send_pinned(const Array& from, const Array& to) {
  transfer(from, to);
  const std::lock_guard lock(mutex_);
  uploads_.emplace_back(mark(), from);
  while (!uploads_.empty() && (uploads_.size() > kUploadsInFlight || uploads_.front().first->done())) {
    uploads_.front().first->wait();
    uploads_.pop_front();
  }
}

void Queue::copy_in(const Array& from, const Array& to) {
  if (from.contiguous() && from.memory().pinned) return send_pinned(from, to);
  if (from.bytes() <= kDirectBytes || (from.contiguous() && device_.pinned_pool() == nullptr)) {
    return transfer(contiguous_on_host(from), to);
  }
  const TileGrid pieces = pieces_of(from);
  for (int64_t i = 0; i < pieces.count(); ++i) {
    const Array staged = staging(from.dtype(), pieces[i].size);
    copy_on_host(from.view(pieces[i]), staged);
    send_pinned(staged, to.view(pieces[i]));
  }
}

void Queue::copy_out(const Array& from, const Array& to) {
  if (to.contiguous() && (to.memory().pinned || device_.pinned_pool() == nullptr)) {
    transfer(from, to);
    return synchronize();
  }
  const TileGrid pieces = pieces_of(from);
  Array arriving;
  // If draining a piece is cancelled, the next must land before its memory returns to the pool.
  const std::shared_ptr<void> landed(nullptr, [&, unwinding = std::uncaught_exceptions()](void*) {
    try {
      if (std::uncaught_exceptions() > unwinding) finish();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report
    }
  });
  for (int64_t i = 0; i <= pieces.count(); ++i) {
    const Array arrived = arriving;
    if (arrived) synchronize();
    if (i < pieces.count()) {
      arriving = staging(from.dtype(), pieces[i].size);
      transfer(from.view(pieces[i]), arriving);
    }
    if (arrived) copy_on_host(arrived, to.view(pieces[i - 1]));
  }
}

}  // namespace voxelmill
