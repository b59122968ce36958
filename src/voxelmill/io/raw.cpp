#include "voxelmill/io/raw.hpp"

#include <algorithm>
#include <bit>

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

class RawSource : public Source {
 public:
  RawSource(std::shared_ptr<InputFile> file, int64_t offset, Layout layout, bool big_endian)
      : Source(std::move(layout)), file_(std::move(file)), offset_(offset), big_endian_(big_endian) {}

  void read(const Box& box, const Array& into) const override {
    for_each_run(layout(), box, [&](int64_t stored, int64_t loaded, int64_t bytes) {
      file_->read(offset_ + stored, into.data() + loaded, bytes);
    });
    if (big_endian_) swap_bytes(into);
  }

 private:
  std::shared_ptr<InputFile> file_;
  int64_t offset_;
  bool big_endian_;
};

class RawSink : public Sink {
 public:
  RawSink(const std::string& path, bool overwrite, Layout layout, std::string_view header, std::string_view trailer)
      : layout_(std::move(layout)),
        offset_(std::ssize(header)),
        file_(path, overwrite, offset_ + layout_.bytes() + std::ssize(trailer)) {
    file_.write(0, header);
    file_.write(offset_ + layout_.bytes(), trailer);
  }

  void write(const Box& box, const Array& tile) override {
    for_each_run(layout_, box, [&](int64_t stored, int64_t loaded, int64_t bytes) {
      file_.write(offset_ + stored, tile.data() + loaded, bytes);
    });
  }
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

StagePtr raw_source(std::shared_ptr<InputFile> file, int64_t offset, Layout layout, bool big_endian) {
  file->expect(offset, layout.bytes());
  return std::make_shared<RawSource>(std::move(file), offset, std::move(layout), big_endian);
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
