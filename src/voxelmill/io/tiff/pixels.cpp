#include "voxelmill/io/tiff/pixels.hpp"

#include <tiffio.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/bytes/raw.hpp"

namespace voxelmill {
namespace {

/// Widens samples that are packed with their high bit first. Each row starts on a byte.
template <class Word>
void unpack(const uint8_t* in, const TiffPage& page, int64_t rows, int64_t columns, Word* out) {
  const uint64_t mask = (uint64_t{1} << page.bits) - 1;
  const uint64_t sign = page.sample_format == SAMPLEFORMAT_INT ? uint64_t{1} << (page.bits - 1) : 0;
  for (int64_t row = 0; row < rows; ++row) {
    uint64_t window = 0;
    int held = 0;
    for (int64_t column = 0; column < columns; ++column) {
      for (; held < page.bits; held += 8) window = window << 8 | *in++;
      held -= page.bits;
      const uint64_t value = window >> held & mask;
      *out++ = static_cast<Word>((value ^ sign) - sign);
    }
  }
}

}  // namespace

/// libtiff, shown a file whose header points straight at one page.
class TiffPixels::Handle {
 public:
  Handle(const TiffPixels& owner, const TiffPage& page) : input_(*owner.input_), directory_(page.directory) {
    header_ = input_.text(0, owner.big_ ? 8 : 4);
    std::string first = owner.big_ ? packed(directory_) : packed(static_cast<uint32_t>(directory_));
    if (owner.big_endian_) std::reverse(first.begin(), first.end());
    header_ += first;
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, this);
    // No mapping, no chopping of strips, and strip offsets loaded on demand.
    tiff_.reset(TIFFClientOpenExt(
        "", "rmcO", this, read, read, seek, [](thandle_t) { return 0; }, size, nullptr, nullptr, options));
    TIFFOpenOptionsFree(options);
    if (tiff_) problem_.clear();
    check(tiff_ != nullptr);
    if (page.compression == COMPRESSION_JPEG) TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }

  int64_t directory() const { return directory_; }

  /// One strip or tile as rows, columns and samples.
  Array decode(const TiffPage& page, DType dtype, const Box& chunk) {
    const int64_t rows = page.tiled ? chunk.size[0] : std::min(chunk.size[0], page.height - chunk.start[0]);
    const int64_t columns = chunk.size[1] * chunk.size[2], bytes = rows * ceil_div(columns * page.bits, 8);
    const auto y = static_cast<uint32_t>(chunk.start[0]), x = static_cast<uint32_t>(chunk.start[1]);
    const auto sample = static_cast<uint16_t>(chunk.start[2]);
    TIFF* tiff = tiff_.get();
    const Array stored = Array::empty(DType::kU8, {bytes});
    check((page.tiled ? TIFFTileSize(tiff) : TIFFVStripSize(tiff, static_cast<uint32_t>(rows))) == bytes);
    check((page.tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, sample), stored.data(), bytes)
                      : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, sample), stored.data(), bytes)) == bytes);
    const Shape shape{rows, chunk.size[1], chunk.size[2]};
    if (page.bits == 8 * size_of(dtype)) return stored.reinterpret(dtype, shape);
    Array wide = Array::empty(dtype, shape);
    if (size_of(dtype) == 1) unpack(stored.data<uint8_t>(), page, rows, columns, wide.data<uint8_t>());
    if (size_of(dtype) == 2) unpack(stored.data<uint8_t>(), page, rows, columns, wide.data<uint16_t>());
    if (size_of(dtype) == 4) unpack(stored.data<uint8_t>(), page, rows, columns, wide.data<uint32_t>());
    return wide;
  }

  /// The same through libtiff's converter, for subsampled colour.
  Array decode_to_rgb(const TiffPage& page, const Box& chunk) {
    const int64_t rows = std::min(chunk.size[0], page.height - chunk.start[0]);
    const int64_t columns = std::min(chunk.size[1], page.width - chunk.start[1]);
    const Array pixels = Array::empty(DType::kU8, {rows, columns, 4});
    TIFFRGBAImage image{};
    std::array<char, 1024> message{};
    check(page.bits == 8 && page.samples <= 4 && TIFFRGBAImageBegin(&image, tiff_.get(), 1, message.data()) != 0);
    image.req_orientation = image.orientation;
    image.row_offset = static_cast<int>(chunk.start[0]);
    image.col_offset = static_cast<int>(chunk.start[1]);
    const bool good = image.width == page.width && image.height == page.height &&
                      TIFFRGBAImageGet(&image, pixels.data<uint32_t>(), static_cast<uint32_t>(columns),
                                       static_cast<uint32_t>(rows)) != 0;
    TIFFRGBAImageEnd(&image);
    check(good);
    return pixels;
  }

 private:
  void check(bool good) const {
    if (good && problem_.empty()) return;
    fail(ErrorCode::kFormat, "{} is damaged in the page at offset {}: {}", input_.path(), directory_,
         problem_.empty() ? "its tags do not fit its pixels" : problem_);
  }

  static int on_error(TIFF*, void* self, const char*, const char* format, va_list values) {
    std::array<char, 300> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    std::string& problem = static_cast<Handle*>(self)->problem_;
    if (problem.empty()) problem = text.data();
    return 1;
  }

  /// These codecs only warn of damage, and make up the pixels.
  static int on_warning(TIFF* tiff, void* self, const char* module, const char* format, va_list values) {
    const std::string_view from = module == nullptr ? "" : module;
    const bool serious = from == "JPEGLib" || from.starts_with("Fax") || from == "PackBitsDecode" ||
                         std::string_view(format).starts_with("Improper JPEG strip");
    return serious ? on_error(tiff, self, module, format, values) : 1;
  }

  static tmsize_t read(thandle_t handle, void* into, tmsize_t bytes) {
    Handle& self = *static_cast<Handle*>(handle);
    if (!self.input_.holds(self.position_, 0)) return 0;
    bytes = std::min<int64_t>(bytes, self.input_.size() - self.position_);
    try {
      self.input_.read(self.position_, into, bytes);
    } catch (const std::exception& error) {
      self.problem_ = error.what();
      return -1;
    }
    if (self.position_ < std::ssize(self.header_)) self.header_.copy(static_cast<char*>(into), bytes, self.position_);
    self.position_ += bytes;
    return bytes;
  }

  static toff_t size(thandle_t handle) { return static_cast<Handle*>(handle)->input_.size(); }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    int64_t& position = static_cast<Handle*>(handle)->position_;
    position = static_cast<int64_t>(offset + (whence == SEEK_CUR ? position : whence == SEEK_END ? size(handle) : 0));
    return position;
  }

  const Input& input_;
  int64_t directory_;
  int64_t position_ = 0;
  std::string header_;
  std::string problem_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

