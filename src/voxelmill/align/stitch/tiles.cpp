#include "voxelmill/align/stitch/tiles.hpp"

#include <algorithm>

#include "voxelmill/align/stitch/stripes.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/region.hpp"

namespace voxelmill::mosaic {
namespace {

constexpr int kMostCompared = 4;
/// What one thread needs to compare two patches, with their spectra.
constexpr int64_t kLaneBytes = 48 << 20;

int64_t length_of(const Layout& layout, char letter) {
  return layout.axis(letter) < 0 ? 1 : layout.shape[layout.axis(letter)];
}

/// Whether a stage only picks from what is stored, so that a GPU has nothing to add but a transfer.
bool is_light(const Stage& stage) {
  const Box all = Box::whole(stage.layout().shape);
  const Stage& origin = stage.origin();
  const double reading = origin.cost(Box::whole(origin.layout().shape)).core_seconds;
  return origin.holder() == nullptr && stage.cost(all).core_seconds < reading + 2e-9 * static_cast<double>(all.count());
}

}  // namespace

int channel_count(const Layout& layout) { return static_cast<int>(length_of(layout, 'C') * length_of(layout, 'S')); }

std::vector<int> channels_of_frames(const Layout& layout, const Box& box, int frame_axis) {
  std::vector<int> channels{0};
  for (int axis = 0; axis < frame_axis; ++axis) {
    const int64_t step = layout.axes[axis] == 'C' ? length_of(layout, 'S') : layout.axes[axis] == 'S' ? 1 : 0;
    std::vector<int> longer;
    for (const int before : channels) {
      for (int64_t i = box.start[axis]; i < box.end(axis); ++i) longer.push_back(before + static_cast<int>(i * step));
    }
    channels = std::move(longer);
  }
  return channels;
}

Tiles::Tiles(const StagePtr& stage, bool is_volume, std::optional<int> channel, const Execution& execution)
    : stage_(relabel(gaps_as_nan(stage), {stage->layout().axes})),
      shape_(length_of(stage->layout(), 'Z'), length_of(stage->layout(), 'Y'), length_of(stage->layout(), 'X')),
      is_volume_(is_volume),
      execution_(execution) {
  require(channel.value_or(0) < channels(), "channel is {}, but the tiles have {} channels, counted from 0",
          channel.value_or(0), channels());
  const int compared = channel ? 1 : std::min(channels(), kMostCompared);
  for (int i = 0; i < compared; ++i) compared_.push_back(channel.value_or(i * channels() / compared));

  if (is_light(*stage)) execution_.device = "cpu";
  execution_ = nested(execution_, prepared_queue(*stage_, execution_));
  const int64_t budget = execution.memory_bytes > 0 ? execution.memory_bytes : host_memory_bytes() / 4;
  const Box row{Shape(stage_->layout().ndim(), 0), contiguous_tile(stage_->layout().shape, shape_[2])};
  lanes_ =
      static_cast<int>(std::clamp<int64_t>(budget / (kLaneBytes + 2 * stage_->cost(row).bytes), 1, thread_count()));
  execution_.memory_bytes = lanes_ == 1 ? execution.memory_bytes : budget / lanes_ - kLaneBytes / 2;
}

Patch Tiles::read(int64_t tile, int channel, const Extent& extent, const Whole& factor) const {
  const Layout& layout = stage_->layout();
  Patch patch(extent.size / factor);
  Box box{Shape(layout.ndim()), Shape(layout.ndim(), 1)};
  Shape factors;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    const char letter = layout.axes[axis];
    if (const size_t spatial = std::string_view("ZYX").find(letter); spatial != std::string_view::npos) {
      const auto i = static_cast<int>(spatial);
      box.start[axis] = extent.start[i];
      box.size[axis] = patch.size[i] * factor[i];
      factors.push_back(factor[i]);
    } else {
      box.start[axis] = letter == 'M'   ? tile
                        : letter == 'C' ? channel / length_of(layout, 'S')
                        : letter == 'S' ? channel % length_of(layout, 'S')
                                        : layout.shape[axis] / 2;
    }
  }
  const StagePtr piece = region(stage_, box);
  const StagePtr means =
      (factor == 1).all() ? cast(piece, DType::kF32) : bin(piece, {.factor = factors, .dtype = DType::kF32});
  Execution execution = execution_;
  execution.out = Array::borrow(patch.values.data(), means->layout().shape);
  std::unique_lock one_at_a_time(device_mutex_, std::defer_lock);
  if (execution.device != "cpu") one_at_a_time.lock();
  evaluate(means, execution);
  return patch;
}

Layers Tiles::read_layers(int64_t tile, const Extent& extent, const Whole& factor) const {
  Layers layers;
  for (const int channel : compared_) {
    Patch& patch = layers.emplace_back(read(tile, channel, extent, factor));
    limit_spikes(patch, factor[1] * factor[2] > 1);
    remove_line_offsets(patch);
  }
  return layers;
}

Whole Tiles::factor_for(const Whole& size, int64_t most, int64_t least) const {
  Whole factor(is_volume_ ? 1 : size[0], 1, 1);
  while ((size / factor).prod() > most) {
    int chosen = -1;
    for (int axis = 2; axis >= 0; --axis) {
      if (size[axis] / (factor[axis] + 1) >= least && (chosen < 0 || factor[axis] < factor[chosen])) chosen = axis;
    }
    if (chosen < 0) break;
    ++factor[chosen];
  }
  return factor;
}

void Tiles::for_each(int64_t items, const std::function<void(int64_t)>& body) const {
  if (items == 0) return;
  run_lanes(static_cast<int>(std::min<int64_t>(lanes_, items)), items, [&](int, int64_t item) {
    check_cancelled();
    body(item);
  });
}

}  // namespace voxelmill::mosaic
