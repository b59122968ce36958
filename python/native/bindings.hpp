#pragma once
// What the files of the extension module share.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <functional>

#include "voxelmill/jobs/pipeline.hpp"

namespace voxelmill::python {

namespace nb = nanobind;
using namespace nb::literals;

/// A file adds its functions by defining one of these. They run once Array, Image and Call are bound.
struct Bindings {
  explicit Bindings(void (*bind)(nb::module_&));
};

/// The keywords that every computing function takes.
struct Call {
  Execution execution;
  nb::object progress;  ///< None, or a function of the bytes done and in all.
  /// Any thread may set it, to end the work as cancelled.
  std::shared_ptr<std::atomic<bool>> is_cancelled = std::make_shared<std::atomic<bool>>(false);

  /// Runs `body` without the GIL, as a Job that Ctrl-C stops. Warnings are issued afterwards.
  void run(const std::function<void(const Execution&)>& body) const;
};

/// Takes None, bool, int, float, str, a list of numbers, a function, or a native Image, Lazy or Geometry.
Value value_from(const nb::handle& object);
Pipeline::Settings settings_from(const nb::dict& keywords);
void set_options(const OptionList& list, const nb::dict& keywords);

template <class Options>
Options options_from(const nb::dict& keywords) {
  Options options;
  OptionList list;
  options.describe(list);
  set_options(list, keywords);
  return options;
}

/// Paths and messages need not be UTF-8.
std::string path_from(const nb::bytes& path);
nb::str text_of(std::string_view bytes);

/// Keeps a Python object alive. The last owner may let go on any thread, with or without the GIL.
std::shared_ptr<void> share(nb::object object);

void bind_arrays(nb::module_& module);
void bind_call(nb::module_& module);

}  // namespace voxelmill::python