TiffPixels::TiffPixels(InputPtr input, bool big_endian, bool big)
    : input_(std::move(input)), big_endian_(big_endian), big_(big) {}

TiffPixels::~TiffPixels() = default;

std::unique_ptr<TiffPixels::Handle> TiffPixels::take(const TiffPage& page) const {
  {
    const std::lock_guard lock(mutex_);
    for (auto found = idle_.begin(); found != idle_.end(); ++found) {
      if ((*found)->directory() != page.directory) continue;
      std::unique_ptr<Handle> handle = std::move(*found);
      idle_.erase(found);
      return handle;
    }
  }
  return std::make_unique<Handle>(*this, page);
}

void TiffPixels::read(const TiffPage& page, const Box& box, const Array& into) const {
  const Layout layout = page.layout(input_->path());
  if (page.raw >= 0) return read_raw(*input_, page.raw, layout, big_endian_, box, into);
  if (!page.raw_samples.empty()) {
    const Box area{{box.start[0], box.start[1]}, {box.size[0], box.size[1]}};
    const Array plane = Array::empty(layout.dtype, area.size);
    for (int64_t sample = 0; sample < box.size[2]; ++sample) {
      read_raw(*input_, page.raw_samples[box.start[2] + sample], {layout.dtype, {page.height, page.width}}, big_endian_,
               area, plane);
      copy_on_host(plane, into.transpose({2, 0, 1})[sample]);
    }
    return;
  }
  Box with_samples = box;
  with_samples.start.resize(3, 0);
  with_samples.size.resize(3, 1);
  const bool converted = page.subsampled && page.compression != COMPRESSION_JPEG;
  const Shape chunk{page.chunk_height, page.chunk_width, page.planar && !converted ? 1 : page.samples};
  const int64_t chunk_bytes = check_chunk(input_->path(), chunk, layout.dtype);
  gather_chunks(with_samples, into.reshape(with_samples.size), chunk, [&](const Box& piece) {
    std::unique_ptr<Handle> handle = take(page);
    Array pixels = converted ? handle->decode_to_rgb(page, piece) : handle->decode(page, layout.dtype, piece);
    // A handle holds on to a piece's worth of memory, and is quickly made beside a large piece.
    if (chunk_bytes > 1 << 20) return pixels;
    const std::lock_guard lock(mutex_);
    if (std::ssize(idle_) >= 2 * int64_t{thread_count()}) idle_.erase(idle_.begin());
    idle_.push_back(std::move(handle));
    return pixels;
  });
}

void check_codec(const TiffPage& page, const std::string& path) {
  if (TIFFIsCODECConfigured(static_cast<uint16_t>(page.compression)) != 0) return;
  fail(ErrorCode::kFormat, "{} uses TIFF compression {}, which this build of libtiff lacks; save it with another", path,
       page.compression);
}

}  // namespace voxelmill
