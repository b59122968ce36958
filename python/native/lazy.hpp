#pragma once

#include <nanobind/stl/unique_ptr.h>

#include <mutex>

#include "bindings.hpp"
#include "voxelmill/jobs/pipeline.hpp"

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

/// Builds a pipeline on `input`, or if that is null on the file `path`.
std::unique_ptr<Lazy> lazy_of(const Pipeline& pipeline, StagePtr input, std::string path, const Call& call);

}  // namespace voxelmill::python
