#pragma once
// For source files only: headers must not expose fmt.

#include <fmt/format.h>

#include "voxelmill/core/error.hpp"

namespace voxelmill {

/// Throws an Error with a formatted message.
template <class... Values>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Values...> text, Values&&... values) {
  throw Error(code, fmt::format(text, std::forward<Values>(values)...));
}

/// Throws an argument error unless `condition` holds. The values are evaluated either way.
template <class... Values>
void require(bool condition, fmt::format_string<Values...> text, Values&&... values) {
  if (!condition) fail(ErrorCode::kArgument, text, std::forward<Values>(values)...);
}

}  // namespace voxelmill
