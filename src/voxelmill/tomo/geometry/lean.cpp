#include "voxelmill/tomo/geometry/lean.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/job.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/mirror_line.hpp"
#include "voxelmill/tomo/geometry/opposite_views.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill::tomo {
namespace {

/// Images that are weighted sums of views, with a weight for each column.
class ViewSums {
 public:
  ViewSums(int64_t rows, int64_t columns) : shape_{rows, columns} {}

  /// It is zero until `fill`.
  Array new_image() { return images_.emplace_back(Array::zeros(DType::kF32, shape_)); }

  /// To the newest image.
  void add(int view, int64_t column, double weight) {
    if (std::abs(weight) < 1e-6) return;
    std::vector<float>& weights = weights_[view][images_.size() - 1];
    weights.resize(shape_[1]);
    weights[column] += static_cast<float>(weight);
  }

  /// Reads each view once.
  void fill(Queue& queue, const Stage& views) const {
    for (const auto& [view, uses] : weights_) {
      check_cancelled();
      const Array frame = scan_part(queue, views, view, 1, 0, shape_[0]);
      for (const auto& [image, weights] : uses) {
        for (int64_t pixel = 0; pixel < frame.count(); pixel += shape_[1]) {
          for (int64_t column = 0; column < shape_[1]; ++column)
            images_[image].data<float>()[pixel + column] += weights[column] * frame.data<float>()[pixel + column];
        }
      }
    }
  }

 private:
  Shape shape_;
  std::vector<Array> images_;
  std::map<int, std::map<size_t, std::vector<float>>> weights_;
};

/// The place of a merged pixel among those that it was merged from.
double unmerged(double place, int64_t factor) { return (place + 0.5) * static_cast<double>(factor) - 0.5; }

}  // namespace

std::optional<Lean> find_lean(const StagePtr& sinogram, const Geometry& geometry, const Execution& execution) {
  const int64_t rows = rows_of(sinogram->layout().shape);
  if (rows < 16 || geometry.bins < 16 || geometry.tilt_deg != 0 || !has_opposite_views(geometry)) return std::nullopt;
  const int64_t across = ceil_div(geometry.bins, 512),
                down = std::max(ceil_div(rows, 512), std::min(across, rows / 32));
  const StagePtr small = bin(sinogram, {.factor = {down, across}});
  const int64_t small_rows = small->layout().shape[1], columns = small->layout().shape[2];
  Queue& queue = prepared_queue(*small, execution);
  const Directions scan = Bands(queue, *sinogram, geometry).steady_directions(geometry);
  // Across a wider gap, a sample that stands askew would pass for a lean.
  if (!scan.ends_meet()) return std::nullopt;

  ViewSums sums(small_rows, columns);
  std::vector<MirrorPair> pairs;
  const auto add_direction = [&](double direction) {
    for (int64_t column = 0; column < columns; ++column) {
      const double fan = geometry.fan_angle(unmerged(static_cast<double>(column), across));
      const Directions::Mix mix = scan.mix_at(direction, fan);
      sums.add(mix.first, column, 1 - mix.share);
      sums.add(mix.second, column, mix.share);
    }
  };
  if (scan.closed && geometry.beam != Beam::kParallel) {
    const Array mean = sums.new_image();
    pairs.push_back({mean, mean});
    const int64_t count = std::ssize(scan.views) - 1, stride = ceil_div(count, 240);
    for (int64_t at = 0; at < count; at += stride) {
      const int64_t next = std::min(at + stride, count);
      for (int64_t column = 0; column < columns; ++column) {
        for (const int64_t end : {at, next})
          sums.add(scan.views[end], column, (scan.positions[next] - scan.positions[at]) / 720);
      }
    }
  } else {
    for (const double direction : scan.with_opposites(geometry.beam == Beam::kParallel ? 8 : 3)) {
      MirrorPair& pair = pairs.emplace_back();
      pair.front = sums.new_image();
      add_direction(direction);
      pair.back = sums.new_image();
      add_direction(direction + 180);
    }
  }
  sums.fill(queue, *small);

  const auto width = static_cast<double>(across);
  const MirrorLine line =
      fit_mirror_line(pairs, (geometry.axis_bin() + 0.5) / width - 0.5, static_cast<double>(down) / width);
  const double middle = static_cast<double>(rows - 1) / 2,
               fitted = unmerged(static_cast<double>(small_rows - 1) / 2, down);
  const double lower = (geometry.beam == Beam::kCone ? geometry.axis_row() : middle) - fitted;
  std::vector<double> tried_deg = line.tried;
  for (double& lean : tried_deg) lean /= radians(1);
  return Lean{.degrees = line.lean / radians(1),
              .error_deg = line.lean_error / radians(1),
              .center = unmerged(line.column, across) + std::tan(line.lean) * lower,
              .matters = std::abs(line.lean) > 4 * line.lean_error && std::abs(line.lean) * middle > 0.25,
              .tried_deg = tried_deg,
              .misfits = line.misfits};
}

}  // namespace voxelmill::tomo
