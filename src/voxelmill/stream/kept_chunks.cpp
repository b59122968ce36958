#include "voxelmill/stream/kept_chunks.hpp"

#include <algorithm>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kMostCells = 1 << 18;

/// Grows a chunk along the axes that it does not span first, which leaves it as easy to part as it was.
Shape cell_of(const Stage& stage, int64_t wanted_bytes) {
  const Layout& layout = stage.layout();
  const int64_t wanted = std::max(wanted_bytes, layout.bytes() / kMostCells) / size_of(layout.dtype);
  const Shape chunk = stage.chunk();
  Shape cell = chunk;
  std::ranges::transform(cell, layout.shape, cell.begin(), std::ranges::min);
  for (const bool is_flat : {true, false}) {
    for (int axis = layout.ndim() - 1; axis >= 0; --axis) {
      if ((chunk[axis] == 1) != is_flat) continue;
      cell[axis] = std::min(cell[axis] * std::max<int64_t>(wanted / element_count(cell), 1), layout.shape[axis]);
    }
  }
  return cell;
}

Box overlap_of(Box box, const Box& other) {
  for (int axis = 0; axis < box.ndim(); ++axis)
    box.set_range(axis, std::max(box.start[axis], other.start[axis]), box.end(axis), other.end(axis));
  return box;
}

int64_t take_last(Shape& list) {
  const int64_t last = list.back();
  list.pop_back();
  return last;
}

}  // namespace

KeptChunks::KeptChunks(const Stage& stage, int64_t cell_bytes)
    : stage_(stage),
      source_(dynamic_cast<const Source*>(&stage)),
      cell_(cell_of(stage, cell_bytes)),
      grid_(stage.layout().shape, cell_),
      cell_bytes_(round_up(element_count(cell_) * size_of(stage.layout().dtype), 64)),
      cell_cost_(stage.cost(grid_[0])),
      cells_(grid_.count()) {}

Shape KeptChunks::cells_in(const Box& box) const {
  const Box range = box.cells(cell_);
  Shape numbers{0};
  for (int axis = 0; axis < box.ndim(); ++axis) {
    Shape longer;
    const int64_t across = ceil_div(stage_.layout().shape[axis], cell_[axis]);
    for (const int64_t number : numbers) {
      for (int64_t at = range.start[axis]; at < range.end(axis); ++at) longer.push_back(number * across + at);
    }
    numbers = std::move(longer);
  }
  return numbers;
}

Cost KeptChunks::cost(const Box& box) const {
  const double share = static_cast<double>(box.count()) / static_cast<double>(element_count(cell_));
  return {cell_cost_.bytes + 2 * box.count() * size_of(stage_.layout().dtype),
          share * cell_cost_.core_seconds + 1e-5 * static_cast<double>(box.cells(cell_).count())};
}

void KeptChunks::make_room(int64_t count, int64_t memory_bytes) {
  const int64_t slots = std::clamp<int64_t>(memory_bytes / cell_bytes_, 0, count);
  if (slots > 0) arena_ = Array::empty(DType::kU8, {slots * cell_bytes_});
  for (int64_t slot = slots - 1; slot >= 0; --slot) free_in_arena_.push_back(slot * cell_bytes_);
  file_room_bytes_ = ScratchFile::room_bytes();
}

bool KeptChunks::make_room_on(Queue& queue, const Box& box) {
  try {
    arena_ = queue.empty(stage_.layout().dtype, box.size);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kMemory) throw;
    return false;
  }
  on_device_ = box;
  return true;
}

int64_t KeptChunks::memory_bytes() const {
  const std::lock_guard lock(slots_mutex_);
  return arena_ ? arena_.bytes() : 0;
}

void KeptChunks::give_up_memory() {
  const std::lock_guard lock(mutex_);
  {
    const std::lock_guard slots(slots_mutex_);
    arena_ = {};
    free_in_arena_.clear();
  }
  for (Cell& cell : cells_) {
    if (cell.content && cell.content->array) cell.content.reset();
  }
}

std::shared_ptr<KeptChunks::Content> KeptChunks::new_content(const Box& box) {
  const std::lock_guard lock(slots_mutex_);
  if (on_device_) return arena_ ? std::make_shared<Content>(Content{arena_.view(box.within(*on_device_))}) : nullptr;
  Content content;
  if (!free_in_arena_.empty()) {
    content.offset = take_last(free_in_arena_);
    content.array =
        arena_.slice(0, content.offset, content.offset + cell_bytes_).reinterpret(stage_.layout().dtype, box.size);
  } else if (!free_in_file_.empty()) {
    content.offset = take_last(free_in_file_);
  } else {
    if (file_bytes_ + cell_bytes_ > file_room_bytes_) return nullptr;
    if (!file_) file_ = ScratchFile::make();
    if (!file_) return nullptr;
    content.offset = file_bytes_;
    file_bytes_ += cell_bytes_;
  }
  return {new Content(content), [this](const Content* used) {
            const std::unique_ptr<const Content> owned(used);
            const std::lock_guard relock(slots_mutex_);
            if (!used->array) free_in_file_.push_back(used->offset);
            if (used->array && arena_) free_in_arena_.push_back(used->offset);
          }};
}

