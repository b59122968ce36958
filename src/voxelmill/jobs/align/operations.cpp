#include <algorithm>
#include <filesystem>

#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/file.hpp"
#include "voxelmill/jobs/align/alignment_report.hpp"
#include "voxelmill/jobs/align/transforms.hpp"

namespace voxelmill {
namespace {

void summarise(const Alignment& alignment, Context& context) {
  constexpr size_t kMostNamed = 20;
  std::vector<std::string> flagged;
  std::string first_reason;
  std::vector<double> uncertainties;
  for (size_t i = 0; i < alignment.frames.size(); ++i) {
    const Registration& frame = alignment.frames[i];
    if (frame.ok) uncertainties.push_back(frame.uncertainty_px);
    if (!frame.ok && flagged.size() <= kMostNamed)
      flagged.push_back(flagged.size() < kMostNamed ? std::to_string(i) : "...");
    if (!frame.ok && first_reason.empty()) first_reason = fmt::format("frame {}: {}", i, frame.reason);
  }
  const size_t good = uncertainties.size(), all = alignment.frames.size();
  if (!flagged.empty()) {
    warn(fmt::format("{} of {} frames could not be aligned and {}: {} ({})", all - good, all,
                     good > 0 ? "took their neighbours' transforms" : "were left as they are", join(flagged, ", "),
                     first_reason));
  }
  std::sort(uncertainties.begin(), uncertainties.end());
  if (good == 0) return;
  context.notes.push_back(fmt::format("aligned {} of {} frames; uncertainty {:.2g} px typically, {:.2g} px at worst",
                                      good, all, uncertainties[good / 2], uncertainties.back()));
}

class AlignOperation : public Operation {
 public:
  AlignOperation() {
    options_.describe(list_);
    list_.add("reference_frame", options_.reference_frame, "Align to this image, whatever its name");
    list_.add("transforms", transforms_path_, "Write the transforms and verdicts to this .json or .csv file");
    list_.add("report", report_path_, "Write a report to this .html file");
  }

  StagePtr build(StagePtr input, Context& context) override {
    AlignOptions options = options_;
    const std::string& name = options_.reference;
    if (name != "first" && name != "previous" && name != "mean" && !parse_number(name) &&
        std::filesystem::exists(name)) {
      options.reference_frame = read(name, {}, {.device = "cpu"});
      options.reference = "first";
    }
    // Opened now, so that a name that cannot be written is refused before the work.
    if (!transforms_path_.empty()) transforms_text(transforms_path_, {});
    require(report_path_.empty() || report_path_.ends_with(".html") || report_path_.ends_with(".htm"),
            "report is {}; its name must end in .html", report_path_);
    const auto open_side = [&](const std::string& path) {
      return path.empty() ? nullptr : std::make_shared<PendingFile>(path, context.overwrite);
    };
    const auto transforms = open_side(transforms_path_), report = open_side(report_path_);

    const AlignedStack aligned = align(input, options, context.execution);
    context.afterwards.emplace_back([=, &context] {
      const Alignment alignment = aligned.alignment();
      context.reports["alignment"] = to_json(alignment);
      summarise(alignment, context);
      if (transforms) {
        transforms->write(0, transforms_text(transforms->path(), alignment));
        transforms->commit();
      }
      if (report) {
        const std::string title = context.input_path.empty() ? "an array" : context.input_path;
        report->write(0, alignment_report(title, alignment,
                                          preview_alignment(Series(input, options), alignment, context.execution)));
        report->commit();
      }
    });
    return aligned.stage;
  }

 private:
  AlignOptions options_;
  std::string transforms_path_;
  std::string report_path_;
};

class WarpOperation : public Operation {
 public:
  WarpOperation() {
    options_.describe(list_);
    list_.add("transforms", transforms_path_, "A file that align wrote, to apply in place of a matrix");
  }

  StagePtr build(StagePtr input, Context&) override {
    if (transforms_path_.empty()) return warp(std::move(input), options_);
    require(options_.matrix.empty() && options_.shape.empty(),
            "transforms holds the matrices and the shape; give neither with it");
    return apply_alignment(std::move(input), read_transforms(transforms_path_), options_.sampling);
  }

 private:
  WarpOptions options_;
  std::string transforms_path_;
};

}  // namespace

std::vector<CatalogEntry> align_entries() {
  return {
      {"align", "Aligning", "Remove drift, rotation and stretch from a stack",
       [] { return std::make_unique<AlignOperation>(); }, false},
      {"warp", "Aligning", "Resample frames through a matrix, or through saved transforms",
       [] { return std::make_unique<WarpOperation>(); }},
  };
}

}  // namespace voxelmill
