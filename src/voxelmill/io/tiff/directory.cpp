#include "voxelmill/io/tiff/directory.hpp"

#include <tiff.h>

#include <algorithm>
#include <unordered_set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill {
namespace {

constexpr int kMetaMorphPlanes = 33629, kLsmInfo = 34412, kFeiSettings = 34682, kMicroManagerSettings = 51123;
constexpr int64_t kMostTags = 4096;

/// Thrown where the file ends too early, so that the pages before can be kept.
struct EndOfFile {};

std::string bytes_at(const Input& input, int64_t offset, int64_t bytes) {
  if (!input.holds(offset, bytes)) throw EndOfFile{};
  return input.text(offset, bytes);
}

class Directory {
 public:
  Directory(const TiffFile& file, int64_t offset) : file_(file), word_(file.big ? 8 : 4), entry_(4 + 2 * word_) {
    const int counter = file.big ? 8 : 2;
    const int64_t count = integer(bytes_at(*file.input, offset, counter), 0, counter);
    if (count < 1 || count > kMostTags) damaged(fmt::format("a directory claims {} tags", count));
    table_ = bytes_at(*file.input, offset + counter, count * entry_ + word_);
  }

  [[noreturn]] void damaged(const std::string& finding) const {
    fail(ErrorCode::kFormat, "{} is damaged at page {}: {}", file_.input->path(), file_.pages.size() + 1, finding);
  }

  int64_t next() const { return integer(table_, table_.size() - word_, word_); }

  /// The position of a tag's entry, at `from` or later.
  size_t find(int tag, size_t from = 0) const {
    for (size_t at = from; at + entry_ <= table_.size(); at += entry_) {
      if (integer(table_, at, 2) == tag) return at;
    }
    return std::string::npos;
  }

  int64_t count(int tag) const { return find(tag) == std::string::npos ? 0 : integer(table_, find(tag) + 4, word_); }

  std::vector<int64_t> integers(int tag) const {
    const size_t at = find(tag);
    if (at == std::string::npos) return {};
    const int64_t type = integer(table_, at + 2, 2);
    const int size = type == TIFF_BYTE || type == TIFF_SBYTE     ? 1
                     : type == TIFF_SHORT || type == TIFF_SSHORT ? 2
                     : type == TIFF_LONG || type == TIFF_SLONG   ? 4
                     : type == TIFF_LONG8 || type == TIFF_SLONG8 ? 8
                                                                 : 0;
    if (size == 0) damaged(fmt::format("tag {} is not a whole number", tag));
    const std::string bytes = values(at, size);
    std::vector<int64_t> numbers(bytes.size() / size);
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = integer(bytes, i * size, size);
    return numbers;
  }

  int64_t number(int tag, int64_t otherwise, int64_t most = UINT32_MAX) const {
    const std::vector<int64_t> numbers = integers(tag);
    if (numbers.empty()) return otherwise;
    if (numbers[0] < 0 || numbers[0] > most) damaged(fmt::format("tag {} claims {}", tag, numbers[0]));
    return numbers[0];
  }
  int small(int tag, int otherwise) const { return static_cast<int>(number(tag, otherwise, UINT16_MAX)); }

  double rational(int tag) const {
    const size_t at = find(tag);
    if (at == std::string::npos || integer(table_, at + 2, 2) != TIFF_RATIONAL || count(tag) != 1) return 0;
    const std::string bytes = values(at, 8);
    const int64_t denominator = integer(bytes, 4, 4);
    return denominator == 0 ? 0 : static_cast<double>(integer(bytes, 0, 4)) / static_cast<double>(denominator);
  }

  /// Micro-Manager writes two descriptions: OME's and ImageJ's.
  std::vector<std::string> texts(int tag) const {
    std::vector<std::string> found;
    for (size_t at = find(tag); at != std::string::npos && found.size() < 2; at = find(tag, at + entry_)) {
      const std::string text = values(at, 1);
      found.push_back(text.substr(0, text.find('\0')));
    }
    return found;
  }

  std::string bytes(int tag) const { return find(tag) == std::string::npos ? "" : values(find(tag), 1); }

