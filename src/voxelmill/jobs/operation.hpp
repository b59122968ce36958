#pragma once
// An operation as the command, recipes and Python use it: options by name, files by path.

#include <map>

#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/outcome.hpp"

namespace voxelmill {

class Operation;
class PendingFile;

/// The HTML page that is made of a whole job.
struct PageRequest {
  std::string path;  ///< Empty for none.
  std::string job;   ///< For the title, such as "recon".
  /// Texts to show as they stand, such as the command, by their headings.
  Report::Named<std::string> appendix;
};

/// What surrounds one run of one or more operations. It must outlive their outcomes.
struct Context {
  const Execution& execution;
  std::string input_path;  ///< Empty if the input is an array.
  bool overwrite = false;  ///< Also governs side files.
  /// False if nobody will see the report, so that what is measured for it alone can be left out.
  bool wants_report = true;
  /// By path. Each is opened before the work, so that a name that cannot be written is refused in time.
  std::map<std::string, std::shared_ptr<PendingFile>> side_files;
  /// Those of a Pipeline, which its stages refer to.
  std::vector<std::shared_ptr<Operation>> operations;
  /// What the operations were built on. A result that is computed at once does not refer to it.
  std::vector<StagePtr> inputs;
  /// Of the job in which the operations were built, if another computes them.
  std::vector<std::string> earlier_warnings;
  /// If there is one, operations add their pictures to their reports.
  PageRequest page;

  void open_side_file(const std::string& option, const std::string& path);
  /// Opens the page as a side file. Call it before anything is built.
  void ask_for_page(PageRequest request);
  /// `path` is the value of an option of the kind kOutputPath.
  void write_side_file(const std::string& path, std::string_view content) const;
  /// Call it once the outcome's stage has been computed. Commits the side files, and gives the report with the job's
  /// warnings. `commit_output` is called when the side files are on the disk, and only their renames are left.
  /// `complete` gets the report first, and may still write side files.
  Report conclude(const Outcome& outcome, const std::function<void()>& commit_output = {},
                  const std::function<void(Report&)>& complete = {});
  /// Throws if an output of this path would replace an input that holds more than is read.
  void check_output(const std::string& path, const Outcome& outcome) const;
};

/// An operation with its options, which start at their defaults.
class Operation {
 public:
  Operation() = default;
  virtual ~Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  const OptionList& options() const { return list_; }
  /// As Option::set, but an image may also be a path, or a number that stands for an image of that value everywhere.
  void set(std::string_view name, const Value& value);
  /// Such as "sigma=2 volume=false".
  std::string settings() const;
  /// Checks the options, and opens the side files. The outcome may refer to this operation and to `context`.
  Outcome build(StagePtr input, Context& context);

 protected:
  virtual Outcome make(StagePtr input, Context& context) = 0;
  bool is_from_file(const std::string& option) const { return image_paths_.contains(option); }

  OptionList list_;

 private:
  std::map<std::string, std::string> image_paths_;
};

/// The files that an option with this value makes an operation read: the one that it names, and any that this names.
std::vector<std::string> files_read_for(const Option& option, const Value& value);

}  // namespace voxelmill
