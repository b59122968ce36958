#include "voxelmill/transform/transform.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/parallel.hpp"

namespace voxelmill {
namespace {

/// The eight nodes around a point, and their weights.
struct NodeWeights {
  NodeWeights(const DisplacementField& field, const Point3& p) {
    weights.fill(1);
    int64_t stride = 1;
    for (int axis = 0; axis < 3; stride *= field.count(axis++)) {
      const auto last = static_cast<double>(field.count(axis) - 1);
      const double place = std::fmin(std::fmax((p[axis] - field.first[axis]) / field.spacing[axis], 0), last);
      const double below = std::floor(place);
      for (int corner = 0; corner < 8; ++corner) {
        const bool is_above = (corner >> axis & 1) != 0;
        indices[corner] += stride * static_cast<int64_t>(std::min(below + (is_above ? 1 : 0), last));
        weights[corner] *= is_above ? place - below : 1 - (place - below);
      }
    }
    layer_size = stride;
  }

  double of_layer(const DisplacementField& field, int layer) const {
    const float* values = field.nodes.data<float>() + layer * layer_size;
    double sum = 0;
    for (int corner = 0; corner < 8; ++corner) {
      if (weights[corner] > 0) sum += weights[corner] * values[indices[corner]];
    }
    return sum;
  }

  std::array<int64_t, 8> indices{};
  std::array<double, 8> weights{};
  int64_t layer_size = 0;
};

/// A field of the same kind as `like`, with unset nodes that span a box.
DisplacementField field_over(const DisplacementField& like, const Point3& low, const Point3& high, int density) {
  DisplacementField field;
  Shape shape{like.nodes.shape(0), 1, 1, 1};
  for (int axis = 0; axis < like.dimensions(); ++axis) {
    const int64_t cells = std::max<int64_t>(like.count(axis) - 1, 1) * density;
    shape[3 - axis] = cells + 1;
    field.first[axis] = low[axis];
    field.spacing[axis] = std::max(high[axis] - low[axis], 1.0) / static_cast<double>(cells);
  }
  field.nodes = Array::empty(DType::kF32, shape);
  return field;
}

}  // namespace

std::array<Point3, 8> corners_between(const Point3& low, const Point3& high) {
  std::array<Point3, 8> corners{};
  for (int corner = 0; corner < 8; ++corner) {
    for (int axis = 0; axis < 3; ++axis) corners[corner][axis] = (corner >> axis & 1) != 0 ? high[axis] : low[axis];
  }
  return corners;
}

bool DisplacementField::has_grid_of(const DisplacementField& other) const {
  return nodes.shape() == other.nodes.shape() && first == other.first && spacing == other.spacing;
}

Point3 DisplacementField::place_of_node(int64_t index) const {
  Point3 place{};
  for (int axis = 0; axis < 3; index /= count(axis++))
    place[axis] = first[axis] + spacing[axis] * static_cast<double>(index % count(axis));
  return place;
}

Point3 DisplacementField::operator()(const Point3& p) const {
  Point3 displacement{};
  if (!nodes) return displacement;
  const NodeWeights around(*this, p);
  for (int axis = 0; axis < dimensions(); ++axis) displacement[axis] = around.of_layer(*this, axis);
  return displacement;
}

double DisplacementField::uncertainty_px(const Point3& p) const {
  return NodeWeights(*this, p).of_layer(*this, dimensions());
}

std::pair<Point3, Point3> DisplacementField::range() const {
  Point3 least{}, greatest{};
  for (int axis = 0; nodes && axis < dimensions(); ++axis) {
    const Array layer = nodes[axis];
    const auto [low, high] = std::minmax_element(layer.data<float>(), layer.data<float>() + layer.count());
    least[axis] = *low;
    greatest[axis] = *high;
  }
  return {least, greatest};
}

Point3 Transform::operator()(const Point3& p) const {
  const Point3 d = field(p);
  return matrix({p[0] + d[0], p[1] + d[1], p[2] + d[2]});
}

Point3 Transform::source_of(const Point3& q) const {
  const Point3 target = matrix.inverse()(q);
  const auto miss_at = [&](const Point3& p) {
    const Point3 d = field(p);
    return Point3{p[0] + d[0] - target[0], p[1] + d[1] - target[1], p[2] + d[2] - target[2]};
  };
  const auto length = [](const Point3& v) { return std::hypot(v[0], v[1], v[2]); };
  // Where a field does not fold, a short enough step against the miss always lessens it.
  Point3 p = target, miss = miss_at(p);
  double rate = 1;
  for (int step = 0; step < 1000 && length(miss) > 1e-7; ++step) {
    const Point3 next{p[0] - rate * miss[0], p[1] - rate * miss[1], p[2] - rate * miss[2]}, next_miss = miss_at(next);
    const bool is_better = length(next_miss) < (1 - 0.02 * rate) * length(miss);
    if (is_better) p = next, miss = next_miss;
    rate = is_better ? std::min(1.25 * rate, 1.0) : rate / 2;
  }
  return p;
}

Transform Transform::from_origin(const Point3& origin) const {
  Transform moved{matrix * Matrix4::translation(origin), field};
  for (int axis = 0; field && axis < field.dimensions(); ++axis) moved.field.first[axis] -= origin[axis];
  return moved;
}

Transform Transform::inverse(const Point3& first, const Point3& last, int density) const {
  Transform undoing{matrix.inverse()};
  if (!field) return undoing;
  undoing.field = field_over(field, first, last, density);
  float* values = undoing.field.nodes.data<float>();
  const int64_t nodes = undoing.field.nodes.count() / field.nodes.shape(0);
  parallel_for(nodes, 1024, [&](int64_t from, int64_t to) {
    for (int64_t node = from; node < to; ++node) {
      const Point3 q = undoing.field.place_of_node(node), p = source_of(q), unbent = matrix(p);
      for (int axis = 0; axis < field.dimensions(); ++axis)
        values[axis * nodes + node] = static_cast<float>(unbent[axis] - q[axis]);
      values[field.dimensions() * nodes + node] = static_cast<float>(field.uncertainty_px(p));
    }
  });
  return undoing;
}

}  // namespace voxelmill
