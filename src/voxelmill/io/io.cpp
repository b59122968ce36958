#include "voxelmill/io/io.hpp"

#include <algorithm>
#include <cctype>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

std::vector<Format> formats() { return {npy_format()}; }

StagePtr open_as_stored(const std::string& path, const ReadOptions& options) {
  const auto file = std::make_shared<InputFile>(path);
  const std::string head = file->text(0, std::min<int64_t>(file->size(), 1024));
  std::vector<std::string> names;
  for (const Format& format : formats()) {
    if (format.recognises(head)) return format.open(file, options);
    names.emplace_back(format.name);
  }
  fail(ErrorCode::kFormat, "{} is {}; the formats that can be read are {}", path,
       head.empty() ? "empty" : "in no known format", join(names, ", "));
}

}  // namespace

void ReadOptions::describe(OptionList& list) {
  list.add("dataset", dataset, "Which array to read from a file that holds several");
  list.add("axes", axes, "What the axes mean, such as ZYX or YXS, where the file does not say or is wrong");
}

void WriteOptions::describe(OptionList& list) { list.add("overwrite", overwrite, "Replace an existing output"); }

StagePtr open(const std::string& path, const ReadOptions& options) {
  StagePtr stage = open_as_stored(path, options);
  return options.axes.empty() ? stage : relabel(stage, options.axes, stage->layout().voxel_size_um);
}

Image read(const std::string& path, const ReadOptions& options, const Execution& execution) {
  return evaluate(open(path, options), execution);
}

std::unique_ptr<Sink> create(const std::string& path, const Layout& layout, const WriteOptions& options) {
  std::string lowered = path;
  for (char& letter : lowered) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::vector<std::string> endings;
  for (const Format& format : formats()) {
    for (const std::string_view ending : format.endings) {
      if (lowered.ends_with(ending)) return format.create(path, layout, options);
      endings.emplace_back(ending);
    }
  }
  fail(ErrorCode::kArgument, "cannot tell which format to write {} in; end its name with one of {}", path,
       join(endings, " "));
}

void write(const std::string& path, const StagePtr& stage, const WriteOptions& options, const Execution& execution) {
  pump(stage, *create(path, stage->layout(), options), execution);
}

void write(const std::string& path, const Image& image, const WriteOptions& options, const Execution& execution) {
  write(path, stage_of(image), options, execution);
}

}  // namespace voxelmill
