#pragma once

#include <deque>

#include "voxelmill/kernel/user_kernel.hpp"

namespace voxelmill {

/// A user's arguments, checked against the kernel's parameters and brought to the queue's device. It refers to them.
class KernelArguments {
 public:
  KernelArguments(Queue& queue, const KernelSource& source, const std::vector<KernelArgument>& given);

  /// Calls `launch` in order with the other uses of every texture.
  void with_textures(const std::function<void()>& launch) const;
  /// Returns what the kernel may have written to the arrays that had to be copied.
  void copy_back() const;

  std::vector<Argument> list;
  std::vector<Defines> texture_defines;

 private:
  [[noreturn]] void refuse(const std::string& reason) const;
  void add_array(const Array& array);
  void add_texture(const Texture& texture, const TextureParameter& declared);
  void add_raw_texture(const Texture& texture);
  void add_value(const KernelArgument& argument);
  void add_handle(uint64_t handle);
  void note_use(const Texture& texture, bool written);
  const Array& resident(const Array& array, bool written);

  struct Moved {
    Array given, resident;
    bool copied, written;
  };

  Queue& queue_;
  const KernelSource& source_;
  const Signature::Parameter* parameter_ = nullptr;
  // `list` points into these.
  std::deque<Moved> arrays_;
  std::deque<Texture::Binding> bindings_;
  std::deque<uint64_t> handles_;
  std::deque<Array> vectors_;
  std::vector<std::pair<Texture, bool>> textures_;  // With whether it is written.
};

}  // namespace voxelmill
