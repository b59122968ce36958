#include <algorithm>

#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/cli/file_job.hpp"

namespace voxelmill::cli {
namespace {

using Words = std::vector<std::string>;

std::string upper_case(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

FlagGroup flags_of(const std::shared_ptr<Operation>& operation) {
  const auto set = [operation](const std::string& name, const std::string& text) { operation->set(name, text); };
  // An operation's own page gives way to that of the whole job.
  return {"Options", &operation->options(), set, {"report"}};
}

Command image_command(const CatalogEntry& entry) {
  const std::shared_ptr<Operation> operation = entry.make();
  const auto reading = std::make_shared<Described<ReadOptions>>();
  const auto writing = std::make_shared<Described<WriteOptions>>();
  const auto run = [=, name = entry.name](const Words& words, const CommonOptions& common) {
    operation->options().check();
    writing->values.history = name + " " + operation->settings();
    StagePtr input;
    run_file_job(words[0], words[1], writing->values, common, [&](Context& context) {
      if (!input) input = open(words[0], reading->values);
      return operation->build(input, context);
    });
  };
  return {entry.name,
          entry.group,
          entry.summary,
          {{"IN", "The image or stack to read"}, {"OUT", "The file to write; its ending sets the format"}},
          {flags_of(operation), {"Files", &reading->list}, {"Files", &writing->list}},
          run,
          guide_of(entry.name),
          true};
}

struct SideFileOptions {
  bool overwrite = false;

  void describe(OptionList& list) { list.add("overwrite", overwrite, "Replace an existing output"); }
};

/// It has no output, so its required options follow the input.
Command measurement_command(const CatalogEntry& entry) {
  const std::shared_ptr<Operation> operation = entry.make();
  const auto reading = std::make_shared<Described<ReadOptions>>();
  const auto writing = std::make_shared<Described<SideFileOptions>>();
  Command command{entry.name,
                  entry.group,
                  entry.summary,
                  {{upper_case(entry.input), "The file to measure"}},
                  {flags_of(operation), {"Files", &reading->list}, {"Files", &writing->list}},
                  {},
                  guide_of(entry.name),
                  true};
  Words required;
  for (const Option& option : operation->options().all()) {
    if (!option.is_required) continue;
    command.positionals.push_back({upper_case(option.name), option.help});
    command.flags[0].hidden.push_back(option.name);
    required.push_back(option.name);
  }
  command.run = [=](const Words& words, const CommonOptions& common) {
    for (size_t i = 0; i < required.size(); ++i) operation->set(required[i], words[i + 1]);
    run_measurement(words[0], writing->values.overwrite, common,
                    [&](Context& context) { return operation->build(open(words[0], reading->values), context); });
  };
  return command;
}

}  // namespace

std::vector<Command> operation_commands() {
  std::vector<Command> commands;
  for (const CatalogEntry& entry : catalog())
    commands.push_back(entry.role == Role::kMeasurement ? measurement_command(entry) : image_command(entry));
  return commands;
}

}  // namespace voxelmill::cli
