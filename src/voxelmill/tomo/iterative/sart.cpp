#include "voxelmill/tomo/iterative/sart.hpp"

#include <algorithm>
#include <optional>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/orbit.hpp"
#include "voxelmill/tomo/iterative/algebra.hpp"
#include "voxelmill/tomo/iterative/solver.hpp"
#include "voxelmill/tomo/project/update_run.hpp"

namespace voxelmill {
namespace {

using tomo::Operator;
using tomo::Projector;
using tomo::ScanGrid;
using tomo::UpdateRun;

struct Backward : Pointwise {
  static constexpr const char* kFile = "tomo/iterative/sart";
#include "voxelmill/tomo/iterative/sart.kernel"
};

}  // namespace

/// The updates of a run, numbered across sweeps.
struct Schedule {
  std::vector<int> order;
  int64_t sweeps = 0, subsets = 1;
  tomo::PixelRule rule{};

  tomo::Views views_of(int64_t update) const {
    const int64_t subset = update % subsets, first = subset * std::ssize(order) / subsets;
    return {static_cast<int>(first), static_cast<int>((subset + 1) * std::ssize(order) / subsets - first)};
  }
  static int mask_bit(int64_t update) { return 1 << update % 8; }
  static Array masks_of(const Array& masks, int64_t update) { return masks ? masks[update / 8] : Array(); }
};

namespace {

std::vector<int> checked_order(const Shape& order, int views) {
  require(std::ssize(order) == views, "order has {} entries; it must list each of the {} views once", order.size(),
          views);
  std::vector<bool> listed(views);
  for (const int64_t view : order) {
    require(view < views && !listed[view], "order has view {}{}; it must list each of 0 to {} once", view,
            view < views ? " twice" : "", views - 1);
    listed[view] = true;
  }
  return {order.begin(), order.end()};
}

Schedule schedule_of(const ScanGrid& scan_grid, const SartOptions& options) {
  check_options(options);
  const int views = scan_grid.geometry.views(), subsets = options.subsets.value_or(views);
  require(subsets <= views, "subsets is {}, but there are only {} views", subsets, views);
  const auto [lower, upper] = options.bounds.range();
  Schedule schedule{.sweeps = options.sweeps, .subsets = subsets};
  schedule.rule = {
      .gain = static_cast<float>(options.relaxation), .lower = lower, .upper = upper, .per_weight = 1, .adds = 1};
  if (!options.order.empty()) {
    schedule.order = checked_order(options.order, views);
    return schedule;
  }
  schedule.order =
      golden_order(scan_grid.is_vector() ? tomo::Orbit(scan_grid.geometry).angles_deg : scan_grid.geometry.angles_deg);
  // Within a subset the order changes nothing but the speed: neighbouring views share their reads.
  for (int subset = 0; subset < subsets; ++subset) {
    const auto [first, count] = schedule.views_of(subset);
    std::sort(schedule.order.begin() + first, schedule.order.begin() + first + count);
  }
  return schedule;
}

/// Whether runs of updates are worth recording: each must have equally many views.
bool suits_runs(const Schedule& schedule, const Projector& projector) {
  return schedule.subsets >= 4 * int64_t{UpdateRun::kUpdates} && std::ssize(schedule.order) % schedule.subsets == 0 &&
         UpdateRun::pays(projector, schedule.views_of(0).count);
}

void sweep(const Schedule& schedule, const Operator& projector, const Array& data, const Array& image,
           tomo::Monitor& monitor, const Array& masks) {
  const Array correction = projector.new_sinogram(), misfit = monitor.is_watched() ? projector.new_sinogram() : Array();
  tomo::PixelRule rule = schedule.rule;
  std::optional<UpdateRun> run;
  if (const auto* whole = dynamic_cast<const Projector*>(&projector);
      whole != nullptr && !masks && suits_runs(schedule, *whole))
    run.emplace(*whole, schedule.views_of(0).count, schedule.rule, image, correction);
  for (int64_t update = 0; update < schedule.sweeps * schedule.subsets;) {
    const tomo::Views views = schedule.views_of(update);
    const int64_t subset = update % schedule.subsets;
    // Measuring a sweep's residual also gives the next update's correction.
    const bool measured = misfit && subset == 0 && update > 0;
    if (run && !measured && subset + UpdateRun::kUpdates <= schedule.subsets) {
      run->replay(views.first, data);
      update += UpdateRun::kUpdates;
    } else {
      if (!measured) projector.project(image, views, correction, {.data = data, .per_length = true});
      rule.mask_bit = Schedule::mask_bit(update);
      projector.backproject(correction, views, image, rule, Schedule::masks_of(masks, update));
      ++update;
    }
    check_cancelled();
    if (update % schedule.subsets != 0) continue;
    if (misfit) projector.project(image, projector.all(), correction, {data, true, misfit});
    if (monitor.ends_after(misfit)) return;
  }
}

tomo::Method method_of(std::string name, const Schedule& schedule) {
  return {.name = std::move(name),
          .order = schedule.order,
          .iterations = schedule.sweeps,
          .sinograms = 2,
          .solve = [schedule](const Operator& projector, const Array& data, const Array& image,
                              tomo::Monitor& monitor) { sweep(schedule, projector, data, image, monitor, {}); }};
}

void add_relaxation(OptionList& list, double& relaxation) {
  list.add("relaxation", relaxation, "The share of each correction that is applied").above(0).at_most(2);
}

}  // namespace

struct SartTape {
  ScanGrid scan_grid;
  Schedule schedule;
  Layout sinogram;
  Device* device = nullptr;
  Array masks;  ///< uint8 (updates / 8, packed image). None if there are no bounds.
};

void SartOptions::describe(OptionList& list) {
  grid.describe(list);
  list.add("sweeps", sweeps, "Passes through all views").at_least(0);
  add_relaxation(list, relaxation);
  list.add("subsets", subsets, "Updates in a sweep; one for each view if not given").at_least(1);
  list.add("order", order, "The views in the order to take them; far apart if not given").at_least(0);
  bounds.describe(list);
  iteration.describe(list);
}

void SirtOptions::describe(OptionList& list) {
  grid.describe(list);
  list.add("iterations", iterations, "Passes through all views").at_least(0);
  add_relaxation(list, relaxation);
  bounds.describe(list);
  iteration.describe(list);
}

StagePtr sart(const StagePtr& sinogram, const Geometry& geometry, const SartOptions& options) {
  const ScanGrid scan_grid = ScanGrid::of_sinogram(sinogram->layout(), geometry, options.grid);
  return solve(sinogram, scan_grid, options.grid.mask, options.iteration,
               method_of("sart", schedule_of(scan_grid, options)));
}

Image sart(const Image& sinogram, const Geometry& geometry, const SartOptions& options, const Execution& execution) {
  return evaluate(sart(stage_of(sinogram), geometry, options), execution);
}

StagePtr sirt(const StagePtr& sinogram, const Geometry& geometry, const SirtOptions& options) {
  check_options(options);
  const ScanGrid scan_grid = ScanGrid::of_sinogram(sinogram->layout(), geometry, options.grid);
  const Schedule schedule = schedule_of(
      scan_grid,
      {.sweeps = options.iterations, .relaxation = options.relaxation, .subsets = 1, .bounds = options.bounds});
  return solve(sinogram, scan_grid, options.grid.mask, options.iteration, method_of("sirt", schedule));
}

Image sirt(const Image& sinogram, const Geometry& geometry, const SirtOptions& options, const Execution& execution) {
  return evaluate(sirt(stage_of(sinogram), geometry, options), execution);
}

TapedSart taped_sart(const Image& sinogram, const Geometry& geometry, const SartOptions& options,
                     const Execution& execution) {
  require(!options.grid.mask && options.iteration.tolerance == 0 && !options.iteration.callback,
          "a run of SART that is to be differentiated takes no mask, tolerance or callback");
  const auto tape = std::make_shared<SartTape>();
  tape->sinogram = sinogram.layout();
  tape->scan_grid = ScanGrid::of_sinogram(tape->sinogram, geometry, options.grid);
  require(tape->scan_grid.slices > 0, "the sinogram has no rows");
  const Schedule& schedule = tape->schedule = schedule_of(tape->scan_grid, options);
  const bool bounded = std::isfinite(schedule.rule.lower) || std::isfinite(schedule.rule.upper);
  const int64_t planes = bounded ? ceil_div(schedule.sweeps * schedule.subsets, 8) : 0;
  tomo::Method method = method_of("sart", schedule);
  method.is_coupled = true;
  method.images = static_cast<int>(std::min<int64_t>(ceil_div(planes, 4), 1 << 24));
  method.solve = [&](const Operator& projector, const Array& data, const Array& image, tomo::Monitor& monitor) {
    tape->device = &projector.queue().device();
    if (planes > 0) tape->masks = projector.queue().zeros(DType::kU8, {planes, image.count()});
    sweep(schedule, projector, data, image, monitor, tape->masks);
  };
  return {evaluate(solve(stage_of(sinogram), tape->scan_grid, false, options.iteration, std::move(method)), execution),
          tape};
}

SartGradients sart_backward(const SartTape& tape, const Image& gradient, const Execution& execution) {
  const Job job(execution);
  const Layout volume = tape.scan_grid.volume_layout(tape.sinogram);
  require(gradient.data.shape() == volume.shape, "the gradient has shape {}; it must have the result's, {}",
          to_text(gradient.data.shape()), to_text(volume.shape));
  Device* home = gradient.data.device();
  if (home != nullptr && home != tape.device) home->queue(execution.stream).synchronize();
  Queue& queue = tape.device->queue(home == tape.device ? execution.stream : nullptr);
  const Schedule& schedule = tape.schedule;
  const Projector projector(queue, tape.scan_grid, tape.scan_grid.whole(), schedule.order);
  const float negligible = tape.scan_grid.lattice({}).negligible;

  const Array of_image = projector.pack_image(resident_as(queue, gradient.data, DType::kF32));
  const Array of_data = filled(projector, projector.new_sinogram(), 0), of_sweep = projector.new_sinogram();
  const Array ones = filled(projector, projector.new_sinogram(), 1), shares = projector.new_image();
  constexpr tomo::PixelRule kSubtract{.gain = -1, .lower = -tomo::kUnbounded, .upper = tomo::kUnbounded, .adds = 1};
  for (int64_t update = schedule.sweeps * schedule.subsets - 1; update >= 0; --update) {
    const tomo::Views views = schedule.views_of(update);
    projector.backproject(ones, views, shares);
    FOR_EACH_POINT(queue, Backward, sart_gate, {shares.count()}, of_image, shares,
                   Schedule::masks_of(tape.masks, update), Schedule::mask_bit(update), schedule.rule.gain, negligible,
                   shares.count());
    projector.project(shares, views, of_sweep, {.per_length = true});
    projector.backproject(of_sweep, views, of_image, kSubtract);
    if (views.first == 0) combine(projector, of_data, {of_data}, {of_sweep});
    check_cancelled();
  }

  const Array sinogram = queue.empty(DType::kF32, tape.sinogram.shape),
              initial = queue.empty(DType::kF32, volume.shape);
  projector.unpack_sinogram(of_data, sinogram);
  projector.unpack_image(of_image, initial);
  const auto at_home = [&](const Array& array) {
    if (home == nullptr) return queue.to_host(array);
    if (home != tape.device) queue.synchronize();
    return home->queue(execution.stream).resident(array);
  };
  return {Image(at_home(sinogram), tape.sinogram), Image(at_home(initial), gradient)};
}

}  // namespace voxelmill
