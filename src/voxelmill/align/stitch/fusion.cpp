#include "voxelmill/align/stitch/fusion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "voxelmill/align/stitch/fusion_simd.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill::mosaic {
namespace {

// NOLINTNEXTLINE(modernize-use-using): the kernel's language is C
#include "voxelmill/align/stitch/piece.kernel"

constexpr double kSnapPx = 0.03;

/// The first pixel of the mosaic that a tile covers.
Whole first_covered(const Vector& place) { return (place.array() - 0.5).ceil().cast<int64_t>(); }

/// How a tile is sampled along an axis: the mosaic's pixel p takes the tile's pixels from p + shift on.
struct AxisTaps {
  int64_t shift;
  std::vector<float> weights;
};

AxisTaps taps_at(double place, TileSampling sampling) {
  const double nearest = std::ceil(place - 0.5), before = std::floor(-place);
  if (sampling == TileSampling::kNearest || std::abs(place - nearest) < kSnapPx)
    return {-static_cast<int64_t>(nearest), {1}};
  const auto t = static_cast<float>(-place - before), u = 1 - t;
  if (sampling == TileSampling::kLinear) return {static_cast<int64_t>(before), {u, t}};
  // Catmull-Rom.
  return {static_cast<int64_t>(before) - 1,
          {-0.5F * t * u * u, 1 + t * t * (1.5F * t - 2.5F), 1 + u * u * (1.5F * u - 2.5F), -0.5F * u * t * t}};
}

float edge_distance(const Piece& piece, int axis, int64_t index) {
  const float place = piece.in_tile[axis] + static_cast<float>(index);
  return std::max(std::min(place + 0.5F, piece.tile_size[axis] - 0.5F - place), 1e-3F);
}

/// The cell of the shading in which a pixel of a piece lies along y (0) or x (1), and its place within that.
std::pair<int, float> field_cell(const Piece& piece, int axis, int64_t index) {
  const float place = std::clamp((piece.in_tile[axis + 1] + static_cast<float>(index)) * piece.field_step[axis], 0.0F,
                                 static_cast<float>(piece.field_size[axis] - 1));
  const int cell = std::min(static_cast<int>(place), piece.field_size[axis] - 2);
  return {cell, place - static_cast<float>(cell)};
}

/// Adds rows of one piece to a box on the CPU. Each thread has its own.
class RowAdder {
 public:
  RowAdder(const Piece& piece, const Array& data, const Shading& shading)
      : piece_(piece), data_(data), shading_(shading), width_(piece.size[2]) {
    for (int64_t x = 0; x < width_; ++x) column_weights_.push_back(edge_distance(piece, 2, x));
  }

  void add(int64_t frame, int channel, int z, int y, float* means, float* weights) {
    interpolate(frame, z, y);
    TileRow row{.values = values_.data(),
                .column_weights = column_weights_.data(),
                .row_weight = edge_distance(piece_, 0, z) * edge_distance(piece_, 1, y),
                .blends = piece_.blends != 0};
    if (shading_.field) {
      const auto [cell, between] = field_cell(piece_, 0, y);
      stretch_shading(channel, cell);
      row.shading_above = stretched_.data();
      row.shading_below = stretched_.data() + width_;
      row.between = between;
      row.dark = static_cast<float>(shading_.dark[channel]);
    }
    add_row(row, means, weights, width_);
  }

 private:
  /// Along z and y into a row with a margin of its edge values, and then along that.
  void interpolate(int64_t frame, int z, int y) {
    constexpr int kMargin = 4;
    const int* size = piece_.data_size;
    std::array<const void*, 16> rows{};
    std::array<float, 16> weights{};
    int count = 0;
    for (int k = 0; k < piece_.taps[0]; ++k) {
      const int64_t slice = frame * size[0] + std::clamp(piece_.first_tap[0] + z + k, 0, size[0] - 1);
      for (int j = 0; j < piece_.taps[1]; ++j, ++count) {
        const int64_t row = slice * size[1] + std::clamp(piece_.first_tap[1] + y + j, 0, size[1] - 1);
        rows[count] = data_.data() + row * size[2] * size_of(data_.dtype());
        weights[count] = piece_.tap_weights[0][k] * piece_.tap_weights[1][j];
      }
    }
    mixed_.resize(size[2] + 2 * kMargin);
    values_.resize(width_);
    float* line = mixed_.data() + kMargin;
    mix_rows(rows.data(), weights.data(), count, data_.dtype(), line, size[2]);
    std::fill_n(mixed_.data(), kMargin, line[0]);
    std::fill_n(line + size[2], kMargin, line[size[2] - 1]);
    for (int i = 0; i < piece_.taps[2]; ++i) rows[i] = line + piece_.first_tap[2] + i;
    mix_rows(rows.data(), piece_.tap_weights[2], piece_.taps[2], DType::kF32, values_.data(), width_);
  }

