#include "voxelmill/io/tiff/write.hpp"

#include <tiff.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <mutex>
#include <utility>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/bytes/raw.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/tiff/series.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kStripBytes = 1 << 18;
/// Compressed strips are written about this many bytes at a time.
constexpr int64_t kRunBytes = 4 << 20;

/// The last continued fraction of `value` whose terms fit 32 bits.
std::string rational(double value) {
  std::array<double, 2> top{0, 1}, bottom{1, 0};
  for (double rest = value;;) {
    const double whole = std::floor(rest), next_top = whole * top[1] + top[0],
                 next_bottom = whole * bottom[1] + bottom[0];
    if (std::max(next_top, next_bottom) > INT32_MAX) break;
    top = {top[1], next_top};
    bottom = {bottom[1], next_bottom};
    if (rest == whole) break;
    rest = 1 / (rest - whole);
  }
  return packed(static_cast<uint32_t>(top[1])) + packed(static_cast<uint32_t>(bottom[1]));
}

/// Replaces each sample by its difference from the pixel before, which TIFF calls predictor 2.
template <class Word>
std::string differences(std::string_view strip, int64_t row, int64_t samples) {
  std::string result(strip);
  const auto* in = reinterpret_cast<const Word*>(strip.data());
  auto* out = reinterpret_cast<Word*>(result.data());
  for (int64_t start = 0; start < static_cast<int64_t>(strip.size() / sizeof(Word)); start += row) {
    for (int64_t i = start + samples; i < start + row; ++i) out[i] = static_cast<Word>(in[i] - in[i - samples]);
  }
  return result;
}

template <class List>
List reordered(const List& list, const std::vector<int>& order) {
  List result = list;
  for (size_t axis = 0; axis < order.size(); ++axis) result[axis] = list[order[axis]];
  return result;
}

Layout in_stored_order(Layout layout) {
  const std::vector<int> order = stored_order(layout);
  layout.shape = reordered(layout.shape, order);
  layout.axes = reordered(layout.axes, order);
  return layout;
}

/// The first directory stands before the pixels and the others after them, as in ImageJ's own files.
class TiffSink : public Sink {
 public:
  TiffSink(const std::string& path, const Layout& layout, const WriteOptions& options, std::string description)
      : layout_(layout),
        description_(std::move(description)),
        blocks_(is_for_imagej() ? imagej_blocks(in_stored_order(layout)) : ImageJBlocks()),
        software_(provenance(options)),
        compression_(options.compression == Compression::kAuto ? Compression::kNone : options.compression),
        file_(path, options.overwrite, compressed() ? 0 : layout.bytes()) {
    const bool color = layout.ndim() >= 3 && layout.axes.back() == 'S' && layout.shape.back() > 1;
    row_axis_ = layout.ndim() - (color ? 3 : 2);
    order_ = is_for_imagej() ? stored_order(layout) : std::vector<int>();
    if (std::ranges::is_sorted(order_)) order_.clear();
    height_ = layout.shape[row_axis_];
    width_ = layout.shape[row_axis_ + 1];
    samples_ = color ? layout.shape.back() : 1;
    require(height_ <= UINT32_MAX && width_ <= UINT32_MAX && samples_ <= UINT16_MAX,
            "{} cannot hold frames as large as those of {}; use .zarr", path, to_text(layout.shape));
    row_bytes_ = width_ * samples_ * size_of(layout.dtype);
    pages_ = layout.bytes() / (height_ * row_bytes_);
    strip_rows_ = compressed() ? std::clamp<int64_t>(kStripBytes / row_bytes_, 1, height_) : height_;
    strips_ = ceil_div(height_, strip_rows_);
    const int64_t overhead =
        std::ssize(description_ + software_ + blocks_.bytes) + pages_ * (404 + 8 * samples_ + 120 * strips_);
    big_ = layout.bytes() + (compressed() ? layout.bytes() / 64 : 0) + overhead > UINT32_MAX;
    // ImageJ opens no BigTIFF, but needs no directory after the first.
    if (big_ && is_for_imagej() && !compressed() && height_ * row_bytes_ < INT32_MAX &&
        !lower_case(path).ends_with(".btf")) {
      big_ = false;
      // Without directories to count, tifffile needs an axis for the frames.
      if (layout.axes.starts_with('I')) description_ += fmt::format("slices={}\nown_axes={}\n", pages_, layout.axes);
      pages_ = 1;
    }
    pixels_ = end_ = round_up(header_bytes() + std::ssize(directory(0, 0, false)), 64);
    file_.will_reach(pixels_ + layout.bytes());
    if (compressed()) places_.resize(pages_ * strips_);
  }

