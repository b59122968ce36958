#pragma once

#include <mutex>

#include "voxelmill/align/stitch/patch.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill::mosaic {

/// The channel of each frame of a box of a layout, in C order over the axes before `frame_axis`. Channels count along
/// C, and within that along S.
std::vector<int> channels_of_frames(const Layout& layout, const Box& box, int frame_axis);
int channel_count(const Layout& layout);

/// Reads pieces of tiles for measuring them. Of axes that are no channels, such as time, it takes the middle.
class Tiles {
 public:
  /// The axes of `stage` are M, any others, then Z if there is one, Y and X. Without `is_volume`, planes are averaged.
  Tiles(const StagePtr& stage, bool is_volume, std::optional<int> channel, const Execution& execution);

  int64_t count() const { return stage_->layout().shape[0]; }
  const Whole& shape() const { return shape_; }
  bool is_volume() const { return is_volume_; }
  int channels() const { return channel_count(stage_->layout()); }
  /// The channel of each layer.
  const std::vector<int>& compared() const { return compared_; }

  /// Means of blocks of `factor` pixels. Pixels that fill no block are dropped. Safe from any thread.
  Patch read(int64_t tile, int channel, const Extent& extent, const Whole& factor) const;
  /// The same for each channel that places the tiles, with its spikes limited and without stripes.
  Layers read_layers(int64_t tile, const Extent& extent, const Whole& factor) const;
  /// The factors that bring `size` to at most `most` blocks, and keep the blocks as near to cubes as `least` blocks
  /// along each axis allow. Unless this is a volume, all planes make one block.
  Whole factor_for(const Whole& size, int64_t most, int64_t least) const;

  /// Calls `body` for each item, on as many threads as the memory allows.
  void for_each(int64_t items, const std::function<void(int64_t item)>& body) const;

 private:
  StagePtr stage_;
  Whole shape_;
  bool is_volume_;
  std::vector<int> compared_;
  Execution execution_;
  int lanes_;
  mutable std::mutex device_mutex_;
};

}  // namespace voxelmill::mosaic
