#pragma once
// What is known about an image besides its elements.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace voxelmill {

class Stage;

/// Micrometres between samples, by axis letter. An axis of unknown spacing is absent.
using VoxelSize = std::map<char, double>;
/// A place in micrometres, by axis letter.
using Position = std::map<char, double>;

/// What a tomographic scan's file says besides the frames. Lists have one entry a frame, or none.
struct Scan {
  /// As NXtomo numbers its frames. Any other key marks a frame that is no part of the scan.
  enum Key { kView = 0, kFlat = 1, kDark = 2 };

  /// "transmission" or "attenuation" once a step has made it so; "" for the detector's own values.
  std::string holds;
  std::vector<double> angles;
  std::string angle_unit;  ///< As the file spells it, or "".
  /// For a stack that has its flats and darks among its frames.
  std::vector<int> keys;
  /// For a stack that does not: stacks with the same axes and frame size, or null.
  std::shared_ptr<Stage> flats, darks;
  /// For each of `flats`, its place among the views, such as -0.5 for before the first.
  std::vector<double> flat_at;
  /// Why the flats and darks that the scan had cannot be used, or "".
  std::string references_lost;
  /// Why the frames cannot be taken as a scan at all, or "". They can still be read as an image.
  std::string problem;
  /// `distance_mm` is from the sample to the detector, and `source_distance_mm` from the source to the sample.
  std::optional<double> energy_kev, distance_mm, source_distance_mm;
  /// How much beam each frame got, in any one unit; and the same for each of `flats`.
  std::vector<double> exposures, flat_exposures;
  /// Where the sample stood in each frame, in micrometres: along the rows, and along the axis.
  std::vector<double> across_um, up_um;
  /// "X", "Y" or "XY" if the detector stored its frames mirrored along those axes.
  std::string flipped;
  /// Whether the voxel size is that of a pixel seen at the sample, and not of one on the detector.
  bool pixel_is_at_sample = false;
  /// Whether the angles count against those of a Geometry.
  bool turns_back = false;
  /// Whether a rise of `across_um` is known to move the sample to later bins, and one of `up_um` to earlier rows.
  bool translations_are_signed = false;
  /// As a scanner states them, and as recon's options of these names mean them. They follow crops, bins and flips.
  std::optional<double> center, center_row, lean_deg, laminography_deg;

  bool has_references() const;
  /// Forgets the flats and darks, keeping `reason` for whoever asks for them.
  void lose_references(std::string reason);
};

/// `axes` has one letter an axis: T time, Z depth, C channel, Y row, X column, S colour sample, M a mosaic's tile, and
/// I a frame axis of unknown meaning. Only I may repeat.
struct Metadata {
  std::string axes;
  VoxelSize voxel_size_um;
  /// Where the centre of the first sample lies, along Z, Y and X. An axis that is absent counts from 0.
  Position origin_um;
  std::optional<double> time_step_s;
  double time_origin_s = 0;

  /// Each of these three is empty, or has an entry for each channel. Without an axis C there is one channel.
  std::vector<std::string> channel_names;
  std::vector<std::string> channel_colors;  ///< Such as "#00ff00", or "".
  /// 256 reds, then greens, then blues; empty for a channel that is shown as a ramp up to its colour.
  std::vector<std::vector<uint8_t>> channel_luts;

  /// For each tile along M, what the stage adds to the origin.
  std::vector<Position> tile_positions_um;
  /// Of a light sheet's scan that is not yet deskewed.
  std::optional<double> sheet_angle_deg;
  /// Pixels of this value hold no measurement, such as a detector's gaps. It may be NaN.
  std::optional<double> invalid_value;
  std::optional<Scan> scan;
  /// For a numbered folder that lacks some files: the number of each frame along the first axis. Otherwise empty.
  std::vector<int64_t> frame_numbers;
  /// What the values measure, such as "1/cm", or "".
  std::string value_unit;
  /// For integers that stand for other values: those of 0 and of the type's largest. Otherwise empty.
  std::vector<double> value_range;

  /// The position of the last axis with this letter, or -1.
  int axis(char letter) const;
  bool has_color() const { return axis('S') >= 0; }
  /// The axis along which a scan's frames run: the first, unless the scan is stored as sinograms.
  int view_axis() const;
};

}  // namespace voxelmill
