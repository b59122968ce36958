#include "voxelmill/jobs/align/alignment_report.hpp"

#include <algorithm>
#include <numbers>
#include <span>

#include "voxelmill/core/copy.hpp"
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
  if (choices.wider_model == Model::kElastic)
    return fmt::format("frames stay bent by up to {:.2g} px, which the elastic model would remove",
                       choices.wider_model_px);
  return fmt::format("the {} model would fit clearly better, and move the corners by up to {:.2g} px",
                     name_of(choices.wider_model), choices.wider_model_px);
}

/// The nodes of all frames' fields as one array, which they may be already.
Array stacked_fields(const std::vector<Registration>& frames) {
  const Array& first = frames.front().field.nodes;
  Shape shape = first.shape();
  shape.insert(shape.begin(), std::ssize(frames));
  bool is_one_array = true;
  for (int64_t i = 0; i < shape[0]; ++i) {
    const Array& nodes = frames[i].field.nodes;
    is_one_array =
        is_one_array && nodes.memory().handle == first.memory().handle && nodes.offset() == i * first.bytes();
  }
  if (is_one_array) return {first.memory(), DType::kF32, shape};
  Array fields = Array::empty(DType::kF32, shape);
  for (int64_t i = 0; i < shape[0]; ++i) copy_on_host(frames[i].field.nodes, fields[i]);
  return fields;
}

Report report_of_transforms(const Alignment& alignment) {
  Report report{.sections = {{"alignment", transforms_document(alignment)}}};
  if (has_fields(alignment)) report.arrays["fields"] = stacked_fields(alignment.frames);
  return report;
}

/// The root mean square of a field about its mean.
double bend_px(const DisplacementField& field) {
  double variance = 0;
  for (int axis = 0; axis < field.dimensions(); ++axis) {
    const Array layer = field.nodes[axis];
    const auto count = static_cast<double>(layer.count());
    double mean = 0;
    for (const double value : std::span(layer.data<float>(), layer.count()))
      mean += value / count, variance += value * value / count;
    variance -= mean * mean;
  }
  return std::sqrt(std::max(variance, 0.0));
}

void add_choices(const AlignChoices& choices, Report& report) {
  const bool has_wider = choices.wider_model != Model::kAuto;
  report.set("model", std::string(name_of(choices.model)));
  report.set("reference", choices.reference);
  report.set("left_out", join(choices.left_out, "; "));
  report.set("wider_model", std::string(has_wider ? name_of(choices.wider_model) : ""));
  report.notes.push_back(fmt::format("model: {}; reference: {}", name_of(choices.model), choices.reference));
  if (!choices.left_out.empty()) report.notes.push_back("left out for estimating: " + join(choices.left_out, "; "));
  if (!choices.depth.empty()) {
    report.set("depth", choices.depth);
    report.notes.push_back("drift along Z: " + choices.depth);
  }
  if (has_wider) report.notes.push_back(advice_of(choices));
}

}  // namespace

void warn_of_misfit(const Alignment& alignment, const RegisterOptions& options) {
  if (options.model == Model::kAuto && alignment.choices.wider_model_px > options.max_uncertainty_px)
    warn(advice_of(alignment.choices) + "; sizes and shapes were kept, since the sample itself may have changed");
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
  Report report = report_of_transforms(alignment);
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
  Report report = report_of_transforms(alignment);
  report.notes.push_back(found.ok ? fmt::format("ok, by {}; uncertainty {:.2g} px", found.method, found.uncertainty_px)
                                  : "not ok: " + found.reason);
  const int side = found.volume_matrix ? 4 : 3;
  for (int i = 0; i < side * side; ++i) {
    if (i % side == 0) report.notes.emplace_back();
    report.notes.back() += fmt::format("{}{:14.8g}", i % side == 0 ? "" : " ",
                                       found.volume_matrix ? found.volume_matrix->values[i] : found.matrix[i]);
  }
  if (found.field)
    report.notes.push_back(fmt::format("and a field of {:.2g} px root mean square", bend_px(found.field)));
  return report;
}

void illustrate(const Alignment& alignment, const Preview& preview, Report& report) {
  report.figures.push_back(
      {fmt::format("Mean of {} frames", preview.frames), {{"Before", preview.before}, {"After", preview.after}}});
  const Point middle = Extent(alignment.frame_shape[0], alignment.frame_shape[1]).centre();
  const Point3 centre{middle.x, middle.y, static_cast<double>(alignment.planes - 1) / 2};
  std::vector<Chart::Line> drift{{"along x"}, {"along y"}};
  if (alignment.planes > 0) drift.push_back({"along z"});
  std::vector<double> rotation, bend, uncertainty;
  for (const Registration& frame : alignment.frames) {
    for (size_t axis = 0; axis < drift.size(); ++axis)
      drift[axis].values.push_back(frame.transform()(centre)[axis] - centre[axis]);
    if (frame.field) bend.push_back(bend_px(frame.field));
    rotation.push_back(rotation_deg(frame));
    uncertainty.push_back(frame.uncertainty_px);
  }
  const std::vector<int64_t> flagged = flagged_frames(alignment);
  report.charts.push_back({"Drift of the centre, in pixels", "frame", drift, flagged});
  if (!bend.empty())
    report.charts.push_back({"Deformation, in pixels", "frame", {{"root mean square", bend}}, flagged});
  if (std::ranges::any_of(rotation, [](double degrees) { return degrees != 0; }))
    report.charts.push_back({"Rotation, in degrees", "frame", {{"from x towards y", rotation}}, flagged});
  report.charts.push_back(
      {"Uncertainty, in pixels", "frame", {{bend.empty() ? "at the corners" : "of the field", uncertainty}}, flagged});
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
