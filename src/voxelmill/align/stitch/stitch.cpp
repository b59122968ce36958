#include "voxelmill/align/stitch/stitch.hpp"

#include <algorithm>

#include "voxelmill/align/stitch/arrangements.hpp"
#include "voxelmill/align/stitch/fusion.hpp"
#include "voxelmill/align/stitch/mosaic_report.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kLeastPlanes = 8;

/// The tiles with their axes named, and in the order that mosaic::Tiles takes.
struct OrderedTiles {
  OrderedTiles(const StagePtr& input, const StitchOptions& options) {
    Layout layout = input->layout();
    const int tile_axis = std::max(layout.axis('M'), 0);
    require(layout.ndim() >= (layout.has_color() ? 4 : 3) && layout.bytes() > 0 && !is_complex(layout.dtype),
            "stitch needs tiles of real numbers along the axis M, or else the first, but the image is {} {} with axes "
            "'{}'",
            to_text(layout.shape), name_of(layout.dtype), layout.axes);
    const bool lists_depth = std::ssize(options.positions_px) == 3 * layout.shape[tile_axis];
    const bool has_spare_axis = layout.axes.find('I', tile_axis + 1) != std::string::npos;
    layout.axes[tile_axis] = 'M';
    const bool has_depth = layout.axis('Z') >= 0 || (has_spare_axis && options.volume.value_or(lists_depth));
    const std::vector<int> spatial = spatial_axes(layout, has_depth ? 3 : 2, "stitch");
    require(std::ranges::count(spatial, tile_axis) == 0,
            "stitch needs tiles along the axis M, or else the first, but the image has axes '{}'",
            input->layout().axes);
    std::vector<int> order{tile_axis};
    for (int axis = 0; axis < layout.ndim(); ++axis) {
      if (axis != tile_axis && std::ranges::count(spatial, axis) == 0) order.push_back(axis);
    }
    for (size_t i = 0; i < spatial.size(); ++i) {
      order.push_back(spatial[i]);
      layout.axes[spatial[i]] = "ZYX"[3 - spatial.size() + i];
      require(layout.shape[spatial[i]] < 1 << 18, "stitch takes tiles of under 2^18 pixels a side");
    }
    layout.scan.reset();
    layout.drop_what_does_not_fit();
    stage = transpose(relabel(input, layout), order);
    for (int axis = 0; axis < layout.ndim(); ++axis) {
      if (axis != tile_axis) back.push_back(static_cast<int>(std::ranges::find(order, axis) - order.begin()) - 1);
    }
  }

  StagePtr stage;
  /// Puts the mosaic's axes in the order that they had.
  std::vector<int> back;
};

bool is_matched_in_depth(const Layout& layout, const StitchOptions& options) {
  const int64_t planes = layout.axis('Z') < 0 ? 1 : layout.shape[layout.axis('Z')];
  require(planes >= kLeastPlanes || !options.volume.value_or(false) || !options.refine,
          "volume needs at least {} planes to match tiles in depth, but they have {}", kLeastPlanes, planes);
  return options.volume.value_or(true) && planes >= kLeastPlanes;
}

/// The mosaic lies where the stage had its first tile.
Metadata with_origin(Metadata mosaic, const Layout& tiles, const mosaic::Vector& first_place) {
  for (int axis = 0; axis < 3; ++axis) {
    const char letter = "ZYX"[axis];
    if (!tiles.voxel_size_um.contains(letter)) continue;
    const bool is_known = !tiles.tile_positions_um.empty() && tiles.tile_positions_um[0].contains(letter);
    const double move =
        (is_known ? tiles.tile_positions_um[0].at(letter) : 0) - first_place[axis] * tiles.voxel_size_um.at(letter);
    if (move != 0) mosaic.origin_um[letter] += move;
  }
  mosaic.value_unit = tiles.value_unit;
  mosaic.value_range = mosaic.value_range.empty() ? tiles.value_range : mosaic.value_range;
  return mosaic;
}

}  // namespace

