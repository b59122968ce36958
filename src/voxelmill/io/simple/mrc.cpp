// MRC2014 and its forerunners: 1024 bytes of header, an extended header, then sections. Rows come as stored.
#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/bytes/raw.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/tilt_series.hpp"
#include "voxelmill/stream/cast.hpp"

namespace voxelmill {
namespace {

// Places in the header, in words of four bytes.
enum Word : uint8_t {
  kLengths = 0,
  kMode = 3,
  kSampling = 7,
  kCell = 10,
  kCellAngles = 13,
  kAxes = 16,
  kMinimum = 19,
  kSpaceGroup = 22,
  kExtendedBytes = 23,
  kVersion = 27,
  kImodStamp = 38,
  kImodFlags = 39,
  kOrigin = 49,
  kMapStamp = 52,
  kDeviation = 54,
  kLabelCount = 55,
  kLabels = 56,
};

constexpr int kHeaderBytes = 1024, kRgbMode = 16, kNibbleMode = 101, kVolumeStack = 401, kImod = 1146047817;
constexpr double kAngstromUm = 1e-4;
constexpr std::array<std::pair<int, DType>, 8> kModes{{{0, DType::kI8},
                                                       {1, DType::kI16},
                                                       {2, DType::kF32},
                                                       {4, DType::kC64},
                                                       {6, DType::kU16},
                                                       {12, DType::kF16},
                                                       {kRgbMode, DType::kU8},
                                                       {kNibbleMode, DType::kU8}}};

class Header {
 public:
  explicit Header(std::string_view bytes) : bytes_(bytes) {
    // Machine stamps are often wrong; small numbers show the byte order better.
    const auto largest = [&] {
      return std::max({size_t(integer(kMode)), size_t(integer(kAxes)), size_t(integer(kAxes + 1))});
    };
    const auto lengths = [&] { return uint64_t{uint32_t(integer(0))} + uint32_t(integer(1)) + uint32_t(integer(2)); };
    const auto little = std::pair(largest(), lengths());
    big_endian = true;
    big_endian = std::pair(largest(), lengths()) < little;
  }

  int64_t integer(size_t word) const { return load<int32_t>(bytes_, 4 * word, big_endian); }
  double real(size_t word) const { return load<float>(bytes_, 4 * word, big_endian); }

  /// The letters of sections, rows and columns, or "" if the header does not name each once.
  std::string axes() const {
    std::string letters;
    for (int word = kAxes + 2; word >= kAxes; --word) letters += "?XYZ?"[std::clamp<int64_t>(integer(word), 0, 4)];
    return std::is_permutation(letters.begin(), letters.end(), "XYZ") ? letters : "";
  }

  const std::pair<int, DType>* mode() const {
    return std::find_if(kModes.begin(), kModes.end(), [&](const auto& mode) { return mode.first == integer(kMode); });
  }

  /// IMOD says so itself, and MRC2014 prescribes it. Before that, programs differed, and the range tells.
  bool has_signed_bytes() const {
    if (integer(kImodStamp) == kImod) return (integer(kImodFlags) & 1) != 0;
    const double lowest = real(kMinimum), highest = real(kMinimum + 1);
    if (lowest < highest && (lowest < 0 || highest > 127)) return lowest < 0;
    return integer(kVersion) >= 20140 && integer(kVersion) < 30000;
  }

  bool big_endian = false;

