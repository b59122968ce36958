#include "voxelmill/tomo/analytic/vector_fbp.hpp"

#include <algorithm>
#include <utility>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/stream/axes.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/analytic/orbit_backprojector.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"
#include "voxelmill/tomo/project/reconstruction.hpp"
#include "voxelmill/tomo/store.hpp"

namespace voxelmill::tomo {
namespace {

/// What is done to the views of a scan, up to the filter.
struct FilterPlan {
  explicit FilterPlan(const ScanGrid& scan_grid)
      : orbit(scan_grid.geometry), level(checked(scan_grid.geometry, orbit), orbit) {
    if (orbit.is_helix()) helix.emplace(orbit, level.circle);
    const Geometry& geometry = helix ? helix->parallel : level.circle;
    filtered = {.geometry = geometry,
                .pixel_size = scan_grid.pixel_size,
                .rows = geometry.rows,
                .bins_per_length = geometry.bins_per_length()};
    // As far as the grid's corners fall, up to where filtered views have died away.
    const Vector3 half = scan_grid.pixel_size * scan_grid.half_extent();
    Interval bins;
    for (const ViewVectors& view : level.views) {
      const ViewFrame frame(view, level.circle.rows, level.circle.bins);
      for (int corner = 0; corner < 8; ++corner)
        bins.include(frame.bin_of(
            {corner % 2 == 0 ? half.x : -half.x, corner % 4 < 2 ? half.y : -half.y, corner < 4 ? half.z : -half.z}));
    }
    const double widest = 2.0 * geometry.bins + 64;
    const double reach =
        std::min(std::max(bins.high - level.circle.axis_bin(), level.circle.axis_bin() - bins.low), widest);
    span.first = static_cast<int>(std::floor(geometry.axis_bin() - reach)) - 2;
    span.count = static_cast<int>(std::ceil(geometry.axis_bin() + reach)) + 2 - span.first;
  }

  static const Geometry& checked(const Geometry& geometry, const Orbit& orbit) {
    require(orbit.fits,
            "these views do not turn about one axis at one slant and distance, as fbp needs; use an iterative method");
    return geometry;
  }

  Redundancy weights() const {
    const Geometry& geometry = filtered.geometry;
    if (helix)
      return {std::vector(geometry.views(), static_cast<float>(radians(180) / helix->per_half_turn)), geometry.bins};
    if (!orbit.is_laminography()) return Redundancy(geometry);
    const Coverage coverage = coverage_of(geometry.angles_deg, 360);
    std::vector<float> views;
    for (const double share : coverage.shares) views.push_back(static_cast<float>(radians(180) * share / coverage.arc));
    return {views, geometry.bins};
  }

  /// Of the filtered views, as OrbitBackprojector takes them. The last half turn is filled up.
  Shape stored_shape() const {
    const int64_t views = filtered.geometry.views(), each = helix ? helix->per_half_turn : views;
    return {ceil_div(views, each), each, filtered.rows, span.count};
  }
  Array views_in(const Array& stored) const {
    return stored.reshape({-1, filtered.rows, span.count}).slice(0, 0, filtered.geometry.views());
  }

  Orbit orbit;
  LevelViews level;
  std::optional<Helix> helix;
  ScanGrid filtered;  ///< The scan that the filter sees. It has no grid.
  Span span;
};

class FilteredViews : public Step {
 public:
  FilteredViews(const StagePtr& views, std::shared_ptr<const FilterPlan> plan, FbpOptions options)
      : Step("filter", views, {DType::kF32, {views->layout().shape[0], plan->filtered.rows, plan->span.count}, "IYX"}),
        plan_(std::move(plan)),
        options_(std::move(options)) {}

 private:
  void set_up(Queue& queue, const Execution&) override {
    filter_ = std::make_unique<RampFilter>(queue, plan_->filtered, options_, plan_->span, plan_->weights(), false);
  }
  Box widen(const Box& box) const override { return with_whole_rows(box, layout()); }
  Box input_box(const Box& box) const override { return with_whole_rows(box, input()->layout()); }

  Cost own_cost(const Box& box) const override {
    const auto padded =
        static_cast<int64_t>((4 + 8 * options_.pad) * plan_->filtered.geometry.bins + 8) * box.size[0] * box.size[1];
    return {
        4 * box.count() + std::min(padded, RampFilter::scratch_bytes(plan_->filtered, options_, {.rows = box.size[1]})),
        5e-9 * static_cast<double>(box.count())};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    queue.copy(filter_->apply(queue, {.first_row = in.box.start[1], .rows = in.box.size[1]}, in.data, in.box.start[0]),
               out.data);
  }

  std::shared_ptr<const FilterPlan> plan_;
  FbpOptions options_;
  std::unique_ptr<RampFilter> filter_;
};

class OrbitReconstruction : public Stage {
 public:
  OrbitReconstruction(const StagePtr& filtered, Layout volume, const ScanGrid& scan_grid,
                      std::shared_ptr<const FilterPlan> plan, bool mask)
      : Stage(std::move(volume), {filtered}),
        scan_grid_(scan_grid),
        plan_(std::move(plan)),
        backprojector_(scan_grid, plan_->orbit, plan_->level, plan_->helix, plan_->span),
        mask_(mask) {}

  std::vector<Need> needs(const Box&) const override {
    return {{inputs()[0].get(), Box::whole(inputs()[0]->layout().shape)}};
  }

