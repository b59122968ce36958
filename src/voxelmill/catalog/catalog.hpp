#pragma once
// Every operation by name. The command, recipes and the Python package are made from this list.

#include <map>

#include "voxelmill/core/options.hpp"
#include "voxelmill/io/io.hpp"

namespace voxelmill {

class Operation;

/// What surrounds one use of an operation, and what it leaves besides its image.
struct Context {
  const Execution& execution;
  std::string input_path;  ///< Empty if the input is an array.
  bool overwrite = false;  ///< Also governs files that an operation writes on the side.
  /// Run in order once the output is whole.
  std::vector<std::function<void()>> afterwards;
  /// JSON texts by name: printed by --json, and handed to Python.
  std::map<std::string, std::string> reports;
  /// Lines for the command's summary.
  std::vector<std::string> notes;
  /// Those of a Pipeline, which its stages refer to.
  std::vector<std::shared_ptr<Operation>> operations;

  void finish();
};

/// An operation with its options, which start at their defaults.
class Operation {
 public:
  Operation() = default;
  virtual ~Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  const OptionList& options() const { return list_; }
  /// The stage may refer to this operation and to `context`, which must outlive it.
  virtual StagePtr build(StagePtr input, Context& context) = 0;
  /// For an operation at the head of a chain. One that needs more of the file than an image overrides this.
  virtual StagePtr build_from_file(const ReadOptions& reading, Context& context);
  /// Sets an option from the command line or a recipe, where the value of an image option is a path.
  virtual void set(std::string_view name, const Value& value) const;
  /// Such as "sigma=2 volume=false".
  std::string settings() const;

 protected:
  OptionList list_;
};

struct CatalogEntry {
  std::string name;
  std::string group;    ///< A heading in --help and the manual.
  std::string summary;  ///< One line, without a full stop.
  std::function<std::unique_ptr<Operation>()> make;
  /// Whether the Python function is generated from the options. If not, it is written by hand, or there is none.
  bool generate_python = true;
};

const std::vector<CatalogEntry>& catalog();
/// Throws for an unknown name, suggesting the nearest.
const CatalogEntry& find_operation(std::string_view name);

/// Makes an operation of a function from a stage and an options struct to a stage.
template <class Options>
auto operation_of(StagePtr (*function)(StagePtr, const Options&)) {
  class Plain : public Operation {
   public:
    explicit Plain(StagePtr (*function)(StagePtr, const Options&)) : function_(function) { options_.describe(list_); }
    StagePtr build(StagePtr input, Context&) override { return function_(std::move(input), options_); }

   private:
    StagePtr (*function_)(StagePtr, const Options&);
    Options options_;
  };
  return [function]() -> std::unique_ptr<Operation> { return std::make_unique<Plain>(function); };
}

// One function for each subject, in SUBJECT_entries.cpp.
std::vector<CatalogEntry> align_entries();
std::vector<CatalogEntry> file_entries();
std::vector<CatalogEntry> filter_entries();
std::vector<CatalogEntry> lightsheet_entries();
std::vector<CatalogEntry> tomo_entries();

}  // namespace voxelmill
