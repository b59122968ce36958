#include "voxelmill/core/box.hpp"

#include <algorithm>
#include <numeric>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {

int64_t element_count(const Shape& shape) {
  constexpr int64_t kLimit = int64_t{1} << 58;
  int64_t count = 1;
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, length, &count) || count > kLimit) {
      fail(ErrorCode::kArgument, "shape {} is not a possible size of an array", to_text(shape));
    }
  }
  return count;
}

Shape index_range(int64_t first, int64_t count) {
  Shape indices(count);
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

std::string to_text(const Shape& shape) {
  std::string text;
  for (const int64_t length : shape) text += (text.empty() ? "" : "x") + std::to_string(length);
  return text.empty() ? "()" : text;
}

void Box::set_range(int axis, int64_t from, int64_t to, int64_t limit) {
  start[axis] = std::clamp<int64_t>(from, 0, limit);
  size[axis] = std::clamp(to, start[axis], limit) - start[axis];
}

Box Box::within(const Box& outer) const {
  Box inner = *this;
  for (int axis = 0; axis < ndim(); ++axis) inner.start[axis] -= outer.start[axis];
  return inner;
}

Box Box::cells(const Shape& cell) const {
  Box touched = *this;
  for (int axis = 0; axis < ndim(); ++axis) {
    touched.start[axis] = start[axis] / cell[axis];
    touched.size[axis] = ceil_div(end(axis), cell[axis]) - touched.start[axis];
  }
  return touched;
}

Box Box::joined(const Box& other) const {
  if (count() == 0 || other.count() == 0) return count() == 0 ? other : *this;
  Box both = *this;
  for (int axis = 0; axis < ndim(); ++axis) {
    both.set_range(axis, std::min(start[axis], other.start[axis]), std::max(end(axis), other.end(axis)), INT64_MAX);
  }
  return both;
}

TileGrid::TileGrid(Shape shape, Shape tile) : shape_(std::move(shape)), tile_(std::move(tile)) {
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    tile_[axis] = std::max<int64_t>(tile_[axis], 1);
    count_ *= ceil_div(shape_[axis], tile_[axis]);
  }
}

Box TileGrid::operator[](int64_t index) const {
  Box box = Box::whole(shape_);
  for (int axis = box.ndim() - 1; axis >= 0; --axis) {
    const int64_t tiles = ceil_div(shape_[axis], tile_[axis]);
    const int64_t from = index % tiles * tile_[axis];
    box.set_range(axis, from, from + tile_[axis], shape_[axis]);
    index /= tiles;
  }
  return box;
}

Shape contiguous_tile(const Shape& shape, int64_t elements) {
  Shape tile(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 0;) {
    tile[axis] = std::max<int64_t>(1, std::min(shape[axis], elements));
    elements /= tile[axis];
  }
  return tile;
}

}  // namespace voxelmill
