#pragma once

#include <nanobind/stl/unique_ptr.h>

#include <mutex>

#include "bindings.hpp"

namespace voxelmill::python {

/// An outcome that is built, with all that it refers to.
class Lazy {
 public:
  /// Builds a pipeline on `input`, or if that is null on the file `path`.
  Lazy(const Pipeline& pipeline, StagePtr input, std::string path, const Call& call);

  const StagePtr& stage() const { return outcome_.stage; }
  const WriteOptions& writing() const { return writing_; }
  /// May be called from several threads at once.
  Image read(const Box& box, Execution running);
  Report write(const std::string& path, const Execution& running);
  Report conclude() { return context_.conclude(outcome_); }
  /// As conclude, but it leaves no side files.
  Report judge() const { return outcome_.report ? outcome_.report() : Report(); }
  void check_output(const std::string& path) const { context_.check_output(path, outcome_); }

 private:
  Execution execution_;
  Context context_;
  WriteOptions writing_;
  Outcome outcome_;
  std::mutex mutex_;
  std::string device_;
};

}  // namespace voxelmill::python
