#include "voxelmill/io/bytes/raw.hpp"

#include <algorithm>
#include <bit>

#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Calls `move(offset in the file's data, offset in the tile, bytes)` for each run of a box.
template <class Move>
void for_each_run(const Layout& layout, const Box& box, const Move& move) {
  int inner = box.ndim() - 1;
  int64_t run = size_of(layout.dtype);
  for (; inner >= 0; --inner) {
    run *= box.size[inner];
    if (box.size[inner] != layout.shape[inner]) break;
  }
  const int64_t total = box.count() * size_of(layout.dtype);
  for (int64_t index = 0; index * run < total; ++index) {
    int64_t offset = 0, stride = size_of(layout.dtype), rest = index;
    for (int axis = box.ndim() - 1; axis >= 0; stride *= layout.shape[axis--]) {
      offset += box.start[axis] * stride;
      if (axis >= inner) continue;
      offset += rest % box.size[axis] * stride;
      rest /= box.size[axis];
    }
    move(offset, index * run, run);
  }
}

class RawSink : public Sink {
 public:
  RawSink(const std::string& path, bool overwrite, Layout layout, std::string_view header, std::string_view trailer)
      : layout_(std::move(layout)),
        offset_(std::ssize(header)),
        file_(path, overwrite, offset_ + layout_.bytes() + std::ssize(trailer)) {
    file_.write(0, header);
    file_.write(offset_ + layout_.bytes(), trailer);
    file_.will_reach(offset_ + layout_.bytes());
  }

  void write(const Box& box, const Array& tile) override { write_raw(file_, offset_, layout_, box, tile); }
  void commit() override { file_.commit(); }

 private:
  Layout layout_;
  int64_t offset_;
  PendingFile file_;
};

template <class Word, class Swap>
void swap_words(const Array& array, const Swap& swap) {
  Word* words = array.data<Word>();
  std::transform(words, words + array.bytes() / sizeof(Word), words, swap);
}

}  // namespace

void read_raw(const Input& file, int64_t offset, const Layout& layout, bool big_endian, const Box& box,
              const Array& into) {
  for_each_run(layout, box, [&](int64_t stored, int64_t loaded, int64_t bytes) {
    file.read(offset + stored, into.data() + loaded, bytes);
  });
  if (big_endian) swap_bytes(into);
}

void write_raw(const PendingFile& file, int64_t offset, const Layout& layout, const Box& box, const Array& tile) {
  for_each_run(layout, box, [&](int64_t stored, int64_t loaded, int64_t bytes) {
    file.write(offset + stored, tile.data() + loaded, bytes);
  });
}

Stored raw_source(InputPtr file, int64_t offset, Layout layout, bool big_endian, bool salvage) {
  check_shape(file->path(), layout.shape, layout.dtype);
  file->expect(offset, 0);
  if (!file->holds(offset, layout.bytes())) {
    const int frame_axes = std::min(layout.ndim(), layout.has_color() ? 3 : 2);
    const int64_t frame = element_count({layout.shape.end() - frame_axes, layout.shape.end()}) * size_of(layout.dtype);
    layout = salvaged(layout, frame_axes, (file->size() - offset) / frame, file->path(), salvage);
  }
  return {layout, [file = std::move(file), offset, layout, big_endian](const Box& box, const Array& into) {
            read_raw(*file, offset, layout, big_endian, box, into);
          }};
}

std::unique_ptr<Sink> raw_sink(const std::string& path, bool overwrite, Layout layout, std::string_view header,
                               std::string_view trailer) {
  return std::make_unique<RawSink>(path, overwrite, std::move(layout), header, trailer);
}

void swap_bytes(const Array& array) {
  const int size = size_of(array.dtype()) / (is_complex(array.dtype()) ? 2 : 1);
  if (size == 2) swap_words<uint16_t>(array, [](uint16_t word) { return __builtin_bswap16(word); });
  if (size == 4) swap_words<uint32_t>(array, [](uint32_t word) { return __builtin_bswap32(word); });
  if (size == 8) swap_words<uint64_t>(array, [](uint64_t word) { return __builtin_bswap64(word); });
}

}  // namespace voxelmill