  /// Two rows of the shading at the piece's columns. They serve many rows of the piece.
  void stretch_shading(int channel, int cell) {
    if (std::exchange(stretched_cell_, {channel, cell}) == std::pair(channel, cell)) return;
    stretched_.resize(2 * width_);
    const float* above = shading_.field[channel][cell].data<float>();
    const float* below = above + piece_.field_size[1];
    for (int64_t x = 0; x < width_; ++x) {
      const auto [i, between] = field_cell(piece_, 1, x);
      stretched_[x] = above[i] + between * (above[i + 1] - above[i]);
      stretched_[width_ + x] = below[i] + between * (below[i + 1] - below[i]);
    }
  }

  const Piece& piece_;
  const Array& data_;
  const Shading& shading_;
  int64_t width_;
  std::vector<float> column_weights_, mixed_, values_, stretched_;
  std::pair<int, int> stretched_cell_{-1, -1};
};

Layout mosaic_layout(Layout layout, const Whole& canvas) {
  layout.remove_axis(0);
  layout.tile_positions_um.clear();
  for (int axis = 0; axis < 3; ++axis) {
    if (layout.axis("ZYX"[axis]) >= 0) layout.shape[layout.axis("ZYX"[axis])] = canvas[axis];
  }
  return layout.with_type(DType::kF32);
}

/// It holds one tile's part at a time, so its memory does not grow with the tiles that a box meets.
class Fusion : public Stage {
 public:
  Fusion(const StagePtr& tiles, Places places, const Whole& canvas, Shading shading, const StitchOptions& options)
      : Stage(mosaic_layout(tiles->layout(), canvas), {tiles}),
        tiles_(*tiles),
        places_(std::move(places)),
        shading_(std::move(shading)),
        sampling_(options.interpolation),
        blends_(options.blend),
        fill_(static_cast<float>(options.fill)),
        first_spatial_(layout().axis('Z') < 0 ? 1 : 0) {
    for (int axis = first_spatial_; axis < 3; ++axis) tile_shape_[axis] = tiles_.layout().shape[axis_of(axis) + 1];
  }

  std::vector<Need> needs(const Box& box) const override {
    std::vector<Need> all;
    for (const Part& part : parts_of(box)) all.push_back({&tiles_, part.needed});
    return all;
  }

  Cost cost(const Box& box) const override {
    // The largest part that a box of this size can meet, wherever it lies.
    Box largest = Box::whole(box.size);
    for (int axis = first_spatial_; axis < 3; ++axis)
      largest.size[axis_of(axis)] = std::min(box.size[axis_of(axis)] + 3, tile_shape_[axis]);
    const double seconds = (first_spatial_ == 0 ? 4e-9 : 2e-9) * static_cast<double>(box.count());
    return {12 * box.count() + tiles_.cost(of_tile(0, largest)).bytes, Stage::cost(box).core_seconds + seconds};
  }

  void prepare(Queue& queue, const Execution& execution) override {
    Stage::prepare(queue, execution);
    if (queue.on_cpu() || (darks_ && queue.holds(darks_))) return;
    // A kernel takes no null pointer.
    field_ = shading_.field ? queue.resident(shading_.field) : queue.zeros(DType::kF32, {1});
    darks_ = queue.upload(shading_.field ? std::vector<float>(shading_.dark.begin(), shading_.dark.end())
                                         : std::vector<float>(1));
    queue.synchronize();
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    const std::vector<int> channels = channels_of_frames(layout(), box, axis_of(first_spatial_));
    queue.on_cpu() ? compute_on_cpu(queue, box, channels, out) : compute_on_gpu(queue, box, channels, out);
  }

 private:
  struct Part {
    Piece piece;
    Box needed;
  };

  /// The mosaic's axis for z, y or x.
  int axis_of(int spatial) const { return layout().ndim() - 3 + spatial; }

  static Box of_tile(int64_t tile, Box box) {
    box.start.insert(box.start.begin(), tile);
    box.size.insert(box.size.begin(), 1);
    return box;
  }

  std::vector<Part> parts_of(const Box& box) const {
    Extent wanted{Whole::Zero(), Whole::Ones()};
    for (int axis = first_spatial_; axis < 3; ++axis) {
      wanted.start[axis] = box.start[axis_of(axis)];
      wanted.size[axis] = box.size[axis_of(axis)];
    }
    std::vector<Part> parts;
    for (int64_t tile = 0; tile < std::ssize(places_); ++tile) {
      const Whole first = first_covered(places_[tile]), start = first.max(wanted.start);
      const Whole size = (first + tile_shape_).min(wanted.start + wanted.size) - start;
      if ((size > 0).all()) parts.push_back(part_of(tile, {start, size}, wanted, box));
    }
    return parts;
  }

