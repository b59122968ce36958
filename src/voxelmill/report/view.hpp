#pragma once
// One plane of an image, as a picture for people.

#include "voxelmill/report/sampler.hpp"

namespace voxelmill {

/// The axes of a layout that pictures are made from; -1 for one that it lacks.
struct ViewAxes {
  explicit ViewAxes(const Layout& layout);

  int rows = -1, columns = -1;
  /// Z, or else the longest other axis that is neither channels nor tiles.
  int depth = -1;
  /// S, or else C.
  int channels = -1;
};

/// For each channel, the values that are shown as black and as its full colour.
using Levels = std::vector<std::pair<float, float>>;

/// A plane that has been sampled: float32 (channels, rows, columns), with NaN where nothing is known.
struct Plane {
  Array values;
  std::vector<std::array<float, 3>> colors;
  /// Whether the channels are red, green and blue, and whether those are bytes that are shown as they are.
  bool is_photograph = false, is_ready = false;

  /// Leaves 0.2% of the pixels black, and as many full.
  Levels levels() const;
  /// uint8 (rows, columns) for one channel, and otherwise (rows, columns, 3), with the channels' colours added up.
  Array picture(const Levels& levels) const;
};

/// Collects a plane through the middle of all other axes, in its true proportions and with up to 8 channels.
class View {
 public:
  struct Request {
    int down = -1, across = -1;  ///< The axes.
    int64_t longest_side = 640;
    /// If above 0, only the middle of the plane, of this many samples a side.
    int64_t crop = 0;
    /// A pixel of the picture is the mean of up to this many samples a side.
    int64_t samples_a_side = 2;
    /// If `axis` is one, the plane lies at `index` along it.
    int axis = -1;
    int64_t index = 0;
  };

  View(const Layout& layout, const Request& request);

  const Sampler& sampler() const { return sampler_; }
  /// Once the sampler has been filled.
  Plane plane() const;
  /// Where the plane lies, such as "T 3, Z 20", or "".
  const std::string& place() const { return place_; }

 private:
  std::vector<Shape> choose_indices();

  Layout layout_;
  Request request_;
  int channel_axis_;
  int64_t height_ = 1, width_ = 1;
  std::string place_;
  Sampler sampler_;
};

/// uint8 pictures with as many samples, side by side on white.
Array side_by_side(const std::vector<Array>& pictures);

}  // namespace voxelmill
