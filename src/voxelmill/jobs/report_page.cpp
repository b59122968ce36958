#include "voxelmill/jobs/report_page.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

std::vector<Fact> file_row(const std::string& role, const std::string& path, const Layout& layout) {
  std::vector<std::string> spacing;
  for (const char axis : layout.axes) {
    if (layout.voxel_size_um.contains(axis))
      spacing.push_back(fmt::format("{} {:.4g}", axis, layout.voxel_size_um.at(axis)));
  }
  return {role, path, to_text(layout.shape) + " " + layout.axes, std::string(name_of(layout.dtype)),
          spacing.empty() ? "unknown" : join(spacing, ", ")};
}

}  // namespace

void check_page_name(const std::string& path) {
  require(path.ends_with(".html") || path.ends_with(".htm"), "report is {}; its name must end in .html", path);
}

ReportPage::ReportPage(const Outcome& outcome, const std::string& output, const Context& context,
                       const Execution& execution)
    : context_(context), files_{{"Role", "File", "Shape", "Type", "Voxel size in µm"}} {
  const std::string name = context.input_path.empty() ? "an array" : context.input_path;
  const StagePtr input = context.inputs.empty() ? outcome.stage : context.inputs.front();
  title_ = context.page.job.empty() ? name : context.page.job + ": " + name;
  files_.rows.push_back(file_row("Input", name, input->layout()));
  const Execution reading{.device = "cpu", .memory_bytes = execution.memory_bytes, .stream = execution.stream};
  if (output.empty()) {
    of_input_ = Illustrator::of_input(input, reading);
  } else {
    files_.rows.push_back(file_row("Result", output, outcome.stage->layout()));
    illustrator_.emplace(input, outcome, reading);
  }
}

void ReportPage::add(const Box& box, const Array& tile) const {
  if (illustrator_) illustrator_->add(box, tile);
}

void ReportPage::write(Report& report) const {
  const Report pictures = illustrator_ ? illustrator_->report() : of_input_;
  report.figures.insert(report.figures.begin(), pictures.figures.begin(), pictures.figures.end());
  report.charts.insert(report.charts.end(), pictures.charts.begin(), pictures.charts.end());
  report.listings.emplace_back("Files", files_);
  context_.write_side_file(context_.page.path, to_html(title_, report, context_.page.appendix));
}

}  // namespace voxelmill