  Part part_of(int64_t tile, const Extent& covered, const Extent& wanted, Box needed) const {
    Piece piece{.blends = blends_ ? 1 : 0};
    for (int axis = 0; axis < 3; ++axis) {
      const AxisTaps taps = taps_at(places_[tile][axis], sampling_);
      const int64_t first = covered.start[axis] + taps.shift, length = tile_shape_[axis];
      const int64_t from = std::clamp<int64_t>(first, 0, length - 1);
      const int64_t to = std::clamp(first + covered.size[axis] + std::ssize(taps.weights) - 1, from + 1, length);
      if (axis >= first_spatial_) needed.set_range(axis_of(axis), from, to, length);
      piece.size[axis] = static_cast<int>(covered.size[axis]);
      piece.in_box[axis] = static_cast<int>(covered.start[axis] - wanted.start[axis]);
      piece.box_size[axis] = static_cast<int>(wanted.size[axis]);
      piece.first_tap[axis] = static_cast<int>(first - from);
      piece.data_size[axis] = static_cast<int>(to - from);
      piece.taps[axis] = static_cast<int>(taps.weights.size());
      std::ranges::copy(taps.weights, piece.tap_weights[axis]);
      // On a grid of 1/64, sums with whole numbers are exact, so that boxes equal the whole.
      const double place = static_cast<double>(covered.start[axis]) - std::round(64 * places_[tile][axis]) / 64;
      piece.in_tile[axis] = static_cast<float>(place);
      piece.tile_size[axis] = static_cast<float>(length);
      if (axis == 0 || !shading_.field) continue;
      piece.field_size[axis - 1] = static_cast<int>(shading_.field.shape(axis));
      piece.field_step[axis - 1] =
          static_cast<float>(shading_.field.shape(axis) - 1) / static_cast<float>(std::max<int64_t>(length - 1, 1));
    }
    return {piece, of_tile(tile, std::move(needed))};
  }

  void compute_on_cpu(Queue& queue, const Box& box, const std::vector<int>& channels, const Array& out) const {
    const Array weights = queue.zeros(DType::kF32, box.size);
    for (const Part& part : parts_of(box)) {
      const Array data = tiles_.fetch(queue, part.needed);
      const TimedStage timed(queue, "stitch");
      const Piece& piece = part.piece;
      const int64_t rows = std::ssize(channels) * piece.size[0] * piece.size[1];
      parallel_for(rows, std::max(32, (1 << 17) / piece.size[2]), [&](int64_t from, int64_t to) {
        RowAdder adder(piece, data, shading_);
        for (int64_t row = from; row < to; ++row) {
          const int64_t plane = row / piece.size[1], frame = plane / piece.size[0];
          const auto z = static_cast<int>(plane % piece.size[0]), y = static_cast<int>(row % piece.size[1]);
          const int64_t box_row =
              (frame * piece.box_size[0] + piece.in_box[0] + z) * piece.box_size[1] + piece.in_box[1] + y;
          const int64_t first = box_row * piece.box_size[2] + piece.in_box[2];
          adder.add(frame, channels[frame], z, y, out.data<float>() + first, weights.data<float>() + first);
        }
      });
    }
    parallel_for(box.count(), 1 << 17, [&](int64_t from, int64_t to) {
      finish_row(out.data<float>() + from, weights.data<float>() + from, fill_, to - from);
    });
  }

  void compute_on_gpu(Queue& queue, const Box& box, const std::vector<int>& channels, const Array& out) const {
    constexpr int64_t kMost = Grid::kMostGroups;
    const Defines defines{{"IN", tiles_.layout().dtype}};
    const Array totals = queue.zeros(DType::kF32, {box.count(), 2}), frame_channels = queue.upload(channels);
    for (const Part& part : parts_of(box)) {
      check_cancelled();
      const Array data = tiles_.fetch(queue, part.needed);
      const TimedStage timed(queue, "stitch");
      const int64_t planes = std::ssize(channels) * part.piece.size[0], rows = part.piece.size[1];
      for (int64_t plane = 0; plane < planes; plane += kMost) {
        for (int64_t row = 0; row < rows; row += 4 * kMost) {
          const Grid grid = Grid::cover(
              {part.piece.size[2], std::min(rows - row, 4 * kMost), std::min(planes - plane, kMost)}, {64, 4, 1});
          queue.launch(queue.kernel("align/stitch/fusion", "add_tile", defines), grid,
                       {data, totals, field_, darks_, frame_channels, Bytes(part.piece), plane, row});
        }
      }
    }
    queue.launch(queue.kernel("align/stitch/fusion", "finish_mosaic", defines), Grid::cover({box.count()}, {256}),
                 {totals, out, fill_, box.count()});
  }

  const Stage& tiles_;
  Places places_;
  Shading shading_;
  TileSampling sampling_;
  bool blends_;
  float fill_;
  int first_spatial_;  // 1 if there is no axis Z.
  Whole tile_shape_ = Whole::Ones();
  Array field_, darks_;  // On a GPU.
};

}  // namespace

Whole fit_canvas(Places& places, const Whole& tile, size_t anchor) {
  const Vector origin = places[anchor];
  Whole low = Whole::Zero(), high = Whole::Zero();
  for (Vector& place : places) {
    place -= origin;
    low = low.min(first_covered(place));
    high = high.max(first_covered(place));
  }
  for (Vector& place : places) place -= as_vector(low);
  return high - low + tile;
}

StagePtr fuse(const StagePtr& tiles, const Places& places, const Whole& canvas, const Shading& shading,
              const StitchOptions& options) {
  return std::make_shared<Fusion>(tiles, places, canvas, shading, options);
}

}  // namespace voxelmill::mosaic
