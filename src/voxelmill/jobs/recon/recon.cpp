#include <fmt/format.h>

#include <cmath>

#include "voxelmill/catalog/catalog.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/jobs/recon/correction.hpp"
#include "voxelmill/jobs/recon/method.hpp"
#include "voxelmill/jobs/recon/scan_geometry.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/correct/attenuation.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/center.hpp"
#include "voxelmill/tomo/geometry/frames.hpp"
#include "voxelmill/tomo/geometry/scan_grid.hpp"

namespace voxelmill {
namespace {

std::string json_list(const std::vector<double>& numbers) {
  std::vector<std::string> words;
  words.reserve(numbers.size());
  for (const double number : numbers) words.push_back(std::isfinite(number) ? fmt::format("{}", number) : "null");
  return "[" + join(words, ",") + "]";
}

/// Reads "12", "10:20", "10:", ":20" or "0:100:10".
std::vector<int64_t> slices_in(const std::string& text, int64_t count) {
  std::vector<std::optional<int64_t>> parts;
  bool readable = true;
  for (size_t at = 0; at <= text.size();) {
    const std::string word = text.substr(at, text.find(':', at) - at);
    parts.push_back(parse_count(word));
    readable = readable && (word.empty() || parts.back());
    at += word.size() + 1;
  }
  const int64_t first = parts[0].value_or(0), end = parts.size() > 1 ? parts[1].value_or(count) : first + 1;
  const int64_t step = parts.size() > 2 ? parts[2].value_or(1) : 1;
  require(readable && parts.size() <= 3 && first < end && end <= count && step > 0,
          "slices is '{}'; it must be a slice, first:end or first:end:step, within 0:{}", text, count);
  std::vector<int64_t> slices;
  for (int64_t slice = first; slice < end; slice += step) slices.push_back(slice);
  return slices;
}

/// Finds the centre if it is not given, and tells of it.
void settle_center(Geometry& geometry, const StagePtr& sinogram, Context& context) {
  if (!geometry.center && has_opposite_views(geometry)) {
    const Center found = find_center(sinogram, geometry, context.execution);
    geometry.center = found.center;
    context.reports["center_confidence"] = fmt::format("{}", found.confidence);
    context.notes.push_back(fmt::format("centre {:.2f}, with confidence {:.2f}", found.center, found.confidence));
  } else if (!geometry.center) {
    warn(fmt::format("without opposite views the centre cannot be found; it is taken as the middle, {}",
                     geometry.axis_bin()));
  }
  context.reports["center"] = fmt::format("{}", geometry.axis_bin());
}

void report_residuals(const ResidualLog& log, Context& context) {
  const std::vector<double> residuals = log.residuals();
  context.reports["residuals"] = json_list(residuals);
  if (residuals.empty()) return;
  context.notes.push_back(fmt::format("relative residual {:.3g} after the first iteration, {:.3g} after {}",
                                      residuals.front(), residuals.back(), residuals.size()));
}

class Recon : public Operation {
 public:
  Recon() {
    method_.describe(list_);
    list_.add("slices", slices_, "Only these slices: one, or first:end, or first:end:step");
    list_
        .add("sweep", sweep_,
             "Reconstruct one slice for each centre: the first, the last, and a step (0.5 if not given)")
        .length({2, 3});
    geometry_.describe(list_);
    correction_.describe(list_);
  }

  StagePtr build(StagePtr input, Context& context) override {
    return reconstruct({.projections = std::move(input)}, context);
  }
  StagePtr build_from_file(const ReadOptions& reading, Context& context) override {
    return reconstruct(open_scan(context.input_path, reading), context);
  }