 private:
  int64_t integer(std::string_view bytes, size_t at, int size) const {
    if (size == 1) return load<uint8_t>(bytes, at);
    if (size == 2) return load<uint16_t>(bytes, at, file_.big_endian);
    return size == 4 ? load<uint32_t>(bytes, at, file_.big_endian) : load<int64_t>(bytes, at, file_.big_endian);
  }

  std::string values(size_t at, int size) const {
    const int64_t count = integer(table_, at + 4, word_);
    if (count < 0 || count > kLargestText / size) damaged(fmt::format("a tag claims {} values", count));
    if (count * size <= word_) return table_.substr(at + 4 + word_, count * size);
    return bytes_at(*file_.input, integer(table_, at + 4 + word_, word_), count * size);
  }

  const TiffFile& file_;
  int word_;
  int entry_;
  std::string table_;
};

/// An LSM's offsets have 32 bits, however large it is. Its pixels lie in the order of its pages, so an offset that
/// falls has wrapped.
struct LsmOffsets {
  int64_t last = 0;

  void unwrap(std::vector<int64_t>& offsets, int64_t file_bytes) {
    for (int64_t& offset : offsets) {
      while (file_bytes > UINT32_MAX && offset > 0 && offset < last) offset += int64_t{1} << 32;
      last = std::max(last, offset);
    }
  }
};

/// Checks that every strip or tile is there, and sees whether they form one array.
void locate_pixels(const Directory& tags, const Input& input, LsmOffsets* lsm, TiffPage& page) {
  const auto either = [&](int tile_tag, int strip_tag) {
    return tags.integers(tags.count(tile_tag) > 0 ? tile_tag : strip_tag);
  };
  std::vector<int64_t> offsets = either(TIFFTAG_TILEOFFSETS, TIFFTAG_STRIPOFFSETS);
  if (lsm != nullptr) lsm->unwrap(offsets, input.size());
  const std::vector<int64_t> counts = either(TIFFTAG_TILEBYTECOUNTS, TIFFTAG_STRIPBYTECOUNTS);
  if (page.compression == COMPRESSION_OJPEG) return check_claim(input.path(), page.height * page.width, input.size());
  const int64_t down = ceil_div(page.height, page.chunk_height);
  const int64_t chunks = down * ceil_div(page.width, page.chunk_width) * (page.planar ? page.samples : 1);
  const bool plain = page.compression == COMPRESSION_NONE && !page.subsampled;
  if (std::ssize(offsets) < chunks || (std::ssize(counts) < chunks && !(plain && counts.empty()))) {
    tags.damaged(fmt::format("it claims {}x{} pixels in {} pieces, but lists {}", page.height, page.width, chunks,
                             std::min(offsets.size(), counts.size())));
  }
  const int64_t row_bytes = ceil_div(page.chunk_width * (page.planar ? 1 : page.samples) * page.bits, 8);
  bool joined = plain && !page.tiled && !page.planar && page.bits >= 8 && std::has_single_bit(unsigned(page.bits)) &&
                tags.small(TIFFTAG_FILLORDER, 1) == 1;
  int64_t stored = 0, decoded = 0;
  for (int64_t i = 0; i < chunks; ++i) {
    const int64_t rows =
        page.tiled ? page.chunk_height : std::min(page.chunk_height, page.height - i % down * page.chunk_height);
    const int64_t needed = rows * row_bytes, listed = counts.empty() ? 0 : counts[i];
    if (offsets[i] == 0 || (listed == 0 && !plain)) {
      fail(ErrorCode::kFormat, "{} is incomplete: piece {} of page at offset {} was never written", input.path(), i,
           page.directory);
    }
    if (plain && listed != 0 && listed < needed) {
      tags.damaged(fmt::format("it claims {} bytes of pixels where it stores {}", needed, listed));
    }
    if (!input.holds(offsets[i], plain ? needed : lsm != nullptr ? 1 : listed)) throw EndOfFile{};
    joined = joined && offsets[i] == offsets[0] + decoded;
    stored = std::min(stored + (plain ? needed : listed), input.size());
    decoded += needed;
  }
  check_claim(input.path(), decoded, stored);
  if (joined) page.raw = offsets[0];
  if (lsm == nullptr || joined) return;
  if (plain && page.planar && down == 1 && page.bits % 8 == 0) {
    page.raw_samples.assign(offsets.begin(), offsets.begin() + page.samples);
  } else if (lsm->last > UINT32_MAX) {
    fail(ErrorCode::kFormat, "{} is a compressed LSM of over 4 GB, which cannot be read; export it as CZI",
         input.path());
  }
}

TiffPage read_page(const Directory& tags, const Input& input, int64_t offset, LsmOffsets* lsm) {
  TiffPage page{.directory = offset, .next = tags.next()};
  page.height = tags.number(TIFFTAG_IMAGELENGTH, 0);
  page.width = tags.number(TIFFTAG_IMAGEWIDTH, 0);
  page.tiled = tags.count(TIFFTAG_TILEWIDTH) > 0;
  const int64_t strip = tags.number(TIFFTAG_ROWSPERSTRIP, 0, INT64_MAX);
  page.chunk_height = page.tiled  ? tags.number(TIFFTAG_TILELENGTH, 0)
                      : strip > 0 ? std::min(strip, page.height)
                                  : page.height;
  page.chunk_width = page.tiled ? tags.number(TIFFTAG_TILEWIDTH, 0) : page.width;
  page.samples = tags.small(TIFFTAG_SAMPLESPERPIXEL, 1);
  page.bits = tags.small(TIFFTAG_BITSPERSAMPLE, 1);
  page.sample_format = tags.small(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  page.compression = tags.small(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  page.planar = page.samples > 1 && tags.small(TIFFTAG_PLANARCONFIG, 1) == PLANARCONFIG_SEPARATE;
  page.is_frame = (tags.number(TIFFTAG_SUBFILETYPE, 0) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0 &&
                  tags.number(TIFFTAG_OSUBFILETYPE, 0) != OFILETYPE_REDUCEDIMAGE;
  page.subsampled = tags.small(TIFFTAG_PHOTOMETRIC, 1) == PHOTOMETRIC_YCBCR && page.samples == 3 &&
                    tags.integers(TIFFTAG_YCBCRSUBSAMPLING) != std::vector<int64_t>{1, 1};
  for (const int tag : {TIFFTAG_BITSPERSAMPLE, TIFFTAG_SAMPLEFORMAT}) {
    const std::vector<int64_t> each = tags.integers(tag);
    for (int i = 1; i < std::min<int64_t>(page.samples, std::ssize(each)); ++i)
      page.mixed_samples |= each[i] != each[0];
  }
  if (lsm != nullptr && page.mixed_samples && tags.count(TIFFTAG_BITSPERSAMPLE) == 2) {
    // Zeiss stores the offset of two values where the values belong.
    const std::vector<int64_t> halves = tags.integers(TIFFTAG_BITSPERSAMPLE);
    const std::string bits = bytes_at(input, halves[0] + (halves[1] << 16), 4);
    page.bits = load<uint16_t>(bits, 0);
    page.mixed_samples = page.bits != load<uint16_t>(bits, 2);
  }
  if (std::min({page.height, page.width, page.chunk_height, page.chunk_width}) == 0 || page.samples == 0 ||
      page.bits == 0 || page.bits > 128) {
    tags.damaged(fmt::format("it claims {}x{} pixels of {} samples and {} bits", page.height, page.width, page.samples,
                             page.bits));
  }
  if (tags.number(TIFFTAG_IMAGEDEPTH, 1) > 1) {
    fail(ErrorCode::kFormat, "{} has volumetric pages, which cannot be read; save it with a page a plane",
         input.path());
  }
  check_shape(input.path(), {page.height + page.chunk_height, page.width + page.chunk_width, page.samples},
              DType::kC128);
  locate_pixels(tags, input, lsm, page);
  return page;
}

void read_descriptions(const Directory& tags, TiffFile& file) {
  try {
    if (file.descriptions.empty()) file.descriptions = tags.texts(TIFFTAG_IMAGEDESCRIPTION);
    file.imagej_blocks = {tags.integers(kImageJCountsTag), tags.bytes(kImageJBlocksTag)};
    file.software = tags.bytes(TIFFTAG_SOFTWARE);
    file.lsm_info = tags.bytes(kLsmInfo);
    file.makers_text = tags.bytes(tags.count(kFeiSettings) > 0 ? kFeiSettings : kMicroManagerSettings);
    for (std::string* text : {&file.software, &file.makers_text})
      text->resize(std::min(text->size(), text->find('\0')));
  } catch (const EndOfFile&) {
    // OME's is often written last, and the pages before it can still be salvaged.
    file.truncated = true;
  }
  file.pixels_per_unit = {{'X', tags.rational(TIFFTAG_XRESOLUTION)}, {'Y', tags.rational(TIFFTAG_YRESOLUTION)}};
  file.resolution_unit = tags.small(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  file.stk_planes = tags.count(kMetaMorphPlanes);
}

}  // namespace

Layout TiffPage::layout(const std::string& path) const {
  const int size = static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_div(bits, 8))));
  const bool whole = bits == 8 * size, is_signed = sample_format == SAMPLEFORMAT_INT;
  Layout result{DType::kU8, {height, width}, "YX"};
  const bool logarithmic = compression == COMPRESSION_SGILOG || compression == COMPRESSION_SGILOG24;
  const bool integer = is_signed || sample_format == SAMPLEFORMAT_UINT || sample_format == SAMPLEFORMAT_VOID;
  if (mixed_samples || logarithmic) {
    fail(ErrorCode::kFormat, "{} has {}, which cannot be read; save it with plain samples", path,
         logarithmic ? "LogLuv pixels" : "samples of different types in one pixel");
  } else if (integer && (bits <= 32 || bits == 64) && bits != 24) {  // Writers disagree on the order of three bytes.
    result.dtype = parse_dtype(fmt::format("{}int{}", is_signed ? "" : "u", 8 * size));
  } else if (sample_format == SAMPLEFORMAT_IEEEFP && whole && size >= 2 && size <= 8) {
    result.dtype = parse_dtype(fmt::format("float{}", bits));
  } else if (sample_format == SAMPLEFORMAT_COMPLEXIEEEFP && whole && size >= 8) {
    result.dtype = size == 8 ? DType::kC64 : DType::kC128;
  } else {
    fail(ErrorCode::kFormat, "{} has {}-bit samples of format {}, which cannot be read", path, bits, sample_format);
  }
  if (samples > 1) {
    result.shape.push_back(samples);
    result.axes += 'S';
  }
  return result;
}

TiffFile read_tiff_directories(InputPtr input) {
  TiffFile file{std::move(input)};
  const Input& in = *file.input;
  const std::string start = in.text(0, 8);
  file.big_endian = start[0] == 'M';
  file.big = load<uint16_t>(start, 2, file.big_endian) == TIFF_VERSION_BIG;
  int64_t offset =
      file.big ? load<int64_t>(in.text(8, 8), 0, file.big_endian) : load<uint32_t>(start, 4, file.big_endian);
  std::unordered_set<int64_t> seen;
  bool described = false;
  std::optional<LsmOffsets> lsm;
  try {
    for (; offset != 0; offset = file.pages.back().next) {
      check_cancelled();
      const Directory tags(file, offset);
      if (!seen.insert(offset).second) tags.damaged("its pages form a loop");
      if (file.pages.empty() && tags.count(kLsmInfo) > 0) lsm.emplace();
      const TiffPage page = read_page(tags, in, offset, lsm ? &*lsm : nullptr);
      if (!described && (page.is_frame || file.pages.empty())) read_descriptions(tags, file);
      described |= page.is_frame;
      file.pages.push_back(page);
    }
  } catch (const EndOfFile&) {
    file.truncated = true;
  }
  if (file.pages.empty()) {
    fail(ErrorCode::kFormat, "{} is truncated: its first page claims more than its {} bytes hold; copy it again",
         in.path(), in.size());
  }
  return file;
}

}  // namespace voxelmill
