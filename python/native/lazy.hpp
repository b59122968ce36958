#pragma once

#include <mutex>

#include "voxelmill/catalog/catalog.hpp"

namespace voxelmill::python {

/// A stage that is built, with all that it refers to.
class Lazy {
 public:
  explicit Lazy(Execution given) : execution_(std::move(given)), context{.execution = execution_} {}

  /// May be called from several threads at once.
  Image read(const Box& box, Execution running);

 private:
  Execution execution_;
  std::mutex mutex_;
  std::string device_;

 public:
  Context context;
  WriteOptions writing;
  StagePtr stage;
};

}  // namespace voxelmill::python