 private:
  StagePtr reconstruct(RawScan scan, Context& context) const {
    list_.check();
    tomo::check_scan(scan.projections->layout(), "recon");
    const ScanGeometry given = geometry_.completed();
    scan.projections = given.scaled(scan.projections);
    Geometry geometry = given.geometry_of(scan);
    const auto [plain, cleaned] = correction_.apply(scan, geometry, context.execution);
    if (!method_.is_iterative() && !has_opposite_views(geometry)) {
      warn(fmt::format("the views cover {:.4g}°, too little for {}; try --method tv",
                       coverage_of(geometry.angles_deg, 360).arc, method_.method));
    }
    if (!sweep_.empty()) return sweep(cleaned, geometry, given.grid_of(geometry), context);

    settle_center(geometry, plain, context);
    const GridOptions grid = given.grid_of(geometry);
    context.reports["pixel_size"] = fmt::format("{}", grid.pixel_size);
    if (const double bins = grid.pixel_size * geometry.bins_per_length(); !given.pixel_size && bins > 1.01) {
      context.notes.push_back(fmt::format(
          "pixels are {:.3g} bins wide, to fit the field of view; for finer ones, give --pixel-size", bins));
    }
    const auto log = std::make_shared<ResidualLog>();
    const StagePtr volume = method_.build(cleaned, geometry, grid, log);
    if (method_.is_iterative()) context.afterwards.emplace_back([log, &context] { report_residuals(*log, context); });
    if (slices_.empty()) return volume;
    const bool is_stack = volume->layout().ndim() == 3;
    const std::vector<int64_t> slices = slices_in(slices_, is_stack ? volume->layout().shape[0] : 1);
    if (!is_stack) return volume;
    VoxelSize spacing = volume->layout().voxel_size_um;
    if (spacing.contains('Z') && slices.size() > 1) spacing['Z'] *= static_cast<double>(slices[1] - slices[0]);
    return relabel(tomo::take_frames(volume, slices), "ZYX", spacing);
  }

  /// The rows that the slice needs are corrected once, and kept.
  StagePtr sweep(const StagePtr& sinogram, Geometry geometry, GridOptions grid, Context& context) const {
    const double first = sweep_[0], step = sweep_.size() > 2 ? sweep_[2] : 0.5, steps = (sweep_[1] - first) / step;
    require(step > 0 && steps >= 0 && steps <= 2000, "sweep is {}; it must rise in at most 2000 steps",
            to_text(sweep_));
    const tomo::ScanGrid scan_grid = tomo::ScanGrid::of_sinogram(sinogram->layout(), geometry, grid);
    const std::vector<int64_t> slices =
        slices_.empty() ? Shape{scan_grid.slices / 2} : slices_in(slices_, scan_grid.slices);
    require(slices.size() == 1, "slices is '{}', but a sweep takes one slice", slices_);
    const tomo::Slab slab = scan_grid.slab_of_slices(slices[0], 1);
    require(slab.rows > 0, "the detector does not see slice {}", slices[0]);
    const Array rows = tomo::scan_part(prepared_queue(*sinogram, context.execution), *sinogram, 0, geometry.views(),
                                       slab.first_row, slab.rows);
    grid.size = {scan_grid.is_cone() ? scan_grid.slices : 1, scan_grid.height, scan_grid.width};
    if (scan_grid.is_cone()) {
      geometry.center_row = geometry.axis_row() - static_cast<double>(slab.first_row);
      geometry.rows = static_cast<int>(slab.rows);
    }
    std::vector<StagePtr> frames;
    std::vector<double> centers;
    for (int i = 0; i <= static_cast<int>(steps + 1e-6); ++i) {
      geometry.center = centers.emplace_back(first + i * step);
      frames.push_back(tomo::take_frames(method_.build(stage_of(Image(rows)), geometry, grid, nullptr),
                                         {scan_grid.is_cone() ? slices[0] : 0}));
    }
    context.reports["centers"] = json_list(centers);
    context.notes.push_back(
        fmt::format("frame i, from 0, is slice {} with the centre {} + {} i", slices[0], first, step));
    return relabel(tomo::join_frames(frames), "IYX", scan_grid.volume_layout(sinogram->layout()).voxel_size_um);
  }

  MethodChoice method_;
  std::string slices_;
  std::vector<double> sweep_;
  ScanGeometry geometry_;
  ScanCorrection correction_;
};

}  // namespace

std::vector<CatalogEntry> tomo_entries() {
  return {
      {"recon", "Tomography", "Reconstruct a volume from a raw scan", [] { return std::make_unique<Recon>(); }},
      {"attenuation", "Tomography", "Turn a scan's counts into line integrals, with flats and darks",
       operation_of<AttenuationOptions>(attenuation)},
      {"remove_stripes", "Tomography", "Remove from sinograms the stripes that become rings",
       operation_of<StripeOptions>(remove_stripes)},
      {"paganin", "Tomography", "Retrieve the phase of projections, giving attenuation",
       operation_of<PaganinOptions>(paganin)},
  };
}

}  // namespace voxelmill
