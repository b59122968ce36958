#include "voxelmill/tomo/store.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/scratch_file.hpp"

namespace voxelmill::tomo {
namespace {

struct Unmapper {
  size_t bytes;
  void operator()(void* address) const { munmap(address, bytes); }
};

Array zeros_in_file(const Shape& shape) {
  const int64_t bytes = 4 * element_count(shape);
  const std::unique_ptr<ScratchFile> file = ScratchFile::make();
  // Taking the space now turns a full disk into an error, and not into a signal later.
  int error = file ? posix_fallocate(file->descriptor(), 0, bytes) : errno;
  void* address = MAP_FAILED;
  if (error == 0)
    address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor(), 0), error = errno;
  if (address == MAP_FAILED) {
    fail(ErrorCode::kMemory,
         "the work is larger than the memory allowed, and {:.4g} GB of it cannot go to {}: {}; set TMPDIR to a "
         "folder with room, or allow more memory",
         static_cast<double>(bytes) / 1e9, ScratchFile::folder(), std::generic_category().message(error));
  }
  return {{.handle = address, .owner = {address, Unmapper{static_cast<size_t>(bytes)}}}, DType::kF32, shape};
}

const Unmapper* mapping_of(const Array& array) { return std::get_deleter<Unmapper>(array.memory().owner); }

/// The file keeps the values. The system maps pages around those that are touched, so a margin goes with them.
void let_pages_go(const Array& part) {
  const Unmapper* mapping = mapping_of(part);
  if (mapping == nullptr) return;
  constexpr int64_t kMargin = 2 << 20;
  int64_t end = part.offset() + 4;
  for (int axis = 0; axis < part.ndim(); ++axis) end += (part.shape(axis) - 1) * part.strides()[axis];
  const int64_t first = part.offset() / kMargin * kMargin;
  madvise(static_cast<std::byte*>(part.memory().handle) + first,
          std::min<size_t>(round_up(end, kMargin), mapping->bytes) - first, MADV_DONTNEED);
}

}  // namespace

int64_t working_bytes(const Queue& queue, const Execution& execution) {
  const int64_t limit = execution.memory_bytes > 0 ? execution.memory_bytes : INT64_MAX;
  if (queue.on_cpu()) return std::min(limit, host_memory_bytes() / (execution.memory_bytes > 0 ? 1 : 2));
  const DeviceInfo& info = queue.device().info();
  // OpenCL does not say what is free, and allows no array of more than about a quarter.
  return std::min(limit, queue.on_cuda() ? queue.device().free_bytes() / 8 * 7
                                         : std::min(info.memory_bytes / 2, 4 * info.largest_array_bytes));
}

Store::Store(const Queue& queue, const Execution& execution)
    : memory_bytes_(queue.on_cpu()               ? 0
                    : execution.memory_bytes > 0 ? std::min(execution.memory_bytes, host_memory_bytes()) / 2
                                                 : host_memory_bytes() / 2) {}

Array Store::zeros(const Shape& shape) {
  const int64_t bytes = 4 * element_count(shape);
  if (bytes > memory_bytes_) return zeros_in_file(shape);
  memory_bytes_ -= bytes;
  return Array::zeros(DType::kF32, shape);
}

void copy_stored(Queue& queue, const Array& from, const Array& to) {
  const Array& mapped = mapping_of(from) != nullptr ? from : to;
  if (mapping_of(mapped) == nullptr || mapped.count() == 0) return queue.copy(from, to);
  // Each piece spans about this much of the file.
  constexpr int64_t kPieceBytes = 16 << 20;
  Shape piece = mapped.shape();
  for (int axis = 0; axis < mapped.ndim(); ++axis)
    piece[axis] = std::clamp<int64_t>(kPieceBytes / std::max<int64_t>(mapped.strides()[axis], 1), 1, piece[axis]);
  const TileGrid pieces(mapped.shape(), piece);
  for (int64_t index = 0; index < pieces.count(); ++index) {
    const Array source = from.view(pieces[index]), target = to.view(pieces[index]);
    queue.copy(source, target);
    let_pages_go(source);
    let_pages_go(target);
  }
}

Array loaded(Queue& queue, const Array& stored) {
  Array copy = queue.empty(stored.dtype(), stored.shape());
  copy_stored(queue, stored, copy);
  return copy;
}

void fill_stored(const StagePtr& stage, const Array& stored, const Execution& execution, std::span<const int> places) {
  Execution within = execution;
  if (stored.on_host() && execution.device != "cpu") within.memory_bytes -= within.memory_bytes / 2;
  for_each_tile(stage, {}, within, [&](Queue& lane, const Box& box) {
    const Array tile = stage->fetch(lane, box);
    if (places.empty()) return copy_stored(lane, tile, stored.view(box));
    for (int64_t frame = 0; frame < box.size[0]; ++frame) {
      Box place = box;
      place.start[0] = places[box.start[0] + frame], place.size[0] = 1;
      copy_stored(lane, tile.slice(0, frame, frame + 1), stored.view(place));
    }
  });
}

}  // namespace voxelmill::tomo