  Shape granule() const override {
    if (!compressed()) return {};
    Shape strip = layout_.shape;
    std::fill_n(strip.begin(), row_axis_, 1);
    strip[row_axis_] = strip_rows_;
    return strip;
  }

  void write(const Box& box, const Array& tile) override {
    write_in_turn(box, tile, [](const std::function<void()>& body) { body(); });
  }

  /// Tiles take turns only to claim their place in the file, so that it is the same on every run.
  void write_in_turn(const Box& box, const Array& tile, const Turn& turn) override {
    if (!compressed()) return write_plain(box, tile);
    const int64_t rows = box.size[row_axis_], per_page = ceil_div(rows, strip_rows_);
    const int64_t strips = tile.bytes() / (rows * row_bytes_) * per_page;
    const auto place_of = [&](int64_t index) -> Place& {
      const int64_t strip = box.start[row_axis_] / strip_rows_ + index % per_page;
      return places_[frame_of_tile(box, index / per_page) * strips_ + strip];
    };
    const int64_t per_run = std::min(ceil_div(strips, thread_count()), ceil_div(kRunBytes, strip_rows_ * row_bytes_));
    std::vector<Array> runs(ceil_div(strips, per_run));
    parallel_for(strips, per_run, [&](int64_t from, int64_t to) {
      // From the pool, since fresh pages would cost as much as the codec.
      const Array run = Array::empty(DType::kU8, {(to - from) * encoded_bound(strip_rows_ * row_bytes_)});
      int64_t filled = 0;
      for (int64_t index = from; index < to; ++index) {
        const int64_t top = index % per_page * strip_rows_, first = index / per_page * rows + top;
        const std::string strip =
            compress(bytes_of(tile).substr(first * row_bytes_, std::min(strip_rows_, rows - top) * row_bytes_));
        std::ranges::copy(strip, run.data<char>() + filled);
        filled += place_of(index).bytes = std::ssize(strip);
      }
      runs[from / per_run] = run.slice(0, 0, filled);
    });
    turn([&] {
      const std::lock_guard lock(end_mutex_);
      for (int64_t index = 0; index < strips; ++index) {
        place_of(index).start = end_;
        end_ += place_of(index).bytes;
      }
    });
    parallel_for(strips, per_run,
                 [&](int64_t from, int64_t) { file_.write(place_of(from).start, bytes_of(runs[from / per_run])); });
  }

  void commit() override {
    if (!compressed()) end_ += layout_.bytes();
    int64_t offset = round_up(end_, 2);
    const std::string header = big_ ? std::string("II+\0\x08\0\0\0", 8) : std::string("II*\0", 4);
    file_.write(0, header + word(header_bytes()) + directory(0, header_bytes(), true));
    std::string batch;
    for (int64_t page = 1; page < pages_; ++page) {
      batch += directory(page, offset + std::ssize(batch), true);
      if (batch.size() < 1 << 20 && page + 1 < pages_) continue;
      file_.write(offset, batch);
      offset += std::ssize(std::exchange(batch, ""));
    }
    // Room was made for pixels that do not compress.
    if (compressed()) std::filesystem::resize_file(file_.draft_path(), offset);
    file_.commit();
  }

 private:
  struct Tag {
    uint16_t code;
    uint16_t type;
    int64_t count;
    std::string bytes;
  };

  struct Place {
    int64_t start = 0, bytes = 0;
  };

  bool is_for_imagej() const { return description_.starts_with("ImageJ"); }

  void write_plain(const Box& box, const Array& tile) const {
    if (order_.empty()) return write_raw(file_, pixels_, layout_, box, tile);
    write_raw(file_, pixels_, in_stored_order(layout_), {reordered(box.start, order_), reordered(box.size, order_)},
              contiguous_on_host(tile.transpose(order_)));
  }

