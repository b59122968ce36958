#include "voxelmill/cli/shell.hpp"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <map>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill::cli {
namespace {

/// Each asks "voxelmill --complete", so it never goes out of date.
const std::map<std::string, std::string_view> kCompletionScripts{{"bash", R"(_voxelmill() {
  mapfile -t COMPREPLY < <(voxelmill --complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -o default -F _voxelmill voxelmill
)"},
                                                                 {"zsh", R"sh(_voxelmill() {
  local -a found=(${(f)"$(voxelmill --complete "${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _voxelmill voxelmill
)sh"},
                                                                 {"fish", R"(function __voxelmill
  set -l last (commandline -ct)
  set -l found (voxelmill --complete (commandline -opc)[2..] "$last")
  if set -q found[1]; string join \n -- $found; else; __fish_complete_path "$last"; end
end
complete -c voxelmill -f -a '(__voxelmill)'
)"}};

std::vector<const Option*> options_of(const Command& command, const OptionList& common) {
  std::vector<const Option*> options;
  for (const FlagGroup& group : command.flags) {
    for (const Option& option : group.options->all()) {
      if (group.shows(option)) options.push_back(&option);
    }
  }
  for (const Option& option : common.all()) options.push_back(&option);
  return options;
}

std::vector<std::string> after_subcommand(std::span<const std::string> words, const Command& command,
                                          const OptionList& common) {
  if (command.name == "completion") return {"bash", "fish", "zsh"};
  std::vector<std::string> flags{"--help"};
  if (command.takes_report) flags.emplace_back("--report");
  for (const Option* option : options_of(command, common)) {
    const std::string flag = "--" + hyphenated(option->name);
    if (option->kind != OptionKind::kFlag && flag == words[words.size() - 2]) {
      if (option->name == "device") return {"auto", "cpu", "cuda", "opencl"};
      return option->choices.empty() ? option->words : option->choices;
    }
    flags.push_back(flag);
    if (has_negation(*option)) flags.push_back("--no-" + hyphenated(option->name));
  }
  return words.back().starts_with('-') ? flags : std::vector<std::string>();
}

}  // namespace

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-+.,/:=@").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  const bool can_be_shown = printable(text) == text && boost::locale::conv::utf_to_utf<char>(text) == text;
  std::string word = can_be_shown ? "'" : "$'";
  for (const char letter : text) {
    if (can_be_shown) {
      word += letter == '\'' ? R"('\'')" : std::string(1, letter);
    } else {
      word += is_plain(letter) ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
  }
  return word + "'";
}

std::vector<std::string> completions(std::span<const std::string> words, const std::vector<Command>& commands,
                                     const OptionList& common) {
  if (words.empty()) return {};
  std::vector<std::string> found;
  for (const Command& command : commands) {
    if (words.size() == 1) found.push_back(hyphenated(command.name));
    if (words.size() > 1 && hyphenated(command.name) == hyphenated(words[0]))
      found = after_subcommand(words, command, common);
  }
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(words.back()); });
  return found;
}

Command completion_command() {
  const auto run = [](const std::vector<std::string>& words, const CommonOptions&) {
    require(kCompletionScripts.contains(words[0]), "the shell is '{}'; it must be bash, zsh or fish", words[0]);
    fmt::print("{}", kCompletionScripts.at(words[0]));
  };
  return {"completion",
          "Files and devices",
          "Print the script with which a shell completes subcommands, options and their choices",
          {{"SHELL", "bash, zsh or fish"}},
          {},
          run,
          {"bash > ~/.local/share/bash-completion/completions/voxelmill"}};
}

}  // namespace voxelmill::cli
