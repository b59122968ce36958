#include "voxelmill/jobs/recon/content.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/correct/filling.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill {
namespace {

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

/// A frame that has, in each row, the level of that row's open beam.
Image open_beam_frame(const StagePtr& views, const Shape& open_beam, const Execution& execution) {
  const Shape& shape = views->layout().shape;
  const int64_t first = open_beam[0], end = open_beam[1];
  require(first < end && end <= shape.back(), "open_beam is {},{}; it must be a range within the {} bins", first, end,
          shape.back());
  const Array frame = typical_view(views, execution);
  for (int64_t row = 0; row < frame.shape(0); ++row) {
    float* line = frame[row].data<float>();
    std::fill_n(line, shape.back(), static_cast<float>(tomo::median_of({line + first, line + end})));
  }
  return frame.reshape(Shape(shape.begin() + 1, shape.end()));
}

}  // namespace

Array typical_view(const StagePtr& views, const Execution& execution) {
  const Shape& shape = views->layout().shape;
  const StagePtr finite = tomo::filled_in(views);
  Queue& queue = prepared_queue(*finite, execution);
  const int64_t count = std::min<int64_t>(shape[0], 16), rows = tomo::rows_of(shape);
  Array mean = Array::zeros(DType::kF32, {rows, shape.back()});
  for (int64_t i = 0; i < count; ++i) {
    const Array view = tomo::scan_part(queue, *finite, i * shape[0] / count, 1, 0, rows);
    std::transform(mean.data<float>(), mean.data<float>() + mean.count(), view.data<float>(), mean.data<float>(),
                   [&](float sum, float value) { return sum + value / static_cast<float>(count); });
  }
  return mean;
}

Image even_frame(const Shape& scan, double level) {
  const Array frame = Array::empty(DType::kF32, Shape(scan.begin() + 1, scan.end()));
  std::fill_n(frame.data<float>(), frame.count(), static_cast<float>(level));
  return frame;
}

ScanContent content_of(const ScanCorrection& options, const StagePtr& views, const Execution& execution) {
  const Layout& layout = views->layout();
  const bool given = options.flat || !options.open_beam.empty();
  require(!options.flat || options.open_beam.empty(), "give only one of flat and open_beam");
  const std::string data = options.data == "auto" && !given && layout.scan ? layout.scan->holds : options.data;
  if (data == "attenuation" || data == "transmission" || data == "tilt-series") {
    require(!given && !options.dark, "data is {}, so it takes no flat, dark or open_beam", data);
    if (data != "transmission") return {data};
    return {data, {.flat = even_frame(layout.shape, 1), .saturation = options.saturation}};
  }
  AttenuationOptions references{
      .flat = options.flat, .dark = options.dark, .saturation = options.saturation, .screen = options.screen};
  if (!options.open_beam.empty()) references.flat = open_beam_frame(views, options.open_beam, execution);
  references = with_references_of(layout, std::move(references));
  if (references.flat) return {"counts", references};
  require(options.data == "auto" && !references.dark && looks_like_attenuation(views, execution),
          "the scan has no flats; give them with --flat, or bins of open beam with --open-beam, or say what it holds "
          "with --data: transmission from 0 to 1, attenuation, or tilt-series for counts from an electron microscope");
  warn("the scan has no flats, and is near zero at its edges, so it is taken as attenuation; say so with --data");
  return {"attenuation"};
}

}  // namespace voxelmill
