#pragma once

#include <optional>
#include <vector>

#include "voxelmill/align/pair/registration.hpp"
#include "voxelmill/transform/warp.hpp"

namespace voxelmill {

enum class Projection { kMean, kMaximum };
enum class Canvas { kKeep, kCrop, kExpand };

struct AlignOptions {
  RegisterOptions registration{.model = Model::kAuto};
  /// "auto", "first", "previous", "mean", "sections" or a frame's index, which counts from the end if negative.
  std::string reference = "auto";
  /// If set, frames are aligned to this one instead. Not an option: `reference` stands for it in the command and
  /// Python.
  Image reference_frame;
  std::string axis;
  std::optional<int> channel;
  Projection projection = Projection::kMean;
  std::optional<bool> fixed_pattern;
  Canvas canvas = Canvas::kKeep;
  Sampling sampling{Interpolation::kCubic};
  bool strict = false;
  /// Whether frames that have planes lose their drift along Z too.
  bool depth = true;

  void describe(OptionList& list);
};

/// What was settled from the data. Transform files do not hold it.
struct AlignChoices {
  Model model = Model::kAuto;  ///< The widest that was fitted.
  /// "frame", "image", "mean", "renewed", "previous" or "sections"; or "mean shape", if fields do not lead to the
  /// anchor's.
  std::string reference;
  /// What stands still and was not used for estimating, in words.
  std::vector<std::string> left_out;
  /// One that would fit clearly better, or kAuto; and how far it would move a frame's corners at most.
  Model wider_model = Model::kAuto;
  double wider_model_px = 0;
  /// For frames that have planes: "measured", "too few planes" or "no detail along Z".
  std::string depth;
};

/// How a stack was aligned: aligned_i(p) = frame_i(T_i(p + origin)), with the transform T_i of frame i.
struct Alignment {
  std::vector<Registration> frames;
  char axis = 'I';     ///< The letter of the axis along which `frames` run.
  Shape frame_shape;   ///< Rows and columns of the frames that were measured.
  Shape canvas_shape;  ///< Rows and columns of the aligned frames.
  Point origin;        ///< Where the canvas starts, in the reference.
  AlignChoices choices;
  /// The same along Z, if motion was sought there. Otherwise all are 0.
  int64_t planes = 0;
  int64_t canvas_planes = 0;
  double origin_z = 0;

  /// From the canvas to frame `index`.
  Matrix matrix(int64_t index) const { return frames[index].matrix * Matrix::translation(origin.x, origin.y); }
  /// The same with its depth and its field.
  Transform transform(int64_t index) const {
    return frames[index].transform().from_origin({origin.x, origin.y, origin_z});
  }
  /// Whether it has 4x4 matrices.
  bool is_of_volumes() const;
  bool moves_planes() const;
};

struct AlignedStack {
  StagePtr stage;
  /// Complete once the stage has been computed; frames that it did not reach are measured by this call.
  std::function<Alignment()> alignment;
};

/// Registers each frame along one axis, and warps it, with all its channels and planes, onto the reference.
///
/// A frame that is not ok takes a transform interpolated between its nearest good neighbours, or with `strict` ends the
/// call. With a fixed reference and the canvas kept, the stack is read once, as it is computed, after a sample of
/// its frames. So are stored volumes that fit in memory. Otherwise, and for the fields of frames, every frame is
/// measured first. `execution` must outlive the result.
AlignedStack align(const StagePtr& input, const AlignOptions& options, const Execution& execution);
std::pair<Image, Alignment> align(const Image& stack, const AlignOptions& options = {},
                                  const Execution& execution = {});

/// The alignment that takes aligned frames back to where they were.
Alignment inverted(const Alignment& alignment);

/// Applies an alignment to another stack with as many frames of the same size. One of a single frame applies to all.
StagePtr apply_alignment(StagePtr input, const Alignment& alignment, const Sampling& sampling);

/// The axis named `letter`; or if that is empty, T, or else the first frame axis, with C last. -1 for a single frame.
int aligned_axis(const Layout& layout, const std::string& letter, bool of_volumes = false);

}  // namespace voxelmill
