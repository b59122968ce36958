#include "voxelmill/tomo/geometry/view_frames.hpp"

#include <array>

namespace voxelmill::tomo {
namespace {

std::array<Vector3, 4> corners_at(Vector3 half, double height) {
  return {{{-half.x, -half.y, height}, {half.x, -half.y, height}, {-half.x, half.y, height}, {half.x, half.y, height}}};
}

void append_floats(std::vector<float>& table, Vector3 vector, double fourth) {
  for (const double entry : {vector.x, vector.y, vector.z, fourth}) table.push_back(static_cast<float>(entry));
}

}  // namespace

ViewFrames::ViewFrames(const Geometry& geometry, double pixel_size) : rows_(geometry.rows) {
  for (ViewVectors view : vectors_of(geometry, geometry.rows)) {
    for (Vector3* vector : {&view.beam, &view.detector, &view.u, &view.v})
      *vector = Vector3{vector->x, -vector->y, vector->z} / pixel_size;
    are_upright_ &= frames_.emplace_back(view, geometry.rows, geometry.bins).is_upright();
  }
}

double ViewFrames::least_depth(int view, Vector3 half) const {
  const Vector3 slope = frames_[view].to_depth;
  return 1 - dot({std::abs(slope.x), std::abs(slope.y), std::abs(slope.z)}, half);
}

Interval ViewFrames::rows_under(Vector3 half, Interval heights, std::span<const int> views) const {
  Interval all;
  for (const int view : views) {
    Interval rows;
    for (const double height : {heights.low, heights.high}) {
      for (const Vector3 corner : corners_at(half, height)) rows.include(frames_[view].row_of(corner));
    }
    if (rows.high < -1 || rows.low > rows_) continue;
    all.include(rows.low), all.include(rows.high);
  }
  return all;
}

Interval ViewFrames::heights_under(Vector3 half, Interval rows, std::span<const int> views) const {
  Interval heights;
  for (const int view : views) {
    const ViewFrame& frame = frames_[view];
    // The rays of one row fill a plane. If one between the two is vertical, they pass at every height.
    const auto normal_of = [&](double row) { return frame.to_row - (row - frame.row) * frame.to_depth; };
    if (normal_of(rows.low).z * normal_of(rows.high).z <= 0) return {-HUGE_VAL, HUGE_VAL};
    for (const double row : {rows.low, rows.high}) {
      for (const Vector3 corner : corners_at(half, 0))
        heights.include((row - frame.row - dot(normal_of(row), corner)) / normal_of(row).z);
    }
  }
  return heights;
}

std::vector<float> ViewFrames::upright_table(std::span<const int> views) const {
  std::vector<float> table;
  for (const int view : views) {
    const ViewFrame& frame = frames_[view];
    const double height = frame.nearness > 0 ? -frame.direction.z / frame.nearness : 0;
    append_floats(table, {frame.to_bin.x, frame.to_bin.y, frame.to_depth.x}, frame.to_depth.y);
    append_floats(table, {frame.bin, frame.row + height / frame.v.z, height}, 1 / frame.v.z);
  }
  return table;
}

std::vector<float> ViewFrames::oblique_table(std::span<const int> views) const {
  std::vector<float> table;
  for (const int view : views) {
    const ViewFrame& frame = frames_[view];
    append_floats(table, frame.to_bin, frame.bin);
    append_floats(table, frame.to_row, frame.row);
    append_floats(table, frame.to_depth, 1 - least_depth(view, {1, 1, 1}));
    append_floats(table, frame.u, 0);
    append_floats(table, frame.v, 0);
    append_floats(table, frame.direction, frame.nearness);
  }
  return table;
}

}  // namespace voxelmill::tomo