 private:
  std::string_view bytes_;
};

/// Two pixels a byte, the first in the low half. Each row starts on a byte.
Stored nibble_source(const InputPtr& file, int64_t offset, Layout layout, bool salvage) {
  const int64_t width = std::exchange(layout.shape.back(), ceil_div(layout.shape.back(), 2));
  Stored stored = raw_source(file, offset, layout, false, salvage);
  stored.layout.shape.back() = width;
  stored.read = [read = stored.read](const Box& box, const Array& into) {
    const int64_t left = box.start.back(), columns = box.size.back();
    Box pairs = box;
    pairs.set_range(box.ndim() - 1, left / 2, ceil_div(left + columns, 2), INT64_MAX);
    const Array bytes = Array::empty(DType::kU8, pairs.size);
    read(pairs, bytes);
    for (int64_t row = 0; row < box.count() / columns; ++row) {
      const uint8_t* in = bytes.data<uint8_t>() + row * pairs.size.back();
      uint8_t* out = into.data<uint8_t>() + row * columns;
      for (int64_t x = 0; x < columns; ++x) out[x] = in[(x + left % 2) / 2] >> ((left + x) % 2 * 4) & 15;
    }
  };
  return stored;
}

Stored open_mrc(const InputPtr& file, const ReadOptions& options) {
  const std::string bytes = file->text(0, kHeaderBytes);
  const Header header(bytes);
  const int64_t mode = header.integer(kMode), group = header.integer(kSpaceGroup);
  if (header.mode() == kModes.end())
    fail(ErrorCode::kFormat, "{} has MRC mode {}, which cannot be read", file->path(), mode);
  Layout layout{header.mode()->second,
                {header.integer(2), header.integer(1), header.integer(0)},
                header.axes().empty() ? "ZYX" : header.axes()};
  if (mode == 0 && !header.has_signed_bytes()) layout.dtype = DType::kU8;
  for (int axis = 0; axis < 3; ++axis) {
    const auto intervals = static_cast<double>(header.integer(kSampling + axis));
    if (intervals > 0) set_voxel_size(layout, "XYZ"[axis], header.real(kCell + axis) / intervals * kAngstromUm);
    // Before the stamp came, these words meant other things.
    const double origin = bytes.substr(size_t{4} * kMapStamp, 3) == "MAP" ? header.real(kOrigin + axis) : 0;
    if (origin != 0) layout.origin_um["XYZ"[axis]] = origin * kAngstromUm;
  }
  const int64_t sections = layout.shape[0], depth = header.integer(kSampling + 2);
  if (group == 0 && sections == 1) {
    layout.shape.erase(layout.shape.begin());
    layout.axes.erase(0, 1);
  } else if (group == 0 && depth == 1) {
    layout.axes[0] = 'I';
  } else if (group >= kVolumeStack && group <= 630 && depth > 0 && sections % depth == 0) {
    layout.shape[0] = depth;
    layout.shape.insert(layout.shape.begin(), sections / depth);
    layout.axes.insert(0, "I");
  }
  if (mode == kRgbMode) {
    layout.shape.push_back(3);
    layout.axes += 'S';
  }
  check_shape(file->path(), layout.shape, layout.dtype);
  add_tilt_angles(file->path(), layout);
  const int64_t extended = header.integer(kExtendedBytes);
  file->expect(kHeaderBytes, extended);
  if (const int64_t rest = file->size() - kHeaderBytes - extended - layout.bytes();
      sections > 0 && rest > 0 && rest >= layout.bytes() / sections) {
    warn(fmt::format("{} has {} bytes more than its header says, which are not read", file->path(), rest));
  }
  if (mode == kNibbleMode) return nibble_source(file, kHeaderBytes + extended, layout, options.salvage);
  return raw_source(file, kHeaderBytes + extended, layout, header.big_endian, options.salvage);
}

bool is_mrc(std::string_view head, const Input& file) {
  if (head.size() < size_t{4} * kDeviation) return false;
  if (head.substr(size_t{4} * kMapStamp, 3) == "MAP" && head.substr(0, 16).find('\0') != std::string_view::npos)
    return true;
  // Older files have no stamp, so their numbers must make sense.
  const Header header(head);
  double bytes = header.mode() == kModes.end() ? 0 : size_of(header.mode()->second);
  for (int word = kLengths; word < kLengths + 3; ++word)
    bytes *= static_cast<double>(std::max<int64_t>(header.integer(word), 0));
  const auto rest = static_cast<double>(file.size() - kHeaderBytes - header.integer(kExtendedBytes));
  return bytes > 0 && (!header.axes().empty() || bytes == rest);
}

/// Of the finite values.
struct MrcStatistics {
  double count = 0, lowest = INFINITY, highest = -INFINITY, mean = 0, squares = 0;

  static MrcStatistics of(std::span<const float> values) {
    if (values.empty()) return {};
    const Eigen::Map<const Eigen::ArrayXf> all(values.data(), std::ssize(values));
    // Offsets from one of the values keep their digits in float32's sums.
    const auto offsets = all - values[0];
    const float shift = offsets.mean();
    const double mean = double{values[0]} + shift, squares = (offsets - shift).square().sum();
    if (std::isfinite(squares)) return {static_cast<double>(all.size()), all.minCoeff(), all.maxCoeff(), mean, squares};
    // Some values are not finite, or too large for float32's sums.
    MrcStatistics found;
    for (const float value : values) {
      if (std::isfinite(value)) found.add({1, value, value, value, 0});
    }
    return found;
  }

  void add(const MrcStatistics& other) {
    if (other.count == 0) return;
    const double step = other.mean - mean, share = other.count / (count + other.count);
    squares += other.squares + step * step * count * share;
    mean += step * share, count += other.count;
    lowest = std::min(lowest, other.lowest), highest = std::max(highest, other.highest);
  }
};

/// Writes the header last, with the statistics. Programs disagree on the sign of MRC's bytes, so uint8 is stored as
/// uint16.
class MrcSink : public Sink {
 public:
  MrcSink(const std::string& path, bool overwrite, Layout layout, std::string header)
      : layout_(std::move(layout)), header_(std::move(header)), file_(path, overwrite, kHeaderBytes + layout_.bytes()) {
    file_.will_reach(kHeaderBytes + layout_.bytes());
  }