void KeptChunks::compute(Queue& queue, const Box& box, const Array& into) const {
  const bool is_direct = into.contiguous() && (source_ != nullptr || queue.holds(into));
  if (source_ != nullptr) {
    const Array whole = is_direct ? into : Array::empty(into.dtype(), box.size);
    source_->read(box, whole);
    if (!is_direct) copy_on_host(whole, into);
    return;
  }
  const Array whole = is_direct ? into : queue.empty(into.dtype(), box.size);
  stage_.compute_afresh(queue, box, whole);
  if (!is_direct) queue.copy(whole, into);
  queue.synchronize();
}

KeptChunks::ContentPtr KeptChunks::computed(Queue& queue, int64_t cell) {
  const Box box = grid_[cell];
  if (const std::shared_ptr<Content> content = new_content(box)) {
    const Array elements = content->array ? content->array : Array::empty(stage_.layout().dtype, box.size);
    compute(queue, box, elements);
    if (content->array || file_->write(content->offset, elements)) return content;
  }
  if (!on_device_ && !has_warned_.exchange(true)) {
    warn(fmt::format("{} has no room for a scratch file, so the job is slower; set TMPDIR to a folder that has",
                     ScratchFile::folder()));
  }
  return nullptr;
}

KeptChunks::ContentPtr KeptChunks::obtain(Queue& queue, int64_t index, bool waits) {
  std::unique_lock lock(mutex_);
  Cell& cell = cells_[index];
  if (waits) changed_.wait(lock, [&] { return !cell.is_busy; });
  if (cell.content || cell.is_busy || cell.reads_left == 0) return cell.content;
  cell.is_busy = true;
  lock.unlock();
  ContentPtr content;
  std::exception_ptr failure;
  try {
    content = computed(queue, index);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  cell = {.content = content, .reads_left = content ? cell.reads_left : 0};
  changed_.notify_all();
  if (failure) std::rethrow_exception(failure);
  return content;
}

void KeptChunks::fill(Queue& queue, int64_t cell) { obtain(queue, cell, false); }

bool KeptChunks::read_from_device(Queue& queue, const Shape& cells, const Box& box, const Array& out) {
  if (!on_device_ || !std::ranges::all_of(cells, [&](int64_t cell) { return obtain(queue, cell, true) != nullptr; }))
    return false;
  const std::lock_guard lock(slots_mutex_);
  if (arena_) queue.copy(arena_.view(box.within(*on_device_)), out);
  return static_cast<bool>(arena_);
}

void KeptChunks::read_part(Queue& queue, int64_t index, const Box& box, const Array& into) {
  const Box whole = grid_[index], part = overlap_of(box, whole);
  const Array target = into.view(part.within(box));
  const ContentPtr content = obtain(queue, index, true);
  if (!content) return compute(queue, part, target);
  if (!content->array) {
    file_->read(content->offset, whole.size, part.within(whole), target);
  } else if (on_device_) {
    queue.copy(content->array.view(part.within(whole)), target);
  } else {
    copy_on_host(content->array.view(part.within(whole)), target);
  }
  const std::lock_guard lock(mutex_);
  Cell& cell = cells_[index];
  if (cell.content && --cell.reads_left == 0) cell.content.reset();
}

void KeptChunks::read(Queue& queue, const Box& box, const Array& out) {
  const Shape cells = cells_in(box);
  const Array into = on_device_ || queue.on_cpu() ? out : queue.staging(out.dtype(), box.size);
  const auto for_each_cell = [&](const auto& visit) {
    // A step uses the threads itself, and the working memory of one cell.
    parallel_for(std::ssize(cells), source_ != nullptr ? 1 : std::ssize(cells), [&](int64_t from, int64_t to) {
      for (int64_t at = from; at < to; ++at) visit(cells[at]);
    });
  };
  {
    std::optional<TimedStage> timed;
    if (source_ != nullptr) timed.emplace(queue, "read");
    // Tiles in flight share the work, rather than wait for one another at each cell.
    for_each_cell([&](int64_t cell) { fill(queue, cell); });
    if (read_from_device(queue, cells, box, out)) return;
    for_each_cell([&](int64_t cell) { read_part(queue, cell, box, into); });
  }
  if (on_device_ || queue.on_cpu()) return;
  const TimedStage timed(queue, "upload");
  queue.copy(into, out);
}

}  // namespace voxelmill
