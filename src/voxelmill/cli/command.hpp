#pragma once
// The command's subcommands, described without the parser, which only main.cpp sees.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "voxelmill/catalog/guides.hpp"
#include "voxelmill/core/options.hpp"

namespace voxelmill::cli {

/// The flags that every subcommand takes.
struct CommonOptions {
  std::string device = "auto";
  std::optional<int> threads;
  std::string memory;
  bool quiet = false;
  bool json = false;
  bool profile = false;
  /// Of the subcommands that take --report.
  std::string report;
  /// No options: the subcommand, and the whole line as a shell would take it.
  std::string subcommand, command_line;

  void describe(OptionList& list);
};

struct Positional {
  std::string name;
  std::string help;
  bool repeats = false;  ///< Takes one or more words. Only the last positional may.
};

struct FlagGroup {
  std::string heading;
  const OptionList* options;
  /// Sets an option from a flag's text. Null means Option::set.
  std::function<void(const std::string& name, const std::string& text)> set;
  std::vector<std::string> hidden;  ///< Options that are positionals, or common flags, instead.

  bool shows(const Option& option) const;
};

struct Command {
  std::string name;
  std::string group;
  std::string summary;
  std::vector<Positional> positionals;
  std::vector<FlagGroup> flags;  ///< What they point to is owned by `run`.
  /// Gets the positional words. Throws an Error to fail.
  std::function<void(const std::vector<std::string>& words, const CommonOptions& common)> run;
  Guide guide;
  bool takes_report = false;
};

/// An options struct with its list, for a Command to share.
template <class Options>
struct Described {
  Described() { values.describe(list); }
  Options values;
  OptionList list;
};

/// One for each operation of the catalog.
std::vector<Command> operation_commands();
Command devices_command();
Command info_command();
Command run_command();
Command completion_command();

/// The name of a subcommand or a flag, as it is typed.
std::string hyphenated(std::string name);
/// Whether a flag also has the form --no-NAME.
bool has_negation(const Option& option);

}  // namespace voxelmill::cli
