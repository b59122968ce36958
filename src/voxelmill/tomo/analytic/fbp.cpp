#include "voxelmill/tomo/analytic/fbp.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/analytic/fbp_backprojector.hpp"
#include "voxelmill/tomo/analytic/vector_fbp.hpp"
#include "voxelmill/tomo/project/reconstruction.hpp"

namespace voxelmill {
namespace {

using tomo::RampFilter;
using tomo::ScanGrid;
using tomo::Slab;

class FilteredBackprojection : public tomo::Reconstruction {
 public:
  FilteredBackprojection(const StagePtr& sinogram, const ScanGrid& scan_grid, const FbpOptions& options)
      : Reconstruction("fbp", sinogram, scan_grid, options.grid.mask),
        options_(options),
        span_(backprojected_span(scan_grid)) {}

 private:
  void set_up(Queue& queue, const Execution&) override {
    filter_ = std::make_unique<RampFilter>(queue, scan_grid(), options_, span_);
    filter_->compile(early_, queue);
    compile_backprojector(early_, queue, scan_grid());
  }

  Cost slab_cost(const Slab& slab) const override {
    const int64_t values = slab.rows * scan_grid().geometry.views() * span_.count;
    // The CPU keeps a cone's filtered views in a second order too.
    return {(scan_grid().crosses_slices() ? 8 : 4) * values + RampFilter::scratch_bytes(scan_grid(), options_, slab),
            scan_grid().pass_seconds(scan_grid().crosses_slices() ? backprojected_slices(slab) : slab.slices) / 3 +
                5e-9 * static_cast<double>(values)};
  }

  void reconstruct(Queue& queue, const Slab& slab, const Array& sinogram, const Array& volume) const override {
    backproject_filtered(queue, scan_grid(), slab, span_, filter_->apply(queue, slab, sinogram), volume);
  }

  FbpOptions options_;
  tomo::Span span_;
  std::unique_ptr<RampFilter> filter_;
  EarlyCompile early_;
};

class FbpTranspose : public Step {
 public:
  FbpTranspose(const StagePtr& gradient, const ScanGrid& scan_grid, FbpOptions options)
      : Step("fbp_backward", cast(gradient, DType::kF32), scan_grid.sinogram_layout(gradient->layout())),
        scan_grid_(scan_grid),
        options_(std::move(options)),
        span_(scan_grid.is_vector() ? tomo::Span{0, 4 * scan_grid.geometry.bins} : backprojected_span(scan_grid)) {}

 private:
  Box widen(const Box&) const override { return Box::whole(layout().shape); }
  Box input_box(const Box&) const override { return Box::whole(input()->layout().shape); }
  Cost own_cost(const Box&) const override {
    const int64_t width = span_.count + static_cast<int64_t>((1 + 2 * options_.pad) * scan_grid_.geometry.bins) + 2;
    return {4 * scan_grid_.rows * scan_grid_.geometry.views() * width, 20 * scan_grid_.pass_seconds(scan_grid_.slices)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const int64_t views = scan_grid_.geometry.views();
    if (scan_grid_.is_vector())
      return vector_fbp_transposed(queue, scan_grid_, options_, in.data,
                                   out.data.reshape({views, scan_grid_.rows, -1}));
    const Array filtered = queue.empty(DType::kF32, {views, scan_grid_.rows, span_.count});
    backproject_filtered_transposed(queue, scan_grid_, span_, in.data, filtered);
    RampFilter(queue, scan_grid_, options_, span_, true)
        .apply_transposed(queue, filtered, out.data.reshape({views, scan_grid_.rows, scan_grid_.geometry.bins}));
  }

  ScanGrid scan_grid_;
  FbpOptions options_;
  tomo::Span span_;  ///< Of a vector beam, only a bound on what its steps take together.
};

}  // namespace

void FbpOptions::describe(OptionList& list) {
  grid.describe(list);
  list.add("filter", filter, {"ramp", "shepp-logan", "cosine", "hann"}, "From the sharpest to the smoothest");
  list.add("pad", pad, "Detector widths over which each edge fades out, for a sample wider than the detector")
      .at_least(0)
      .at_most(4);
}

StagePtr fbp(const StagePtr& sinogram, const Geometry& geometry, const FbpOptions& options) {
  check_options(options);
  const ScanGrid scan_grid = ScanGrid::of_sinogram(sinogram->layout(), geometry, options.grid);
  if (scan_grid.is_vector()) return vector_fbp(sinogram, scan_grid, options);
  return std::make_shared<FilteredBackprojection>(sinogram, scan_grid, options);
}

Image fbp(const Image& sinogram, const Geometry& geometry, const FbpOptions& options, const Execution& execution) {
  return evaluate(fbp(stage_of(sinogram), geometry, options), execution);
}

Image fbp_backward(const Image& gradient, const Geometry& geometry, const FbpOptions& options,
                   const Execution& execution) {
  check_options(options);
  require(!options.grid.mask, "mask is set, but fbp_backward is the transpose of fbp without it");
  const ScanGrid scan_grid = ScanGrid::of_volume(gradient.layout(), geometry, options.grid.pixel_size);
  return evaluate(std::make_shared<FbpTranspose>(stage_of(gradient), scan_grid, options), execution);
}

}  // namespace voxelmill
