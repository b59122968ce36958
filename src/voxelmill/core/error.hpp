#pragma once

#include <stdexcept>
#include <string>

namespace voxelmill {

enum class ErrorCode {
  kArgument,   ///< An option or array that the operation cannot take.
  kFile,       ///< A file that cannot be opened, read or written.
  kFormat,     ///< A file whose content is damaged or not understood.
  kDevice,     ///< A device that is missing, unusable or has failed.
  kMemory,     ///< Host or device memory is exhausted, or the budget is too small.
  kCompile,    ///< A kernel that does not compile.
  kCancelled,  ///< The caller asked to stop.
  kResult,     ///< The work ran, but its result cannot be trusted.
};

/// The one exception type of the library. Its message names the cause and, where there is one, the cure.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace voxelmill
