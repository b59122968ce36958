#include "voxelmill/cli/file_job.hpp"

namespace voxelmill::cli {
namespace {

Command command_of(const CatalogEntry& entry) {
  const std::shared_ptr<Operation> operation = entry.make();
  const auto reading = std::make_shared<Described<ReadOptions>>();
  const auto writing = std::make_shared<Described<WriteOptions>>();
  const auto set = [operation](const std::string& name, const std::string& text) { operation->set(name, text); };
  const auto run = [=, name = entry.name](const std::vector<std::string>& words, const CommonOptions& common) {
    operation->options().check();
    writing->values.history = name + " " + operation->settings();
    run_file_job(words[0], words[1], writing->values, common,
                 [&](Context& context) { return operation->build_from_file(reading->values, context); });
  };
  return {
      entry.name,
      entry.group,
      entry.summary,
      {{"IN", "The image or stack to read"}, {"OUT", "The file to write; its ending sets the format"}},
      {{"Options", &operation->options(), set}, {"Files", &reading->list, nullptr}, {"Files", &writing->list, nullptr}},
      run};
}

}  // namespace

std::vector<Command> operation_commands() {
  std::vector<Command> commands;
  for (const CatalogEntry& entry : catalog()) commands.push_back(command_of(entry));
  return commands;
}

}  // namespace voxelmill::cli
