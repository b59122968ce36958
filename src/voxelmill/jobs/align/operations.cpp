#include "voxelmill/jobs/align/operations.hpp"

#include "voxelmill/align/volume/volumes.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/jobs/align/alignment_report.hpp"
#include "voxelmill/jobs/align/itk_field.hpp"
#include "voxelmill/jobs/align/transforms.hpp"
#include "voxelmill/jobs/report_page.hpp"
#include "voxelmill/report/html.hpp"

namespace voxelmill {
namespace {

void add_transforms(OptionList& list, std::string& path) {
  list.add("transforms", path, "Write the transforms and verdicts to this .json or .csv file").output_path();
}

void write_transforms_of(const Alignment& alignment, const std::string& path, const Context& context) {
  if (!path.empty()) context.write_side_file(path, transforms_text(path, alignment));
}

Layout layout_registered(const LazyImage& image, std::string_view argument, bool is_volume) {
  return (is_volume ? gray_volume(stage_of_lazy(image), argument) : single_frame(image, argument))->layout();
}

/// In micrometres along x, y and z, or 1 unless every axis has one.
Point3 spacing_for_itk(const Layout& layout) {
  Layout deep = layout;
  if (layout.ndim() == 2) deep.voxel_size_um['Z'] = 1;
  return voxel_lengths(deep).value_or(Point3{1, 1, 1});
}

std::string keypoints_csv(const Keypoints& found, const Execution& execution) {
  Device* holder = found.records.device();
  const Keypoints on_host{holder == nullptr ? found.records : holder->queue(execution.stream).to_host(found.records)};
  std::string text = "x,y,scale,angle";
  for (size_t i = 0; i < sizeof(Keypoint::desc); ++i) text += fmt::format(",desc{}", i);
  for (int64_t index = 0; index < on_host.size(); ++index) {
    const Keypoint& point = on_host[index];
    text += fmt::format("\n{},{},{},{}", point.x, point.y, point.scale, point.angle);
    for (const int value : point.desc) text += fmt::format(",{}", value);
  }
  return text + "\n";
}

}  // namespace

void AlignJob::describe(OptionList& list) {
  options.describe(list);
  list.add("reference_frame", options.reference_frame, "Align to this image, whatever its name").like_input();
  add_transforms(list, transforms);
  list.add("report", report, "Write a report to this .html file").output_path();
}

void WarpJob::describe(OptionList& list) {
  options.describe(list);
  list.add("transforms", transforms, "A file that align wrote, to apply in place of a matrix").input_path();
  list.add("inverse", inverse, "Apply the inverse of the transforms, which takes aligned frames back");
}

void RegisterJob::describe(OptionList& list) {
  list.add("moving", moving, "The frame that has moved; it may differ in size, type and brightness")
      .required()
      .like_input();
  options.describe(list);
  add_transforms(list, transforms);
  list.add("itk", itk, "Write the transform to this .mha file, as a displacement field for ITK").output_path();
}

void SiftJob::describe(OptionList& list) {
  options.describe(list);
  list.add("keypoints", keypoints, "Write the keypoints to this .csv file").output_path();
}

Outcome run_align(StagePtr stack, const AlignJob& job, Context& context) {
  if (!job.transforms.empty()) check_transforms_name(job.transforms, job.options.registration.model);
  if (!job.report.empty()) check_page_name(job.report);
  const AlignedStack aligned = align(stack, job.options, context.execution);
  const auto conclude = [stack, aligned, &job, &context] {
    const Alignment alignment = aligned.alignment();
    warn_of_flagged_frames(alignment);
    warn_of_misfit(alignment, job.options.registration);
    Report report = alignment_report(alignment);
    write_transforms_of(alignment, job.transforms, context);
    if (job.report.empty() && context.page.path.empty()) return report;
    AlignOptions along_axis = job.options;
    if (job.options.registration.volume) along_axis.axis = alignment.axis;
    illustrate(alignment, preview_alignment(Series(stack, along_axis), alignment, context.execution), report);
    if (job.report.empty()) return report;
    if (Job* running = Job::current()) report.warnings = running->warnings();
    const std::string title = "Alignment of " + (context.input_path.empty() ? "an array" : context.input_path);
    context.write_side_file(job.report, to_html(title, report));
    return report;
  };
  return {aligned.stage, conclude};
}

StagePtr run_warp(StagePtr input, const WarpJob& job) {
  require(!job.inverse || !job.transforms.empty(), "inverse is for saved transforms; invert a matrix before giving it");
  if (job.transforms.empty()) return warp(std::move(input), job.options);
  require(job.options.matrix.empty() && job.options.shape.empty(),
          "transforms holds the matrices and the shape; give neither with it");
  const Alignment alignment = read_transforms(job.transforms);
  return apply_alignment(std::move(input), job.inverse ? inverted(alignment) : alignment, job.options.sampling);
}

Outcome run_register(StagePtr reference, const RegisterJob& job, Context& context) {
  if (!job.transforms.empty()) check_transforms_name(job.transforms, job.options.model);
  if (!job.itk.empty()) check_itk_name(job.itk);
  const auto measure = [reference, &job, &context] {
    Alignment alignment{{register_frames(reference, job.moving, job.options, context.execution)}};
    const Layout frame = layout_registered(job.moving, "moving", job.options.volume);
    const Layout canvas = layout_registered(reference, "reference", job.options.volume);
    alignment.frame_shape = {frame.shape.end() - 2, frame.shape.end()};
    alignment.canvas_shape = {canvas.shape.end() - 2, canvas.shape.end()};
    if (job.options.volume) alignment.planes = frame.shape[0], alignment.canvas_planes = canvas.shape[0];
    if (!job.itk.empty())
      context.write_side_file(job.itk, itk_field(alignment, 0, spacing_for_itk(canvas), spacing_for_itk(frame)));
    write_transforms_of(alignment, job.transforms, context);
    return registration_report(alignment);
  };
  return {reference, measure};
}

Outcome run_sift(StagePtr frame, const SiftJob& job, Context& context) {
  require(job.keypoints.empty() || job.keypoints.ends_with(".csv"), "keypoints is {}; its name must end in .csv",
          job.keypoints);
  const auto measure = [frame, &job, &context] {
    const Keypoints found = sift(frame, job.options, context.execution);
    if (!job.keypoints.empty()) context.write_side_file(job.keypoints, keypoints_csv(found, context.execution));
    Report report{.arrays = {{"keypoints", found.records}}, .notes = {fmt::format("{} keypoints", found.size())}};
    report.set("count", found.size());
    return report;
  };
  return {frame, measure};
}

}  // namespace voxelmill
