#include "voxelmill/io/stored.hpp"

#include <algorithm>
#include <set>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kBytesPerTask = 1 << 18;

class StoredSource : public Source {
 public:
  explicit StoredSource(Stored stored) : Source(stored.layout), stored_(std::move(stored)) {}

  void read(const Box& box, const Array& into) const override { stored_.read(box, into); }
  Shape chunk() const override { return stored_.chunk; }
  const Stored& stored() const { return stored_; }

 private:
  Stored stored_;
};

}  // namespace

StagePtr stage_of(Stored stored) {
  stored.layout.drop_what_does_not_fit();
  return std::make_shared<StoredSource>(std::move(stored));
}

std::vector<const Stored*> sources_of(const Stage& stage) {
  std::vector<const Stored*> sources;
  std::set<const Stage*> seen;
  for (std::vector<const Stage*> waiting{&stage}; !waiting.empty();) {
    const Stage* next = waiting.back();
    waiting.pop_back();
    if (next == nullptr || !seen.insert(next).second) continue;
    if (const auto* source = dynamic_cast<const StoredSource*>(next)) sources.push_back(&source->stored());
    for (const StagePtr& input : next->inputs()) waiting.push_back(input.get());
    if (const std::optional<Scan>& scan = next->layout().scan)
      waiting.insert(waiting.end(), {scan->flats.get(), scan->darks.get()});
  }
  return sources;
}

Stored checked_after_reads(Stored stored, const std::function<void()>& check) {
  stored.read = [read = std::move(stored.read), check](const Box& box, const Array& into) {
    try {
      read(box, into);
    } catch (const Error&) {
      check();
      throw;
    }
    check();
  };
  return stored;
}

Stored watched(Stored stored, const std::shared_ptr<const InputFile>& file) {
  if (std::ranges::count(stored.stamps, file->stamp()) == 0) stored.stamps.push_back(file->stamp());
  return checked_after_reads(std::move(stored), [file] { file->check_unchanged(); });
}

Stored permuted(Stored stored, const std::vector<int>& order) {
  if (std::is_sorted(order.begin(), order.end())) return stored;
  Stored result = stored;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result.layout.shape[axis] = stored.layout.shape[order[axis]];
    result.layout.axes[axis] = stored.layout.axes[order[axis]];
    if (!stored.chunk.empty()) result.chunk[axis] = stored.chunk[order[axis]];
  }
  result.read = [read = std::move(stored.read), order](const Box& box, const Array& into) {
    Box source = box;
    for (int axis = 0; axis < box.ndim(); ++axis) {
      source.start[order[axis]] = box.start[axis];
      source.size[order[axis]] = box.size[axis];
    }
    const Array as_stored = Array::empty(into.dtype(), source.size);
    read(source, as_stored);
    copy_on_host(as_stored.transpose(order), into);
  };
  return result;
}

void gather_chunks(const Box& box, const Array& into, const Shape& chunk,
                   const std::function<Array(const Box& chunk)>& decode) {
  const Box cells = box.cells(chunk);
  const int64_t grain = ceil_div(kBytesPerTask, element_count(chunk) * size_of(into.dtype()));
  parallel_for(cells.count(), grain, [&](int64_t from, int64_t to) {
    for (int64_t index = from; index < to; ++index) {
      Box whole = Box::whole(chunk), part = whole;
      int64_t rest = index;
      for (int axis = box.ndim() - 1; axis >= 0; rest /= cells.size[axis--]) {
        whole.start[axis] = (cells.start[axis] + rest % cells.size[axis]) * chunk[axis];
        part.set_range(axis, std::max(whole.start[axis], box.start[axis]), whole.end(axis), box.end(axis));
      }
      copy_on_host(decode(whole).view(part.within(whole)), into.view(part.within(box)));
    }
  });
}

void scatter_chunks(const Box& box, const Array& tile, const Shape& chunk,
                    const std::function<void(int64_t, const Box&, const Array&)>& store) {
  const TileGrid grid(box.size, chunk);
  parallel_for(grid.count(), 1, [&](int64_t index, int64_t) {
    Box place = grid[index];
    Array elements = tile.view(place);
    if (place.size != chunk) {
      const Array padded = Array::zeros(tile.dtype(), chunk);
      copy_on_host(elements, padded.view(Box::whole(place.size)));
      elements = padded;
    }
    for (int axis = 0; axis < box.ndim(); ++axis) place.start[axis] += box.start[axis];
    store(index, place, contiguous_on_host(elements));
  });
}

Array repeated(const Array& element, const Shape& shape) {
  return {element.memory(), element.dtype(), shape, Shape(shape.size(), 0)};
}

Stored stack_of_frames(Layout layout, int frame_axes, FrameReader read, Shape frame_chunk) {
  const int leading = layout.ndim() - frame_axes;
  if (!frame_chunk.empty()) frame_chunk.insert(frame_chunk.begin(), leading, 1);
  const auto read_box = [shape = layout.shape, leading, read = std::move(read)](const Box& box, const Array& into) {
    const Box part{{box.start.begin() + leading, box.start.end()}, {box.size.begin() + leading, box.size.end()}};
    Shape flat = part.size;
    flat.insert(flat.begin(), box.count() / part.count());
    const Array frames = into.reshape(flat);
    parallel_for(flat[0], ceil_div(kBytesPerTask, frames[0].bytes()), [&](int64_t from, int64_t to) {
      for (int64_t index = from; index < to; ++index) {
        int64_t frame = 0, stride = 1, rest = index;
        for (int axis = leading - 1; axis >= 0; stride *= shape[axis], rest /= box.size[axis--]) {
          frame += (box.start[axis] + rest % box.size[axis]) * stride;
        }
        read(frame, part, frames[index]);
      }
    });
  };
  return {std::move(layout), read_box, std::move(frame_chunk)};
}

Layout salvaged(Layout layout, int frame_axes, int64_t present, const std::string& path, bool salvage) {
  const int leading = std::max(layout.ndim() - frame_axes, 0);
  const int64_t claimed = element_count({layout.shape.begin(), layout.shape.begin() + leading});
  if (present >= claimed) return layout;
  const std::string finding = fmt::format("{} is truncated: it claims {} ({}), but holds {} of {} frames whole", path,
                                          to_text(layout.shape), bytes_text(layout.bytes()), present, claimed);
  if (present <= 0) fail(ErrorCode::kFormat, "{}; copy it again", finding);
  if (!salvage) fail(ErrorCode::kFormat, "{}; copy it again, or pass --salvage (salvage=True) to read those", finding);
  warn(finding + "; only those are read");
  const int64_t inner = claimed / layout.shape[0];
  if (present % inner == 0) {
    layout.shape[0] = present / inner;
  } else {
    layout.shape.erase(layout.shape.begin() + 1, layout.shape.begin() + leading);
    layout.shape[0] = present;
    layout.axes.replace(0, leading, 1, 'I');
  }
  return layout;
}

}  // namespace voxelmill
