#pragma once

#include <span>

#include "voxelmill/device/device.hpp"

namespace voxelmill {

struct EmbeddedKernel {
  std::string_view name;  ///< The path under src/voxelmill, without ".kernel".
  std::string_view text;
};

/// Every .kernel file of the library. The build generates the definition.
std::span<const EmbeddedKernel> embedded_kernels();
std::string_view embedded_kernel(std::string_view name);

struct Translation {
  std::string text;
  std::vector<Signature> signatures;
};

/// With this among the defines, a source is plain CUDA C++ or OpenCL C. It gets no prelude, and nothing is rebound.
inline constexpr const char* kPlainSource = "VM_PLAIN";

/// `source` with comments blanked, and every character in its place.
std::string without_comments(std::string_view source);
/// The position of `word` as a whole identifier, from `from` on, or npos.
size_t find_word(const std::string& text, std::string_view word, size_t from = 0);

/// Makes a translation unit for one backend: the defines, the prelude, then `source`, with its line numbers kept.
///
/// The preprocessor does the translating, with two exceptions. `#include "voxelmill/NAME.kernel"` is replaced by that
/// embedded file, once. And the pointer parameters of a VM_KERNEL are rebound, since OpenCL cannot pass a pointer into
/// the middle of a buffer, nor CUDA one to shared memory. So a parameter list must not depend on #if.
Translation translate(Backend backend, std::string_view name, std::string_view source, const Defines& defines);

/// NVIDIA's OpenCL ignores #line, and reports "<kernel>:N" of the whole `text`. This puts the file and its line there.
std::string with_source_lines(std::string log, std::string_view text);

}  // namespace voxelmill