void StitchOptions::describe(OptionList& list) {
  list.add("grid", grid, "Rows and columns of tiles, for tiles without stage positions").length({2}).at_least(1);
  list.add("overlap", overlap, "The share of a tile that its neighbour in the grid covers, roughly")
      .at_least(0)
      .below(1);
  list.add("snake", snake, "Every second line of the grid runs backwards");
  list.add("by_columns", by_columns, "The grid was taken column by column");
  list.add("positions_px", positions_px, "Where each tile lies, roughly: (y, x) or (z, y, x) for each in turn");
  list.add("refine", refine, "Match the overlaps; otherwise the positions are taken as exact");
  list.add("max_shift_px", max_shift_px, "How far a neighbour may be from its position; 12% of a tile if not given")
      .at_least(1);
  list.add("volume", volume, "Match in depth too; if not given, where the tiles have 8 planes along Z");
  list.add("channel", channel, "Match on this channel alone, counted from 0; on up to four if not given").at_least(0);
  list.add("shading", shading, flat, {"auto", "none"},
           "The tiles' uneven light: auto, none, or an image of an even field");
  list.add("dark", dark, "The camera's offset, for all channels or for each; estimated with the shading if not given");
  list.add("blend", blend, "Fade between tiles; otherwise each pixel is that of the tile it lies deepest in");
  list.add("interpolation", interpolation, {"nearest", "linear", "cubic"}, "How tiles are moved by parts of a pixel");
  list.add("fill", fill, "The value where there is no tile").allow_non_finite();
  list.add("dtype", dtype, kResultTypeHelp);
}

Outcome stitch(StagePtr input, const StitchOptions& options, const Execution& execution) {
  const Job job(execution);
  check_options(options);
  require(options.flat.data || options.shading == "auto" || options.shading == "none",
          "shading is '{}'; it must be auto, none or an image", options.shading);
  const OrderedTiles ordered(input, options);
  const Layout& layout = ordered.stage->layout();
  const mosaic::Tiles tiles(ordered.stage, is_matched_in_depth(layout, options), options.channel, execution);
  const std::vector<mosaic::Arrangement> arrangements = mosaic::arrangements_of(layout, tiles.shape(), options);
  mosaic::PlacedTiles placed =
      options.refine ? place_tiles(tiles, arrangements, options.max_shift_px) : place_as_given(tiles, arrangements[0]);
  mosaic::Places& places = placed.solution.places;
  const auto settle_canvas = [&] {
    if (options.refine && !tiles.is_volume()) {
      for (mosaic::Vector& place : places) place[0] = std::round(place[0] - places[0][0]);
    }
    mosaic::Whole size = mosaic::fit_canvas(places, tiles.shape(), 0);
    require(size.maxCoeff() < INT32_MAX, "the mosaic would be {} pixels long; check the positions", size.maxCoeff());
    return size;
  };
  mosaic::Whole canvas = settle_canvas();
  const mosaic::Shading shading = options.flat.data
                                      ? mosaic::shading_of_flat(options.flat, tiles.channels(), options.dark)
                                  : options.shading == "auto" ? estimate_shading(tiles, places, options.dark)
                                                              : mosaic::Shading();
  // Shading slopes the opposite way in two neighbours, which looks like a shift of smooth detail.
  if (shading.field && !placed.links.empty()) {
    refit_tiles(tiles, evening_out(tiles, shading), placed);
    canvas = settle_canvas();
  }

  const DType dtype = options.dtype.value_or(layout.dtype);
  const auto fused = [&](StagePtr frames) {
    return mosaic::fuse(to_native(std::move(frames), "stitch"), places, canvas, shading, options);
  };
  StagePtr whole = has_marked_gaps(layout) ? spreading_gaps(ordered.stage, dtype, fused)
                                           : round_averages(fused(ordered.stage), dtype);
  Metadata metadata = with_origin(whole->layout(), layout, places[0]);
  if (dtype != layout.dtype) metadata.value_range.clear();
  whole = transpose(relabel(whole, metadata), ordered.back);

  Report report = mosaic_report(placed, shading, tiles.shape(), layout.axis('Z') < 0 ? 2 : 3);
  if (shading.field) {
    Device* holder = input->origin().holder();
    const Array flat = flat_of(shading);
    report.arrays["shading"] = holder == nullptr ? flat : holder->queue(execution.stream).resident(flat);
  }
  return {whole, [report] { return report; }};
}

}  // namespace voxelmill
