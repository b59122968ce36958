// Parses the command line and turns errors into messages and exit statuses.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "voxelmill/cli/command.hpp"
#include "voxelmill/cli/shell.hpp"
#include "voxelmill/cli/signals.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/core/version.hpp"

namespace voxelmill::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

std::vector<Command> all_commands() {
  std::vector<Command> commands = operation_commands();
  commands.push_back(run_command());
  commands.push_back(info_command());
  commands.push_back(devices_command());
  commands.push_back(completion_command());
  return commands;
}

std::string help_of(const Option& option) {
  std::vector<std::string> remarks;
  if (!option.allowed().empty()) remarks.push_back(option.allowed());
  const std::string initial = to_text(option.get());
  if (option.is_required) {
    remarks.emplace_back("required");
  } else if (!initial.empty() && initial != "none" && initial != "false") {
    remarks.push_back("default " + initial);
  }
  return remarks.empty() ? option.help : fmt::format("{} ({})", option.help, join(remarks, "; "));
}

const char* placeholder_of(const Option& option) {
  switch (option.kind) {
    case OptionKind::kInteger:
      return "N";
    case OptionKind::kNumber:
      return "X";
    case OptionKind::kNumbers:
      return "X[,X...]";
    case OptionKind::kImage:
    case OptionKind::kLazyImage:
    case OptionKind::kInputPath:
    case OptionKind::kOutputPath:
    case OptionKind::kGeometry:
      return option.words.empty() ? "FILE" : "TEXT";
    default:
      return "TEXT";
  }
}

void add_flag(CLI::App& app, const FlagGroup& group, const Option& option, const std::string& heading) {
  const std::string flag = hyphenated(option.name);
  const auto set = [&option, custom = group.set](const std::string& text) {
    custom ? custom(option.name, text) : option.set(text);
  };
  if (option.kind == OptionKind::kFlag) {
    app.add_flag_function(
           has_negation(option) ? fmt::format("--{0},--no-{0}{{false}}", flag) : "--" + flag,
           [set](int64_t count) { set(count > 0 ? "true" : "false"); }, help_of(option))
        ->group(heading);
  } else {
    app.add_option_function<std::string>("--" + flag, set, help_of(option))
        ->type_name(placeholder_of(option))
        ->group(heading);
  }
}

/// The help lists them in the order in which they are added: the main ones first.
void add_flags(CLI::App& app, const Command& command, Described<CommonOptions>& common) {
  const std::vector<std::string>& main = command.guide.main_options;
  const auto add_group = [&](const FlagGroup& group) {
    const bool is_rest = group.heading == "Options" && !main.empty();
    for (const Option& option : group.options->all()) {
      if (group.shows(option) && !(is_rest && std::ranges::count(main, option.name) > 0))
        add_flag(app, group, option, is_rest ? "More options" : group.heading);
    }
  };
  for (const std::string& name : main) add_flag(app, command.flags[0], command.flags[0].options->find(name), "Options");
  if (main.empty() && !command.flags.empty()) add_group(command.flags[0]);
  if (command.takes_report) {
    app.add_option("--report", common.values.report,
                   "Write a page with pictures and every choice that was made, to this .html file")
        ->type_name("FILE");
  }
  for (size_t i = main.empty() ? 1 : 0; i < command.flags.size(); ++i) add_group(command.flags[i]);
  add_group({"Running", &common.list, nullptr});
  app.set_help_flag("-h,--help", "Print this help")->group("Running");
}

