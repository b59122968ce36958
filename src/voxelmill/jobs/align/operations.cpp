#include "voxelmill/jobs/align/operations.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/jobs/align/alignment_report.hpp"
#include "voxelmill/jobs/align/transforms.hpp"
#include "voxelmill/report/html.hpp"

namespace voxelmill {
namespace {

void add_transforms(OptionList& list, std::string& path) {
  list.add("transforms", path, "Write the transforms and verdicts to this .json or .csv file").output_path();
}

void write_transforms_of(const Alignment& alignment, const std::string& path, const Context& context) {
  if (!path.empty()) context.write_side_file(path, transforms_text(path, alignment));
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
}

void RegisterJob::describe(OptionList& list) {
  list.add("moving", moving, "The frame that has moved; it may differ in size, type and brightness")
      .required()
      .like_input();
  options.describe(list);
  add_transforms(list, transforms);
}

void SiftJob::describe(OptionList& list) {
  options.describe(list);
  list.add("keypoints", keypoints, "Write the keypoints to this .csv file").output_path();
}

Outcome run_align(StagePtr stack, const AlignJob& job, Context& context) {
  if (!job.transforms.empty()) check_transforms_name(job.transforms);
  require(job.report.empty() || job.report.ends_with(".html") || job.report.ends_with(".htm"),
          "report is {}; its name must end in .html", job.report);
  const AlignedStack aligned = align(stack, job.options, context.execution);
  const auto conclude = [stack, aligned, &job, &context] {
    const Alignment alignment = aligned.alignment();
    warn_of_flagged_frames(alignment);
    warn_of_misfit(alignment, job.options.registration);
    Report report = alignment_report(alignment);
    write_transforms_of(alignment, job.transforms, context);
    if (job.report.empty()) return report;
    illustrate(alignment, preview_alignment(Series(stack, job.options), alignment, context.execution), report);
    if (Job* running = Job::current()) report.warnings = running->warnings();
    const std::string title = "Alignment of " + (context.input_path.empty() ? "an array" : context.input_path);
    context.write_side_file(job.report, to_html(title, report));
    return report;
  };
  return {aligned.stage, conclude};
}

StagePtr run_warp(StagePtr input, const WarpJob& job) {
  if (job.transforms.empty()) return warp(std::move(input), job.options);
  require(job.options.matrix.empty() && job.options.shape.empty(),
          "transforms holds the matrices and the shape; give neither with it");
  return apply_alignment(std::move(input), read_transforms(job.transforms), job.options.sampling);
}

Outcome run_register(StagePtr reference, const RegisterJob& job, Context& context) {
  if (!job.transforms.empty()) check_transforms_name(job.transforms);
  const auto measure = [reference, &job, &context] {
    const Alignment alignment{.frames = {register_frames(reference, job.moving, job.options, context.execution)},
                              .frame_shape = single_frame(job.moving, "moving")->layout().shape,
                              .canvas_shape = single_frame(reference, "reference")->layout().shape};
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
