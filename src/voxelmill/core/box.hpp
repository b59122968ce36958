#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace voxelmill {

/// Lengths along each axis, slowest first.
using Shape = std::vector<int64_t>;

/// The product of the lengths. Throws if one is negative or the product passes 2^58, so that byte counts never wrap.
int64_t element_count(const Shape& shape);
/// first, first + 1 and so on: `count` of them.
Shape index_range(int64_t first, int64_t count);
/// Such as "5x512x512".
std::string to_text(const Shape& shape);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

/// A rectangular region of an array.
struct Box {
  Shape start;
  Shape size;

  static Box whole(const Shape& shape) { return {Shape(shape.size(), 0), shape}; }
  int ndim() const { return static_cast<int>(size.size()); }
  int64_t end(int axis) const { return start[axis] + size[axis]; }
  int64_t count() const { return element_count(size); }
  /// Makes one axis [from, to), clipped to [0, limit). The result may be empty.
  void set_range(int axis, int64_t from, int64_t to, int64_t limit);
  /// This box in the coordinates of an array that holds `outer`.
  Box within(const Box& outer) const;
  /// The cells of a grid that this box touches, as a box of that grid.
  Box cells(const Shape& cell) const;
  /// The smallest box that holds this one and `other`. An empty box counts for nothing.
  Box joined(const Box& other) const;
  bool operator==(const Box&) const = default;
};

/// The tiles of one size that cover a shape, numbered in C order. Tiles at the far edges are cut short.
class TileGrid {
 public:
  TileGrid(Shape shape, Shape tile);
  int64_t count() const { return count_; }
  Box operator[](int64_t index) const;

 private:
  Shape shape_;
  Shape tile_;
  int64_t count_ = 1;
};

/// The largest tile of at most `elements` (and at least one) that is a single run in a C-ordered array of `shape`.
Shape contiguous_tile(const Shape& shape, int64_t elements);

}  // namespace voxelmill