  void write(const Box& box, const Array& tile) override {
    Queue& cpu = open_device("cpu").queue();
    write_raw(file_, kHeaderBytes, layout_, box, resident_as(cpu, tile, layout_.dtype));
    if (is_complex(layout_.dtype)) return;
    constexpr int64_t kPiece = 1 << 16;
    std::vector<MrcStatistics> pieces(ceil_div(tile.count(), kPiece));
    parallel_for(tile.count(), kPiece, [&](int64_t from, int64_t to) {
      const Array values = resident_as(cpu, tile.reshape({-1}).slice(0, from, to), DType::kF32);
      pieces[from / kPiece] = MrcStatistics::of({values.data<float>(), static_cast<size_t>(to - from)});
    });
    const std::lock_guard lock(mutex_);
    for (const MrcStatistics& piece : pieces) by_tile_[box.start].add(piece);
  }

  void commit() override {
    MrcStatistics all;
    for (const auto& [start, tile] : by_tile_) all.add(tile);
    const auto put = [&](size_t word, double value) {
      header_.replace(4 * word, 4, packed(static_cast<float>(value)));
    };
    if (all.count > 0) {
      put(kMinimum, all.lowest), put(kMinimum + 1, all.highest), put(kMinimum + 2, all.mean);
      put(kDeviation, std::sqrt(all.squares / all.count));
    }
    file_.write(0, header_);
    file_.commit();
  }

 private:
  Layout layout_;
  std::string header_;
  PendingFile file_;
  std::mutex mutex_;
  std::map<Shape, MrcStatistics> by_tile_;  // So that the order in which tiles come does not show.
};

std::unique_ptr<Sink> create_mrc(const std::string& path, const Layout& given, const WriteOptions& options) {
  Layout layout = given;
  if (given.dtype == DType::kU8) layout.dtype = DType::kU16;
  const auto* mode =
      std::find_if(kModes.begin(), kModes.end(), [&](const auto& m) { return m.second == layout.dtype; });
  require(mode != kModes.end(), "{} cannot hold {}; convert it to float32, or use .tif", path, name_of(layout.dtype));
  const int ndim = layout.ndim();
  require(ndim >= 2 && ndim <= 4 && !layout.has_color() && layout.bytes() > 0,
          "{} can hold 2 to 4 axes without colour, not {} with axes {}; use .tif", path, to_text(layout.shape),
          layout.axes);
  const std::array<int64_t, 3> lengths{layout.shape[ndim - 1], layout.shape[ndim - 2],
                                       element_count({layout.shape.begin(), layout.shape.end() - 2})};
  require(*std::max_element(lengths.begin(), lengths.end()) <= INT32_MAX, "{} cannot hold {}", path,
          to_text(layout.shape));
  std::string letters = ndim == 2 ? "" : layout.axes.substr(ndim - 3);
  const bool stack = ndim == 2 || (ndim == 3 && letters[0] < 'X' && lengths[2] > 1);
  if (letters.empty() || !std::is_permutation(letters.begin(), letters.end(), "XYZ") || ndim == 4) letters = "ZYX";

  std::string header(kHeaderBytes, '\0');
  const auto put = [&](size_t word, const std::string& bytes) { header.replace(4 * word, bytes.size(), bytes); };
  const auto integer = [&](size_t word, int64_t value) { put(word, packed(static_cast<int32_t>(value))); };
  for (int i = 0; i < 3; ++i) {
    const char letter = letters[2 - i];
    const int64_t intervals = i < 2 ? lengths[i] : stack ? 1 : layout.shape[ndim - 3];
    const double size_um = layout.voxel_size_um.contains(letter) ? layout.voxel_size_um.at(letter) : 0;
    integer(kLengths + i, lengths[i]);
    integer(kAxes + i, letter - 'X' + 1);
    integer(kSampling + letter - 'X', intervals);
    put(kCell + letter - 'X', packed(static_cast<float>(size_um / kAngstromUm * static_cast<double>(intervals))));
    if (layout.origin_um.contains(letter))
      put(kOrigin + letter - 'X', packed(static_cast<float>(layout.origin_um.at(letter) / kAngstromUm)));
    put(kCellAngles + i, packed(90.0F));
    // A maximum below the minimum, a mean below both and a negative deviation say "not determined".
    put(kMinimum + i, packed(static_cast<float>(-i)));
  }
  put(kDeviation, packed(-1.0F));
  integer(kMode, mode->first);
  integer(kSpaceGroup, stack ? 0 : ndim == 3 ? 1 : kVolumeStack);
  integer(kVersion, 20141);
  put(kMapStamp, "MAP \x44\x44");
  const std::string labels = provenance(options).substr(0, 800);
  integer(kLabelCount, ceil_div(std::ssize(labels), 80));
  put(kLabels, labels);
  return std::make_unique<MrcSink>(path, options.overwrite, layout, header);
}

}  // namespace

Format mrc_format() { return {"MRC", {".mrc", ".mrcs", ".map", ".rec", ".st", ".ali"}, is_mrc, open_mrc, create_mrc}; }

}  // namespace voxelmill
