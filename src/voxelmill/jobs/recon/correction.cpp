#include "voxelmill/jobs/recon/correction.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/tomo/correct/attenuation.hpp"
#include "voxelmill/tomo/correct/paganin.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill {
namespace {

/// How many frames phase retrieval takes at once. It needs several times their size.
int64_t phase_batch(const Shape& scan, const Execution& execution) {
  constexpr int64_t kMostBytes = 16 << 20;
  const int64_t bytes = execution.memory_bytes > 0 ? std::min(execution.memory_bytes / 64, kMostBytes) : kMostBytes;
  return std::max<int64_t>(bytes / (4 * scan[1] * scan[2]), 1);
}

/// The mean of up to 16 views from all over the scan, as (rows, bins).
Array typical_view(const StagePtr& projections, const Execution& execution) {
  const Shape& shape = projections->layout().shape;
  Queue& queue = prepared_queue(*projections, execution);
  const int64_t count = std::min<int64_t>(shape[0], 16), rows = tomo::rows_of(shape);
  Array mean = Array::zeros(DType::kF32, {rows, shape.back()});
  for (int64_t i = 0; i < count; ++i) {
    const Array view = tomo::scan_part(queue, *projections, i * shape[0] / count, 1, 0, rows);
    std::transform(mean.data<float>(), mean.data<float>() + mean.count(), view.data<float>(), mean.data<float>(),
                   [&](float sum, float value) { return sum + value / static_cast<float>(count); });
  }
  return mean;
}

double mean_of_columns(const Array& view, int64_t first, int64_t end) {
  double sum = 0;
  for (int64_t row = 0; row < view.shape(0); ++row)
    sum = std::accumulate(view[row].data<float>() + first, view[row].data<float>() + end, sum);
  return sum / static_cast<double>(view.shape(0) * (end - first));
}

/// Line integrals are small floats that fall to nothing beside the sample, where counts are at their brightest.
bool looks_like_attenuation(const StagePtr& projections, const Execution& execution) {
  if (is_integer(projections->layout().dtype)) return false;
  const Array view = typical_view(projections, execution);
  const int64_t bins = view.shape(1), edge = std::max<int64_t>(bins / 100, 1);
  const double mean = mean_of_columns(view, 0, bins);
  return mean < 2.0 * static_cast<double>(bins) &&
         std::max(std::abs(mean_of_columns(view, 0, edge)), std::abs(mean_of_columns(view, bins - edge, bins))) <
             0.1 * mean;
}

/// A frame of one value for each row.
Image level_frame(const Shape& scan, const std::function<double(int64_t row)>& level) {
  const Array frame = Array::empty(DType::kF32, {tomo::rows_of(scan), scan.back()});
  for (int64_t row = 0; row < frame.shape(0); ++row)
    std::fill_n(frame[row].data<float>(), scan.back(), static_cast<float>(level(row)));
  return frame.reshape(Shape(scan.begin() + 1, scan.end()));
}

/// The flats and darks to use; no flat if the scan is attenuation already.
AttenuationOptions references_of(const ScanCorrection& options, const StagePtr& views, const Execution& execution) {
  const Layout& layout = views->layout();
  const Shape& shape = layout.shape;
  const bool given = options.flat || !options.open_beam.empty();
  require(!options.flat || options.open_beam.empty(), "give only one of flat and open_beam");
  const std::string data = options.data == "auto" && !given && layout.scan ? layout.scan->holds : options.data;
  if (data == "attenuation" || data == "transmission") {
    require(!given && !options.dark, "data is {}, so it takes no flat, dark or open_beam", data);
    if (data == "attenuation") return {};
    return {.flat = level_frame(shape, [](int64_t) { return 1.0; }),
            .dark = level_frame(shape, [](int64_t) { return 0.0; })};
  }
  AttenuationOptions references{.flat = options.flat, .dark = options.dark};
  if (!options.open_beam.empty()) {
    const int64_t first = options.open_beam[0], end = options.open_beam[1];
    require(first < end && end <= shape.back(), "open_beam is {},{}; it must be a range within the {} bins", first, end,
            shape.back());
    const Array view = typical_view(views, execution);
    references.flat =
        level_frame(shape, [&](int64_t row) { return mean_of_columns(view.slice(0, row, row + 1), first, end); });
  }
  references = with_references_of(layout, std::move(references));
  if (references.flat) return references;
  require(options.data == "auto" && !references.dark && looks_like_attenuation(views, execution),
          "the scan has no flats; give them with --flat, or bins of open beam with --open-beam, or say what it holds "
          "with --data transmission or --data attenuation");
  warn("the scan has no flats, and is near zero at its edges, so it is taken as attenuation; say so with --data");
  return references;
}

StagePtr without_references(const StagePtr& views) {
  return with_scan(views, [](Scan& scan) { scan.lose_references("the views are taken as attenuation"); });
}

}  // namespace

void ScanCorrection::describe(OptionList& list) {
  list.add("data", data, "What the scan holds").one_of({"auto", "counts", "transmission", "attenuation"});
  list.add("flat", flat, "Frames of the beam without the sample, in place of the scan's own");
  list.add("dark", dark, "Frames without the beam, in place of the scan's own");
  list.add("open_beam", open_beam,
           "In place of flats: the first bin that the sample never covers, and the one after the last")
      .length({2})
      .at_least(0);
  list.add("outliers", outliers, "Replace lone pixels that are too bright by this share of the beam; 0 for none")
      .at_least(0);
  list.add("stripes", stripes, "The widest stripe to remove, in bins; 0 for none. 5 unless the data is attenuation")
      .at_least(0)
      .at_most(32);
  list.add("delta_beta", delta_beta, "Retrieve the phase, for a material with this ratio of refraction to absorption")
      .above(0);
  list.add("energy_kev", energy_kev, "For phase retrieval; the file's if not given").above(0);
  list.add("distance_mm", distance_mm, "For phase retrieval, from sample to detector; the file's if not given")
      .above(0);
}

ScanCorrection::Sinograms ScanCorrection::apply(const StagePtr& views, const Geometry& geometry,
                                                const Execution& execution) const {
  AttenuationOptions references = references_of(*this, views, execution);
  references.outliers = outliers;
  const bool is_raw = static_cast<bool>(references.flat);
  Sinograms result{is_raw ? attenuation(views, references) : without_references(views)};
  result.cleaned = result.plain;
  require(delta_beta || !(energy_kev || distance_mm),
          "energy_kev and distance_mm are for phase retrieval, which needs delta_beta");
  if (delta_beta) {
    const Layout& layout = views->layout();
    require(is_raw && layout.ndim() == 3, "phase retrieval needs whole projections, as counts or transmission");
    require(layout.voxel_size_um.contains(layout.axes.back()),
            "phase retrieval needs the detector's pixel size; give bin_size and unit");
    const Scan scan = layout.scan.value_or(Scan());
    PaganinOptions phase{delta_beta, energy_kev ? energy_kev : scan.energy_kev,
                         distance_mm ? distance_mm : scan.distance_mm};
    // Seen from the detector, a magnified sample propagates that many times as far.
    if (phase.distance_mm) *phase.distance_mm *= geometry.bins_per_length() * geometry.bin_size;
    references.log = false;
    result.cleaned =
        select_along(paganin(attenuation(views, references), phase), 0,
                     {.indices = index_range(0, layout.shape[0]), .batch = phase_batch(layout.shape, execution)});
  }
  const int radius = stripes.value_or(is_raw ? StripeOptions().radius : 0);
  if (radius > 0) result.cleaned = remove_stripes(result.cleaned, {.radius = radius});
  return result;
}

}  // namespace voxelmill
