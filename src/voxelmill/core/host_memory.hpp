#pragma once

#include "voxelmill/core/array.hpp"

namespace voxelmill {

class Pool;

/// The memory this process may use: the machine's, or its control group's if that is less.
int64_t host_memory_bytes();
Pool& host_pool();
/// Pooled memory with 64 readable bytes beyond its end. Throws if there is none left.
Memory allocate_host(int64_t bytes);

}  // namespace voxelmill
