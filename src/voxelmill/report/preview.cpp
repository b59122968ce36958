#include "voxelmill/report/preview.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/report/view.hpp"

namespace voxelmill {

void PreviewOptions::describe(OptionList& list) {
  list.add("size", size, "The picture's longer side, at most").at_least(1).at_most(16384);
  list.add("sections", sections, "Add the two middle sections through the depth, for which the whole volume is read");
}

Outcome preview(StagePtr input, const PreviewOptions& options, const Execution& execution) {
  const Job job(execution);
  check_options(options);
  const Layout& layout = input->layout();
  require(layout.bytes() > 0, "an image of {} has nothing to show", to_text(layout.shape));
  const ViewAxes axes(layout);
  require(!options.sections || axes.depth >= 0, "sections needs a stack, but the image is {} with axes '{}'",
          to_text(layout.shape), layout.axes);
  std::vector<std::pair<int, int>> planes{{axes.rows, axes.columns}};
  if (options.sections) planes.insert(planes.end(), {{axes.depth, axes.columns}, {axes.rows, axes.depth}});

  Execution reading = execution;
  reading.out = {};
  Report report;
  Levels levels;
  std::vector<Array> pictures;
  for (const auto& [down, across] : planes) {
    const View view(
        layout,
        {.down = down, .across = across, .longest_side = options.size, .samples_a_side = options.size > 2048 ? 1 : 3});
    view.sampler().read(input, reading);
    const Plane plane = view.plane();
    if (levels.empty()) levels = plane.levels();
    pictures.push_back(plane.picture(levels));
    if (!view.place().empty()) report.notes.push_back("Shows " + view.place());
  }
  std::vector<std::vector<double>> listed;
  for (const auto& [low, high] : levels) listed.push_back({low, high});
  report.set("levels", listed);

  Array sheet = side_by_side(pictures);
  if (Device* holder = input->origin().holder()) sheet = holder->queue(execution.stream).resident(sheet);
  return {stage_of(Image(sheet, sheet.ndim() == 3 ? "YXS" : "YX")), [report] { return report; }};
}

}  // namespace voxelmill
