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

  void describe(OptionList& list);
};

/// What was settled from the data. Transform files do not hold it.
struct AlignChoices {
  Model model = Model::kAuto;  ///< The widest that was fitted.
  /// "frame", "image", "mean", "renewed", "previous" or "sections".
  std::string reference;
  /// What stands still and was not used for estimating, in words.
  std::vector<std::string> left_out;
  /// One that would fit clearly better, or kAuto; and how far it would move a frame's corners at most.
  Model wider_model = Model::kAuto;
  double wider_model_px = 0;
};

/// How a stack was aligned: aligned_i(p) = frame_i(M_i (p + origin)).
struct Alignment {
  std::vector<Registration> frames;
  char axis = 'I';     ///< The letter of the axis along which `frames` run.
  Shape frame_shape;   ///< Rows and columns of the frames that were measured.
  Shape canvas_shape;  ///< Rows and columns of the aligned frames.
  Point origin;        ///< Where the canvas starts, in the reference.
  AlignChoices choices;

  /// From the canvas to frame `index`.
  Matrix matrix(int64_t index) const { return frames[index].matrix * Matrix::translation(origin.x, origin.y); }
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
/// its frames. Otherwise every frame is measured first. `execution` must outlive the result.
AlignedStack align(const StagePtr& input, const AlignOptions& options, const Execution& execution);
std::pair<Image, Alignment> align(const Image& stack, const AlignOptions& options = {},
                                  const Execution& execution = {});

/// Applies an alignment to another stack with as many frames of the same size.
StagePtr apply_alignment(StagePtr input, const Alignment& alignment, const Sampling& sampling);

/// The axis named `letter`; or if that is empty, T, or else the first frame axis, with C last. -1 for a single frame.
int aligned_axis(const Layout& layout, const std::string& letter);

}  // namespace voxelmill