  Cost cost(const Box& box) const override {
    const int64_t slab_bytes = 4 * box.size[0] * scan_grid_.height * scan_grid_.width;
    return {(4 * box.count() < slab_bytes ? 2 : 1) * slab_bytes + batch_bytes_ + resident_bytes_,
            2 * scan_grid_.pass_seconds(box.size[0]) +
                (stored_ ? 1e-10 * static_cast<double>(stored_.count()) : Stage::cost(box).core_seconds)};
  }

  void prepare(Queue& queue, const Execution& execution) override {
    if (stored_) return;
    const Shape shape = plan_->stored_shape();
    const int64_t budget = working_bytes(queue, execution) / (execution.memory_bytes > 0 ? 1 : 2),
                  bytes = 4 * element_count(shape);
    const bool is_resident = bytes <= budget / 4;
    const Array stored = is_resident ? queue.zeros(DType::kF32, shape) : Store(queue, execution).zeros(shape);
    queue.synchronize();
    Execution beside = execution;
    if (is_resident && beside.memory_bytes > 0) beside.memory_bytes -= bytes;
    fill_stored(inputs()[0], plan_->views_in(stored), beside);
    queue.synchronize();
    stored_ = stored;
    resident_bytes_ = is_resident ? bytes : 0;
    batch_bytes_ = std::max(std::min({budget / 8, bytes, kMostBatchBytes}), bytes / shape[1]);
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    const TimedStage timed(queue, "fbp");
    const Slab slab{box.start[0], box.size[0]};
    const Shape shape{slab.slices, scan_grid_.height, scan_grid_.width};
    const Array volume = out.shape() == shape ? out : queue.empty(DType::kF32, shape);
    queue.zero(volume);
    const Box needed = backprojector_.needs(slab);
    const int64_t batch =
        needed.count() == 0 ? 0 : std::max<int64_t>(batch_bytes_ / (4 * needed.count() / needed.size[1]), 1);
    for (int64_t first = 0; batch > 0 && first < needed.size[1]; first += batch) {
      check_cancelled();
      Box held = needed;
      held.set_range(1, first, first + batch, needed.size[1]);
      backprojector_.add(queue, loaded(queue, stored_.view(held)), held, slab, volume, false);
    }
    if (mask_) mask_outside_field(queue, scan_grid_, slab, volume);
    if (out.shape() != shape) queue.copy(volume.view({{0, box.start[1], box.start[2]}, box.size}), out);
  }

 private:
  /// Fewer views at once keep to the caches, and more save passes over the volume.
  static constexpr int64_t kMostBatchBytes = 256 << 20;

  ScanGrid scan_grid_;
  std::shared_ptr<const FilterPlan> plan_;
  OrbitBackprojector backprojector_;
  bool mask_;
  Array stored_;
  int64_t batch_bytes_ = 0, resident_bytes_ = 0;
};

}  // namespace

StagePtr vector_fbp(const StagePtr& sinogram, const ScanGrid& scan_grid, const FbpOptions& options) {
  const Geometry& geometry = scan_grid.geometry;
  const auto plan = std::make_shared<const FilterPlan>(scan_grid);
  const double half_width = scan_grid.pixel_size * static_cast<double>(std::min(scan_grid.width, scan_grid.height)) / 2;
  for (const double radius : {0.0, 0.8 * std::min(geometry.field_radius(), half_width)})
    check_pitch(geometry, scan_grid.pixel_size * static_cast<double>(scan_grid.slices), radius);
  const Layout volume = scan_grid.volume_layout(sinogram->layout());
  const Shape shape{scan_grid.slices, scan_grid.height, scan_grid.width};
  const Geometry& circle = plan->level.circle;
  StagePtr views =
      with_shape(cast(sinogram, DType::kF32), {DType::kF32, {geometry.views(), geometry.rows, geometry.bins}, "IYX"});
  views = remapped(views, plan->level.maps, circle.rows, circle.bins);
  if (plan->level.is_circular_cone) {
    FbpOptions on_grid = options;
    on_grid.grid.size = shape;
    return with_shape(fbp(views, circle, on_grid), volume);
  }
  if (plan->helix) views = plan->helix->rebinned(views);
  return with_shape(
      std::make_shared<OrbitReconstruction>(std::make_shared<FilteredViews>(views, plan, options),
                                            Layout(DType::kF32, shape, "ZYX"), scan_grid, plan, options.grid.mask),
      volume);
}

void vector_fbp_transposed(Queue& queue, const ScanGrid& scan_grid, const FbpOptions& options, const Array& volume,
                           const Array& sinogram) {
  const FilterPlan plan(scan_grid);
  const Array stored = queue.zeros(DType::kF32, plan.stored_shape());
  OrbitBackprojector(scan_grid, plan.orbit, plan.level, plan.helix, plan.span)
      .add(queue, stored, Box::whole(stored.shape()), scan_grid.whole(), volume, true);
  const auto views_of_scan = [&](const Geometry& scan) {
    return queue.empty(DType::kF32, {scan.views(), scan.rows, scan.bins});
  };
  Array views = views_of_scan(plan.filtered.geometry);
  RampFilter(queue, plan.filtered, options, plan.span, plan.weights(), true)
      .apply_transposed(queue, plan.views_in(stored), views);
  if (plan.helix) {
    const Array rebinned = std::exchange(views, views_of_scan(plan.level.circle));
    plan.helix->rebin_transposed(queue, rebinned, views);
  }
  remap_transposed(queue, plan.level.maps, views, sinogram);
}

}  // namespace voxelmill::tomo
