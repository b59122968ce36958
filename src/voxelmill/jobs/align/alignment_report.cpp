#include "voxelmill/jobs/align/alignment_report.hpp"

#include <algorithm>
#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/jobs/align/transforms.hpp"

namespace voxelmill {
namespace {

std::vector<int64_t> flagged_frames(const Alignment& alignment) {
  std::vector<int64_t> flagged;
  for (int64_t i = 0; i < std::ssize(alignment.frames); ++i) {
    if (!alignment.frames[i].ok) flagged.push_back(i);
  }
  return flagged;
}

double rotation_deg(const Registration& frame) { return rotation_of(frame.matrix) * 180 / std::numbers::pi; }

std::string advice_of(const AlignChoices& choices) {
  return fmt::format("the {} model would fit clearly better, and move the corners by up to {:.2g} px",
                     name_of(choices.wider_model), choices.wider_model_px);
}

void add_choices(const AlignChoices& choices, Report& report) {
  const bool has_wider = choices.wider_model != Model::kAuto;
  report.set("model", std::string(name_of(choices.model)));
  report.set("reference", choices.reference);
  report.set("left_out", join(choices.left_out, "; "));
  report.set("wider_model", std::string(has_wider ? name_of(choices.wider_model) : ""));
  report.notes.push_back(fmt::format("model: {}; reference: {}", name_of(choices.model), choices.reference));
  if (!choices.left_out.empty()) report.notes.push_back("left out for estimating: " + join(choices.left_out, "; "));
  if (has_wider) report.notes.push_back(advice_of(choices));
}

}  // namespace

void warn_of_misfit(const Alignment& alignment, const RegisterOptions& options) {
  if (options.model == Model::kAuto && alignment.choices.wider_model_px > options.max_uncertainty_px)
    warn(advice_of(alignment.choices) + "; sizes were kept, since the sample itself may have changed");
}

void warn_of_flagged_frames(const Alignment& alignment) {
  constexpr size_t kMostNamed = 20;
  const std::vector<int64_t> flagged = flagged_frames(alignment);
  if (flagged.empty()) return;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(flagged.size(), kMostNamed); ++i) names.push_back(std::to_string(flagged[i]));
  if (flagged.size() > kMostNamed) names.emplace_back("...");
  const size_t all = alignment.frames.size();
  const std::string& method = alignment.frames[flagged[0]].method;
  warn(fmt::format("{} of {} frames could not be aligned and {}: {} (frame {}: {})", flagged.size(), all,
                   method == "neighbours" ? "took their neighbours' transforms"
                   : method == "none"     ? "were left as they are"
                                          : "kept a doubtful transform",
                   join(names, ", "), flagged[0], alignment.frames[flagged[0]].reason));
}

Report alignment_report(const Alignment& alignment) {
  Report report{.sections = {{"alignment", transforms_document(alignment)}}};
  add_choices(alignment.choices, report);
  std::vector<double> uncertainties;
  for (const Registration& frame : alignment.frames) {
    if (frame.ok) uncertainties.push_back(frame.uncertainty_px);
  }
  if (uncertainties.empty()) return report;
  std::sort(uncertainties.begin(), uncertainties.end());
  report.notes.push_back(fmt::format("aligned {} of {} frames; uncertainty {:.2g} px typically, {:.2g} px at worst",
                                     uncertainties.size(), alignment.frames.size(),
                                     uncertainties[uncertainties.size() / 2], uncertainties.back()));
  return report;
}

Report registration_report(const Alignment& alignment) {
  const Registration& found = alignment.frames.front();
  Report report{.sections = {{"alignment", transforms_document(alignment)}}};
  report.notes.push_back(found.ok ? fmt::format("ok, by {}; uncertainty {:.2g} px", found.method, found.uncertainty_px)
                                  : "not ok: " + found.reason);
  for (int row = 0; row < 3; ++row) {
    report.notes.push_back(fmt::format("{:14.8g} {:14.8g} {:14.8g}", found.matrix[3 * row], found.matrix[3 * row + 1],
                                       found.matrix[3 * row + 2]));
  }
  return report;
}

void illustrate(const Alignment& alignment, const Preview& preview, Report& report) {
  report.figures.push_back(
      {fmt::format("Mean of {} frames", preview.frames), {{"Before", preview.before}, {"After", preview.after}}});
  const Point centre = Extent(alignment.frame_shape[0], alignment.frame_shape[1]).from_unit({0, 0});
  std::vector<double> along_x, along_y, rotation, uncertainty;
  for (const Registration& frame : alignment.frames) {
    along_x.push_back(frame.matrix(centre).x - centre.x);
    along_y.push_back(frame.matrix(centre).y - centre.y);
    rotation.push_back(rotation_deg(frame));
    uncertainty.push_back(frame.uncertainty_px);
  }
  const std::vector<int64_t> flagged = flagged_frames(alignment);
  report.charts.push_back(
      {"Drift of the centre, in pixels", "frame", {{"along x", along_x}, {"along y", along_y}}, flagged});
  if (std::ranges::any_of(rotation, [](double degrees) { return degrees != 0; }))
    report.charts.push_back({"Rotation, in degrees", "frame", {{"from x towards y", rotation}}, flagged});
  report.charts.push_back({"Uncertainty, in pixels", "frame", {{"at the corners", uncertainty}}, flagged});
  if (flagged.empty()) return;
  Table listed{{"Frame", "Why", "Transform used"}};
  for (const int64_t index : flagged) {
    const Registration& frame = alignment.frames[index];
    listed.rows.push_back({index, frame.reason,
                           frame.method == "neighbours" ? "from its neighbours"
                           : frame.method == "none"     ? "none"
                                                        : "its own"});
  }
  report.listings.emplace_back("Flagged frames, marked in red above", std::move(listed));
}

}  // namespace voxelmill
