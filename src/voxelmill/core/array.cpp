#include "voxelmill/core/array.hpp"

#include <algorithm>
#include <cstring>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/host_memory.hpp"

namespace voxelmill {
namespace {

Shape c_strides(const Shape& shape, DType dtype) {
  Shape strides(shape.size());
  int64_t stride = size_of(dtype);
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

std::pair<intptr_t, intptr_t> address_range(const Array& array) {
  intptr_t low = reinterpret_cast<intptr_t>(array.memory().handle) + array.offset();
  intptr_t high = low + size_of(array.dtype());
  for (int axis = 0; axis < array.ndim(); ++axis) {
    const int64_t reach = (array.shape(axis) - 1) * array.strides()[axis];
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

}  // namespace

Array::Array(Memory memory, DType dtype, Shape shape, Shape strides)
    : memory_(std::move(memory)),
      dtype_(dtype),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      defined_(true) {
  element_count(shape_);
  if (strides_.empty()) strides_ = c_strides(shape_, dtype_);
  require(strides_.size() == shape_.size(), "an array of {} axes was given {} strides", ndim(), strides_.size());
}

Array Array::empty(DType dtype, Shape shape) {
  const int64_t bytes = element_count(shape) * size_of(dtype);
  return {allocate_host(bytes), dtype, std::move(shape)};
}

Array Array::zeros(DType dtype, Shape shape) {
  Array array = empty(dtype, std::move(shape));
  std::memset(array.data(), 0, array.bytes());
  return array;
}

bool Array::contiguous() const {
  int64_t stride = size_of(dtype_);
  for (int axis = ndim() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != stride) return count() == 0;
    stride *= shape_[axis];
  }
  return true;
}

bool Array::aligned_to(int bytes) const {
  return ((memory_.opaque ? 0 : reinterpret_cast<intptr_t>(memory_.handle)) + offset_) % bytes == 0;
}

bool Array::overlaps(const Array& other) const {
  if (!defined_ || !other.defined_ || device() != other.device() || count() == 0 || other.count() == 0) return false;
  if (memory_.opaque && memory_.handle != other.memory_.handle) return false;
  const auto [low, high] = address_range(*this);
  const auto [other_low, other_high] = address_range(other);
  return low < other_high && other_low < high;
}

Array Array::view(const Box& box) const {
  require(box.ndim() == ndim(), "a region of {} axes does not fit an array of {}", box.ndim(), ndim());
  Array part = *this;
  for (int axis = 0; axis < ndim(); ++axis) {
    if (box.start[axis] < 0 || box.size[axis] < 0 || box.end(axis) > shape_[axis]) {
      fail(ErrorCode::kArgument, "range {} to {} lies outside axis {} of an array of shape {}", box.start[axis],
           box.end(axis), axis, to_text(shape_));
    }
    part.offset_ += box.start[axis] * strides_[axis];
  }
  part.shape_ = box.size;
  return part;
}

Array Array::slice(int axis, int64_t from, int64_t to) const {
  require(index_of(axis) >= 0 && index_of(axis) < ndim(), "an array of {} axes has no axis {}", ndim(), axis);
  Box box = Box::whole(shape_);
  box.start[index_of(axis)] = from;
  box.size[index_of(axis)] = to - from;
  return view(box);
}

Array Array::operator[](int64_t index) const {
  Array part = slice(0, index, index + 1);
  part.shape_.erase(part.shape_.begin());
  part.strides_.erase(part.strides_.begin());
  return part;
}

Array Array::transpose(const std::vector<int>& order) const {
  require(std::ssize(order) == ndim(), "an order of {} axes does not fit an array of {}", order.size(), ndim());
  Array turned = *this;
  for (int axis = 0; axis < ndim(); ++axis) {
    require(std::count(order.begin(), order.end(), axis) == 1, "an order of axes must name axis {} once", axis);
  }
  for (int axis = 0; axis < ndim(); ++axis) {
    turned.shape_[axis] = shape_[order[axis]];
    turned.strides_[axis] = strides_[order[axis]];
  }
  return turned;
}

Array Array::flip(int axis) const {
  Array flipped = *this;
  const int index = index_of(axis);
  require(index >= 0 && index < ndim(), "an array of {} axes has no axis {}", ndim(), axis);
  flipped.offset_ += std::max<int64_t>(shape_[index] - 1, 0) * strides_[index];
  flipped.strides_[index] = -strides_[index];
  return flipped;
}

Array Array::reshape(Shape shape) const {
  if (const auto open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    *open = count() / std::max<int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) != count()) {
    fail(ErrorCode::kArgument, "an array of shape {} cannot take shape {}", to_text(shape_), to_text(shape));
  }
  return reinterpret(dtype_, std::move(shape));
}

Array Array::reinterpret(DType dtype, Shape shape) const {
  require(contiguous(), "only a contiguous array can take another shape or type");
  Array other(memory_, dtype, std::move(shape));
  require(other.bytes() <= bytes(), "an array of {} bytes cannot be viewed as {} bytes", bytes(), other.bytes());
  other.offset_ = offset_;
  return other;
}

}  // namespace voxelmill