/// Lays help out to a fixed width, with long descriptions wrapped.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option(const CLI::Option* option, bool is_positional) const override {
    std::string name = is_positional ? option->get_name(true, false) : "";
    for (const std::string& flag : option->get_lnames()) name += (name.empty() ? "--" : ", --") + flag;
    if (!is_positional && option->get_expected_min() > 0) name += " " + option->get_type_name();
    return row(name, option->get_description());
  }
  std::string make_subcommand(const CLI::App* app) const override {
    return row(app->get_name(), app->get_description());
  }

 private:
  static std::string row(const std::string& name, const std::string& description) {
    constexpr size_t kIndent = 28, kWidth = 100;
    std::string text, line = "  " + name;
    for (const std::string& word : split(description, " ")) {
      const bool crowded = text.empty() && line.size() == name.size() + 2 && line.size() >= kIndent;
      if (crowded || line.size() + word.size() >= kWidth) text += std::exchange(line, "") + "\n";
      line.resize(std::max(line.size(), kIndent), ' ');
      line += " " + word;
    }
    return text + line + "\n";
  }
};

int run(int argc, char** argv) {
  CLI::App app("Voxelmill turns raw image stacks into denoised, aligned, deskewed and reconstructed volumes.",
               "voxelmill");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_version_flag("--version", std::string("voxelmill ") + version(), "Print the version");
  app.require_subcommand(0, 1);

  Described<CommonOptions> common;
  const std::vector<Command> commands = all_commands();
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (!words.empty() && words[0] == "--complete") {
    for (const std::string& word : completions(std::span(words).subspan(1), commands, common.list))
      fmt::print("{}\n", word);
    return 0;
  }
  std::vector<std::string> names, repeated;
  std::deque<std::string> single;
  const Command* chosen = nullptr;
  const std::string asked = argc > 1 ? hyphenated(argv[1]) : "";
  for (const Command& command : commands) {
    names.push_back(hyphenated(command.name));
    CLI::App* sub = app.add_subcommand(names.back(), command.summary)->group(command.group);
    if (names.back() != asked) continue;
    if (names.back() != command.name) sub->alias(command.name);
    chosen = &command;
    for (const Positional& positional : command.positionals) {
      (positional.repeats ? sub->add_option(positional.name, repeated, positional.help)
                          : sub->add_option(positional.name, single.emplace_back(), positional.help))
          ->required();
    }
    add_flags(*sub, command, common);
    if (!command.guide.example.empty())
      sub->description(fmt::format("{}\n\nExample: voxelmill {} {}", command.summary, asked, command.guide.example));
  }
  if (chosen == nullptr) {
    app.footer("Run 'voxelmill SUBCOMMAND --help' for its options. Exit status: 0 success, 1 failure, 2 wrong usage.");
    require(asked.empty() || asked[0] == '-', "there is no subcommand '{}'; the nearest is '{}' (see voxelmill --help)",
            asked, nearest_name(asked, names));
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    if (chosen == nullptr) fail(ErrorCode::kArgument, "the first word must be a subcommand (see voxelmill --help)");
    fail(ErrorCode::kArgument, "{} (see voxelmill {} --help)", error.what(), asked);
  }
  if (chosen == nullptr) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  repeated.insert(repeated.begin(), single.begin(), single.end());
  common.values.subcommand = asked;
  common.values.command_line = "voxelmill";
  for (const std::string& word : words) common.values.command_line += " " + shell_word(word);
  catch_signals();
  chosen->run(repeated, common.values);
  return 0;
}

int report(const std::string& message, int status) {
  std::fprintf(stderr, "voxelmill: %s\n", message.c_str());
  return status;
}

}  // namespace
}  // namespace voxelmill::cli

int main(int argc, char** argv) {
  using namespace voxelmill;
  try {
    const int status = cli::run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    return cli::report("cannot write to standard output: " + std::generic_category().message(errno), cli::kFailure);
  } catch (const Error& error) {
    // Only a compiler's log needs more than one line.
    const int status = cli::report(error.code() == ErrorCode::kCompile ? error.what() : printable(error.what()),
                                   error.code() == ErrorCode::kArgument ? cli::kWrongUsage : cli::kFailure);
    cli::pass_on_signal();
    return status;
  } catch (const std::bad_alloc&) {
    return cli::report("out of memory; set a lower --memory", cli::kFailure);
  } catch (const std::exception& error) {
    return cli::report(printable(error.what()), cli::kFailure);
  }
}