  /// Which frame of the image a tile's frame is, both in C order.
  int64_t frame_of_tile(const Box& box, int64_t index) const {
    int64_t frame = 0, stride = 1;
    for (int axis = row_axis_ - 1; axis >= 0; stride *= layout_.shape[axis], index /= box.size[axis--])
      frame += (box.start[axis] + index % box.size[axis]) * stride;
    return frame;
  }

  /// Compressed frames are listed in the image's own order, whatever that of their directories is.
  int64_t frame_of_page(int64_t page) const {
    if (order_.empty()) return page;
    Shape place(row_axis_);
    for (int axis = row_axis_ - 1; axis >= 0; page /= layout_.shape[order_[axis--]])
      place[order_[axis]] = page % layout_.shape[order_[axis]];
    int64_t frame = 0;
    for (int axis = 0; axis < row_axis_; ++axis) frame = frame * layout_.shape[axis] + place[axis];
    return frame;
  }

  bool compressed() const { return compression_ != Compression::kNone; }
  bool predicted() const { return compressed() && is_integer(layout_.dtype) && size_of(layout_.dtype) <= 2; }
  int64_t header_bytes() const { return big_ ? 16 : 8; }
  std::string word(int64_t value) const { return big_ ? packed(value) : packed(static_cast<uint32_t>(value)); }

  std::string compress(std::string_view strip) const {
    const Codec codec = compression_ == Compression::kZstd ? Codec::kZstd : Codec::kZlib;
    if (!predicted()) return encode(codec, strip);
    const auto subtract = size_of(layout_.dtype) == 1 ? differences<uint8_t> : differences<uint16_t>;
    return encode(codec, subtract(strip, width_ * samples_, samples_));
  }

