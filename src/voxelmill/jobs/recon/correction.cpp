#include "voxelmill/jobs/recon/correction.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/correct/attenuation.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/geometry/frames.hpp"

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
AttenuationOptions references_of(const ScanCorrection& options, const RawScan& scan, const Execution& execution) {
  const Shape& shape = scan.projections->layout().shape;
  const bool given = options.flat.data || !options.open_beam.empty();
  require(!options.flat.data || options.open_beam.empty(), "give only one of flat and open_beam");
  if (options.data == "attenuation" || options.data == "transmission") {
    require(!given && !options.dark.data, "data is {}, so it takes no flat, dark or open_beam", options.data);
    return {.flat = options.data == "attenuation" ? Image() : level_frame(shape, [](int64_t) { return 1.0; })};
  }
  AttenuationOptions references{.flat = given ? options.flat : scan.flat,
                                .dark = options.dark.data ? options.dark : scan.dark};
  if (!given) references.flat_at = scan.flat_at;
  if (!options.open_beam.empty()) {
    const int64_t first = options.open_beam[0], end = options.open_beam[1];
    require(first < end && end <= shape.back(), "open_beam is {},{}; it must be a range within the {} bins", first, end,
            shape.back());
    const Array view = typical_view(scan.projections, execution);
    references.flat =
        level_frame(shape, [&](int64_t row) { return mean_of_columns(view.slice(0, row, row + 1), first, end); });
  }
  if (references.flat.data) return references;
  require(options.data == "auto" && !references.dark.data && looks_like_attenuation(scan.projections, execution),
          "the scan has no flats; give them with --flat, or bins of open beam with --open-beam, or say what it holds "
          "with --data transmission or --data attenuation");
  warn("the scan has no flats, and is near zero at its edges, so it is taken as attenuation; say so with --data");
  return references;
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

ScanCorrection::Sinograms ScanCorrection::apply(const RawScan& scan, const Geometry& geometry,
                                                const Execution& execution) const {
  AttenuationOptions references = references_of(*this, scan, execution);
  references.outliers = outliers;
  const bool is_raw = static_cast<bool>(references.flat.data);
  Sinograms result{is_raw ? attenuation(scan.projections, references) : scan.projections};
  result.cleaned = result.plain;
  require(delta_beta || !(energy_kev || distance_mm),
          "energy_kev and distance_mm are for phase retrieval, which needs delta_beta");
  if (delta_beta) {
    const Layout& layout = scan.projections->layout();
    require(is_raw && layout.ndim() == 3, "phase retrieval needs whole projections, as counts or transmission");
    require(layout.voxel_size_um.contains(layout.axes.back()),
            "phase retrieval needs the detector's pixel size; give bin_size and unit");
    PaganinOptions phase{delta_beta, energy_kev ? energy_kev : scan.energy_kev,
                         distance_mm ? distance_mm : scan.distance_mm};
    // Seen from the detector, a magnified sample propagates that many times as far.
    if (phase.distance_mm) *phase.distance_mm *= geometry.bins_per_length() * geometry.bin_size;
    references.log = false;
    result.cleaned = tomo::take_frames(paganin(attenuation(scan.projections, references), phase),
                                       tomo::index_range(0, layout.shape[0]), phase_batch(layout.shape, execution));
  }
  const int radius = stripes.value_or(is_raw ? StripeOptions().radius : 0);
  if (radius > 0) result.cleaned = remove_stripes(result.cleaned, {.radius = radius});
  return result;
}

}  // namespace voxelmill
