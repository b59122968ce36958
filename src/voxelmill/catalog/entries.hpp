#pragma once
// What the lists in SUBJECT_entries.cpp are written with.

#include "voxelmill/catalog/catalog.hpp"

namespace voxelmill {

std::vector<CatalogEntry> align_entries();
std::vector<CatalogEntry> file_entries();
std::vector<CatalogEntry> filter_entries();
std::vector<CatalogEntry> lightsheet_entries();
std::vector<CatalogEntry> stitch_entries();
std::vector<CatalogEntry> tomo_entries();

/// Makes an operation of a function that may report, and that may write side files through the context.
template <class Options>
auto operation_with(std::function<Outcome(StagePtr, const Options&, Context&)> function) {
  class Described : public Operation {
   public:
    explicit Described(decltype(function) body) : function_(std::move(body)) { options_.describe(list_); }

   private:
    Outcome make(StagePtr input, Context& context) override { return function_(std::move(input), options_, context); }

    decltype(function) function_;
    Options options_;
  };
  return [function]() -> std::unique_ptr<Operation> { return std::make_unique<Described>(function); };
}

template <class Options>
auto operation_of(Outcome (*function)(StagePtr, const Options&, Context&)) {
  return operation_with<Options>(function);
}

/// For a function that looks at its input before it builds, or that reports.
template <class Options>
auto operation_of(Outcome (*function)(StagePtr, const Options&, const Execution&)) {
  return operation_with<Options>([function](StagePtr input, const Options& options, Context& context) {
    return function(std::move(input), options, context.execution);
  });
}

/// For a plain function from a stage to a stage.
template <class Options>
auto operation_of(StagePtr (*function)(StagePtr, const Options&)) {
  return operation_with<Options>([function](StagePtr input, const Options& options, Context&) {
    return Outcome{function(std::move(input), options)};
  });
}

}  // namespace voxelmill
