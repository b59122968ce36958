#include "voxelmill/io/tiff/imagej_tags.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <map>

#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {
namespace {

// The letters "IJIJ", "labl" and "luts" as numbers.
constexpr uint32_t kMagic = 0x494a494a, kLabels = 0x6c61626c, kLuts = 0x6c757473;
constexpr int kLevels = 256;

using Blocks = std::vector<std::string_view>;

std::map<uint32_t, Blocks> blocks_by_kind(const ImageJBlocks& all, bool big_endian) {
  Blocks blocks;
  std::string_view rest = all.bytes;
  for (const int64_t size : all.sizes) {
    if (size < 0 || size > std::ssize(rest)) return {};
    blocks.push_back(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  if (blocks.empty() || blocks[0].size() < 4 || load<uint32_t>(blocks[0], 0, big_endian) != kMagic) return {};
  std::map<uint32_t, Blocks> kinds;
  auto next = blocks.begin() + 1;
  for (size_t at = 4; at + 8 <= blocks[0].size(); at += 8) {
    const int64_t count = load<uint32_t>(blocks[0], at + 4, big_endian);
    if (count > blocks.end() - next) return {};
    kinds[load<uint32_t>(blocks[0], at, big_endian)].assign(next, next + count);
    next += count;
  }
  return kinds;
}

std::string label_of(std::string_view block, bool big_endian) {
  std::u16string units;
  for (size_t at = 0; at + 2 <= block.size(); at += 2) units += load<char16_t>(block, at, big_endian);
  return boost::locale::conv::utf_to_utf<char>(units);
}

std::string block_of(const std::string& label) {
  std::string block;
  for (const char16_t unit : boost::locale::conv::utf_to_utf<char16_t>(label)) block += packed(unit);
  return block;
}

std::vector<uint8_t> ramp_to(uint32_t rgb) {
  std::vector<uint8_t> table;
  for (const int shift : {16, 8, 0}) {
    for (uint32_t level = 0; level < kLevels; ++level) table.push_back((rgb >> shift & 255) * level / 255);
  }
  return table;
}

void read_luts(const Blocks& luts, Layout& layout) {
  if (luts.empty() || std::ranges::any_of(luts, [](std::string_view lut) { return lut.size() != 3 * kLevels; })) return;
  layout.channel_colors.clear();
  layout.channel_luts.clear();
  for (const std::string_view lut : luts) {
    const std::vector<uint8_t> table(lut.begin(), lut.end());
    const uint32_t top = table[kLevels - 1] << 16 | table[2 * kLevels - 1] << 8 | table[3 * kLevels - 1];
    layout.channel_colors.push_back(color_text(top));
    layout.channel_luts.push_back(table == ramp_to(top) ? std::vector<uint8_t>() : table);
  }
  if (std::ranges::all_of(layout.channel_luts, &std::vector<uint8_t>::empty)) layout.channel_luts.clear();
}

/// How many planes there are, and how many lie between one channel and the next.
std::pair<int64_t, int64_t> planes_of(const Layout& layout) {
  const auto planes_from = [&](int axis) {
    return element_count({layout.shape.begin() + axis, layout.shape.begin() + layout.axis('Y')});
  };
  return {planes_from(0), planes_from(layout.axis('C') + 1)};
}

void read_names(const Blocks& labels, bool big_endian, Layout& layout) {
  const auto [planes, stride] = planes_of(layout);
  const int64_t channels = layout.shape[layout.axis('C')];
  if (std::ssize(labels) != planes) return;
  for (int64_t plane = 0; plane < planes; ++plane) {
    if (labels[plane] != labels[plane / stride % channels * stride]) return;
  }
  layout.channel_names.clear();
  for (int64_t channel = 0; channel < channels; ++channel)
    layout.channel_names.push_back(label_of(labels[channel * stride], big_endian));
}

}  // namespace

void read_imagej_blocks(const ImageJBlocks& blocks, bool big_endian, Layout& layout) {
  if (layout.axis('C') < 0) return;
  std::map<uint32_t, Blocks> kinds = blocks_by_kind(blocks, big_endian);
  read_luts(kinds[kLuts], layout);
  read_names(kinds[kLabels], big_endian, layout);
}

ImageJBlocks imagej_blocks(const Layout& layout) {
  if (layout.axis('C') < 0) return {};
  const auto [planes, stride] = planes_of(layout);
  const int64_t channels = layout.shape[layout.axis('C')];
  std::vector<std::string> blocks{packed(kMagic)};
  if (!layout.channel_names.empty()) {
    blocks[0] += packed(kLabels) + packed(static_cast<uint32_t>(planes));
    for (int64_t plane = 0; plane < planes; ++plane)
      blocks.push_back(block_of(layout.channel_names[plane / stride % channels]));
  }
  if (!layout.channel_colors.empty() || !layout.channel_luts.empty()) {
    blocks[0] += packed(kLuts) + packed(static_cast<uint32_t>(channels));
    for (int64_t channel = 0; channel < channels; ++channel) {
      std::vector<uint8_t> table = layout.channel_luts.empty() ? std::vector<uint8_t>() : layout.channel_luts[channel];
      if (table.empty()) table = ramp_to(color_of(layout, channel).value_or(0xffffff));
      blocks.emplace_back(table.begin(), table.end());
    }
  }
  ImageJBlocks all;
  for (size_t index = 0; index < blocks.size() && blocks.size() > 1; ++index) {
    all.sizes.push_back(std::ssize(blocks[index]));
    all.bytes += blocks[index];
  }
  return all;
}

}  // namespace voxelmill
