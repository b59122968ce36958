#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "voxelmill/core/box.hpp"
#include "voxelmill/core/dtype.hpp"

namespace voxelmill {

class Device;

/// Where an array's bytes are, and what keeps them there.
struct Memory {
  void* handle = nullptr;       ///< A host pointer, a CUDA device pointer or a cl_mem.
  Device* device = nullptr;     ///< Null for the host.
  std::shared_ptr<void> owner;  ///< Null if the caller keeps the bytes alive.
  bool pinned = false;          ///< Host memory that a device can read while the host goes on.
  bool opaque = false;          ///< The handle names a buffer and is no address, as in OpenCL.
};

/// A strided view of shared memory, on the host or on a device. Copying an Array copies the view, not the elements,
/// and const does not protect the elements. Strides are in bytes and may be zero or negative. An axis argument may be
/// negative, to count from the end.
class Array {
 public:
  Array() = default;
  /// Views `memory`. No strides means C order.
  Array(Memory memory, DType dtype, Shape shape, Shape strides = {});
  /// Pooled, uninitialised, C-ordered host memory, aligned to 64 bytes.
  static Array empty(DType dtype, Shape shape);
  static Array zeros(DType dtype, Shape shape);
  /// Views host memory that the caller keeps alive.
  template <class T>
  static Array borrow(const T* data, Shape shape, Shape strides = {}) {
    return {Memory{.handle = const_cast<T*>(data)}, dtype_of<T>(), std::move(shape), std::move(strides)};
  }
  template <class T>
  static Array borrow(const std::vector<T>& values) {
    return borrow(values.data(), {static_cast<int64_t>(values.size())});
  }

  /// False for a default-constructed Array, which stands for "none".
  explicit operator bool() const { return defined_; }
  DType dtype() const { return dtype_; }
  int ndim() const { return static_cast<int>(shape_.size()); }
  const Shape& shape() const { return shape_; }
  int64_t shape(int axis) const { return shape_[index_of(axis)]; }
  const Shape& strides() const { return strides_; }
  int64_t count() const { return element_count(shape_); }
  int64_t bytes() const { return count() * size_of(dtype_); }
  bool contiguous() const;
  bool on_host() const { return memory_.device == nullptr; }
  Device* device() const { return memory_.device; }
  const Memory& memory() const { return memory_; }
  /// Bytes from the memory's handle to the first element.
  int64_t offset() const { return offset_; }
  /// The address of the first element, on the host or on a CUDA device.
  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(memory_.handle) + offset_);
  }
  /// Whether the first element lies on a multiple of `bytes` (at most 64), on any device.
  bool aligned_to(int bytes) const;
  /// Whether the address ranges of the two arrays meet.
  bool overlaps(const Array& other) const;

  Array view(const Box& box) const;
  Array slice(int axis, int64_t from, int64_t to) const;
  /// One index of the first axis, without that axis.
  Array operator[](int64_t index) const;
  /// Axis i of the result is axis order[i] of this array.
  Array transpose(const std::vector<int>& order) const;
  Array flip(int axis) const;
  /// The same elements under another shape, in which one length may be -1. The array must be contiguous.
  Array reshape(Shape shape) const;
  /// The leading bytes of a contiguous array as another type and shape.
  Array reinterpret(DType dtype, Shape shape) const;

 private:
  int index_of(int axis) const { return axis < 0 ? axis + ndim() : axis; }

  Memory memory_;
  int64_t offset_ = 0;
  DType dtype_ = DType::kU8;
  Shape shape_;
  Shape strides_;
  bool defined_ = false;
};

}  // namespace voxelmill
