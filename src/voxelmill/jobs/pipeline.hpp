#pragma once

#include "voxelmill/io/io.hpp"
#include "voxelmill/jobs/operation.hpp"
#include "voxelmill/stream/axes.hpp"

namespace voxelmill {

/// Operations that run one after the other in a single pass, tile by tile, with intermediates staying on the device.
/// It holds only names and options, so it can be copied and run any number of times.
class Pipeline {
 public:
  using Settings = std::vector<std::pair<std::string, Value>>;
  /// Hears the name and the result of each step as it is built.
  using Observer = std::function<void(const std::string& step, const Layout& result)>;

  /// Reads a recipe and checks it whole. The error lists each mistake with its line.
  static Pipeline load(const std::string& path);
  /// The same for a recipe's text. Files that it reads are looked for beside `path` first.
  static Pipeline parse(std::string_view text, const std::string& path);

  /// Adds an operation of the catalog, and checks its options at once. An image option may be a path. In any text,
  /// {name} stands for the name of the input file without its ending.
  Pipeline& then(std::string_view operation, Settings settings = {});
  /// Adds a function from a stage to a stage. `name` appears in errors and in the output's record.
  Pipeline& then(std::string name, Build function);

  /// `context` keeps the operations, so it must outlive the outcome. A null `input` stands for the file
  /// context.input_path.
  Outcome build(StagePtr input, Context& context, const Observer& observer = {}) const;

  Image apply(const Image& image, const Execution& execution = {}) const;
  Report run(const std::string& input, const std::string& output, const Execution& execution = {}) const;
  /// The page at `report`, with the record of the steps.
  PageRequest page_request() const;
  /// `writing`, with the record of the steps.
  WriteOptions write_options() const;
  /// Every file that the steps read for the input of this path, apart from that input.
  std::vector<std::string> files(const std::string& input) const;
  /// Every file that they write on the side.
  std::vector<std::string> side_files(const std::string& input) const;

  ReadOptions reading;
  WriteOptions writing;
  std::string report;  ///< If it is not empty, `run` also writes an HTML page of the job there.

 private:
  struct Link {
    std::string name;
    Settings settings;
    Build function;
    std::string place;   ///< Where a recipe has it, for errors.
    std::string recipe;  ///< The path of that recipe.
  };

  /// A setting as the operation gets it: with the input's name filled in, and its file looked up.
  static Value resolved(const Link& link, const Option& option, const Value& value, const std::string& input);

  /// Calls `visit` for each setting of each step, resolved for an input.
  void for_each_setting(const std::string& input, const std::function<void(const Option&, const Value&)>& visit) const;
  void append(Link link);

  std::vector<Link> links_;
};

/// A file's name without its folder and ending, such as "scan" for "raw/scan.ome.tif".
std::string bare_name(const std::string& path);
/// `text` with the bare name of `input` in place of each {name}.
std::string with_name_of(const std::string& input, std::string text);

}  // namespace voxelmill