  /// Until the pixels are `placed`, only the length of the result is true.
  std::vector<Tag> tags(int64_t page, bool placed) const {
    std::vector<Tag> list;
    const auto shorts = [&](uint16_t code, int64_t value, int64_t count = 1) {
      Tag& tag = list.emplace_back(Tag{code, TIFF_SHORT, count});
      for (int64_t i = 0; i < count; ++i) tag.bytes += packed(static_cast<uint16_t>(value));
    };
    const auto length = [&](uint16_t code, int64_t value) {
      list.push_back({code, TIFF_LONG, 1, packed(static_cast<uint32_t>(value))});
    };
    const auto text = [&](uint16_t code, const std::string& value) {
      if (page == 0) list.push_back({code, TIFF_ASCII, std::ssize(value) + 1, value + '\0'});
    };
    const uint16_t offset_type = big_ ? TIFF_LONG8 : TIFF_LONG;
    Tag offsets{TIFFTAG_STRIPOFFSETS, offset_type, strips_}, counts{TIFFTAG_STRIPBYTECOUNTS, offset_type, strips_};
    for (int64_t strip = frame_of_page(page) * strips_, end = strip + strips_; strip < end; ++strip) {
      const bool listed = placed && compressed();
      offsets.bytes += word(listed ? places_[strip].start : pixels_ + page * height_ * row_bytes_);
      counts.bytes += word(listed ? places_[strip].bytes : height_ * row_bytes_);
    }
    const DType type = layout_.dtype;
    const bool rgb = samples_ == 3 || samples_ == 4;
    // ImageJ has the unit in its description.
    const double unit_um = is_for_imagej() ? 1 : 1e4;
    bool has_resolution = false;
    length(TIFFTAG_IMAGEWIDTH, width_);
    length(TIFFTAG_IMAGELENGTH, height_);
    shorts(TIFFTAG_BITSPERSAMPLE, 8 * int64_t{size_of(type)}, samples_);
    shorts(TIFFTAG_COMPRESSION, !compressed()                        ? COMPRESSION_NONE
                                : compression_ == Compression::kZstd ? COMPRESSION_ZSTD
                                                                     : COMPRESSION_ADOBE_DEFLATE);
    shorts(TIFFTAG_PHOTOMETRIC, rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    text(TIFFTAG_IMAGEDESCRIPTION, description_);
    list.push_back(offsets);
    shorts(TIFFTAG_SAMPLESPERPIXEL, samples_);
    length(TIFFTAG_ROWSPERSTRIP, strip_rows_);
    list.push_back(counts);
    for (const char axis : {'X', 'Y'}) {
      const double density = layout_.voxel_size_um.contains(axis) ? unit_um / layout_.voxel_size_um.at(axis) : 0;
      if (density < 1e-8 || density > 2e9) continue;
      has_resolution = true;
      const uint16_t code = axis == 'X' ? TIFFTAG_XRESOLUTION : TIFFTAG_YRESOLUTION;
      list.push_back({code, TIFF_RATIONAL, 1, rational(density)});
    }
    shorts(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    shorts(TIFFTAG_RESOLUTIONUNIT, has_resolution && !is_for_imagej() ? RESUNIT_CENTIMETER : RESUNIT_NONE);
    text(TIFFTAG_SOFTWARE, software_);
    if (predicted()) shorts(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
    if (const int64_t extra = samples_ - (rgb ? 3 : 1); extra > 0) shorts(TIFFTAG_EXTRASAMPLES, 0, extra);
    shorts(TIFFTAG_SAMPLEFORMAT,
           is_complex(type)          ? SAMPLEFORMAT_COMPLEXIEEEFP
           : !is_integer(type)       ? SAMPLEFORMAT_IEEEFP
           : name_of(type)[0] == 'u' ? SAMPLEFORMAT_UINT
                                     : SAMPLEFORMAT_INT,
           samples_);
    if (page == 0 && !blocks_.sizes.empty()) {
      Tag& sizes = list.emplace_back(Tag{kImageJCountsTag, TIFF_LONG, std::ssize(blocks_.sizes)});
      for (const int64_t size : blocks_.sizes) sizes.bytes += packed(static_cast<uint32_t>(size));
      list.push_back({kImageJBlocksTag, TIFF_BYTE, std::ssize(blocks_.bytes), blocks_.bytes});
    }
    return list;
  }

  /// A page's directory as it stands at `offset`, followed by the values that do not fit in it.
  std::string directory(int64_t page, int64_t offset, bool placed) const {
    const std::vector<Tag> list = tags(page, placed);
    const int64_t size = big_ ? 8 : 4;
    std::string table = big_ ? word(std::ssize(list)) : packed(static_cast<uint16_t>(list.size())), overflow;
    const int64_t table_end = offset + std::ssize(table) + std::ssize(list) * (4 + 2 * size) + size;
    for (const Tag& tag : list) {
      std::string value = tag.bytes;
      if (std::ssize(value) > size) {
        value = word(table_end + std::ssize(overflow));
        overflow += tag.bytes;
        overflow.resize(round_up(std::ssize(overflow), 2));
      }
      value.resize(size);
      table += packed(tag.code) + packed(tag.type) + word(tag.count) + value;
    }
    const int64_t next = page == 0 ? round_up(end_, 2) : table_end + std::ssize(overflow);
    return table + word(page + 1 == pages_ ? 0 : next) + overflow;
  }

  Layout layout_;
  std::string description_;
  ImageJBlocks blocks_;
  std::string software_;
  Compression compression_;
  PendingFile file_;
  std::vector<int> order_;  ///< See stored_order. Empty if it is the image's own.
  int row_axis_ = 0;
  int64_t height_ = 0, width_ = 0, samples_ = 0, row_bytes_ = 0, pages_ = 0, strip_rows_ = 0, strips_ = 0;
  bool big_ = false;
  int64_t pixels_ = 0;  ///< The offset of the first.
  int64_t end_ = 0;
  std::mutex end_mutex_;
  std::vector<Place> places_;  ///< Of each compressed strip.
};

}  // namespace

std::unique_ptr<Sink> create_tiff(const std::string& path, const Layout& layout, const WriteOptions& options) {
  require(layout.ndim() >= 2 && layout.bytes() > 0, "{} needs rows and columns, not the shape ({}); use .npy", path,
          to_text(layout.shape));
  const bool ome = lower_case(std::filesystem::path(path).filename().string()).find(".ome.") != std::string::npos;
  return std::make_unique<TiffSink>(path, layout, options,
                                    ome ? ome_description(path, layout, options) : plain_description(layout));
}

}  // namespace voxelmill
