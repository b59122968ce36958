#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/tiff/dialects.hpp"

namespace voxelmill {
namespace {

/// Byte offsets in the structure CZ_LSMINFO.
enum LsmField {
  kLsmDepth = 16,
  kLsmTimes = 24,
  kLsmVoxel = 40,
  kLsmScanType = 88,
  kLsmChannels = 108,
  kLsmInterval = 112,
  kLsmPositions = 264,
  kLsmTiles = 268
};

/// The block has its length, the numbers of colours and of names, and where each list starts.
void add_lsm_channels(const Input& input, int64_t offset, Layout& layout) {
  if (offset == 0 || !input.holds(offset, 20)) return;
  const int64_t bytes = load<uint32_t>(input.text(offset, 4), 0);
  if (bytes < 20 || bytes > 1 << 20 || !input.holds(offset, bytes)) return;
  const std::string block = input.text(offset, bytes);
  for (size_t at = load<uint32_t>(block, 12);
       layout.channel_colors.size() < load<uint32_t>(block, 4) && at + 4 <= block.size(); at += 4) {
    layout.channel_colors.push_back(color_text(load<uint32_t>(block, at, true) >> 8));
  }
  for (size_t at = load<uint32_t>(block, 16);
       layout.channel_names.size() < load<uint32_t>(block, 8) && at + 4 <= block.size();) {
    const std::string name = block.substr(at + 4, load<uint32_t>(block, at));
    layout.channel_names.push_back(name.substr(0, name.find('\0')));
    at += 4 + name.size();
  }
}

}  // namespace

std::optional<Layout> lsm_layout(const TiffFile& file, const Layout& frame, int64_t pages) {
  if (file.lsm_info.empty()) return std::nullopt;
  const std::string info = file.lsm_info + std::string(kLsmTiles + 4, '\0');
  const auto length = [&](size_t field) { return std::max<int64_t>(load<int32_t>(info, field), 1); };
  // The rows of a vertical scan are depths, and those of a line scan times.
  const auto scan_type = load<uint16_t>(info, kLsmScanType);
  const char rows = scan_type == 1 || scan_type == 4 || scan_type == 8 || scan_type == 9    ? 'Z'
                    : scan_type == 2 || scan_type == 5 || scan_type == 7 || scan_type == 10 ? 'T'
                                                                                            : 'Y';
  Layout layout = frame;
  layout.axes = std::string{rows, 'X'} + (frame.has_color() ? "C" : "");
  for (const auto& [letter, field] :
       {std::pair{'Z', kLsmDepth}, {'T', kLsmTimes}, {'I', kLsmPositions}, {'M', kLsmTiles}}) {
    if (length(field) == 1 || letter == rows) continue;
    layout.axes.insert(0, 1, letter);
    layout.shape.insert(layout.shape.begin(), length(field));
  }
  const std::string& path = file.input->path();
  if (file.input->size() > UINT32_MAX && length(kLsmTimes) > 1 && length(kLsmPositions) * length(kLsmTiles) > 1) {
    fail(ErrorCode::kFormat,
         "{} is an LSM of over 4 GB with both time points and positions, which cannot be read; export it as CZI", path);
  }
  double claimed = 1;
  for (int axis = 0; axis < layout.ndim() - frame.ndim(); ++axis) claimed *= static_cast<double>(layout.shape[axis]);
  if (claimed < static_cast<double>(pages))
    fail(ErrorCode::kFormat, "{} has {} pages, which its LSM header does not explain", path, pages);
  for (int axis = 0; axis < 3; ++axis)
    set_voxel_size(layout, "XYZ"[axis], 1e6 * load<double>(info, kLsmVoxel + 8 * axis));
  layout.time_step_s = load<double>(info, kLsmInterval);
  add_lsm_channels(*file.input, load<uint32_t>(info, kLsmChannels), layout);
  return layout;
}

}  // namespace voxelmill
