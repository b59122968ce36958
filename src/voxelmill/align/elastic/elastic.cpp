#include "voxelmill/align/elastic/elastic.hpp"

#include <algorithm>

#include "voxelmill/align/elastic/field_solver.hpp"
#include "voxelmill/align/pair/smoothing.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/resample/select.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill::elastic {
namespace {

/// Cells are flat in a frame, so that the rows of a scan can move apart. Large frames have more of them.
NodeGrid field_nodes(const Scene& scene, const Triple& size) {
  if (scene.dimensions == 2) {
    const int across = size[0] > 1024 ? 64 : 32, down = size[1] > 1024 ? 128 : 64;
    return nodes_over(size, 2, scene.aspect, {8, 4, 1}, {across + across / 4, std::min(down + down / 4, 128), 1});
  }
  Triple least{};
  for (int axis = 0; axis < 3; ++axis)
    least[axis] = std::max(scene.base[axis], static_cast<int>(std::ceil(4 / scene.aspect[axis])));
  return nodes_over(size, 3, scene.aspect, least, {32, 32, size[0] > 128 || size[1] > 128 ? 24 : 32});
}

/// Down to pixels about as wide as a cell, which reach about two cells far.
Ladder elastic_ladder(Ladder ladder, const NodeGrid& grid) {
  while (ladder.size() > 1 && ladder.back().factor[0] > std::max(grid.spacing[0] / 2, 4 * ladder.front().factor[0]))
    ladder.pop_back();
  return ladder;
}

bool is_unfinished(const float* totals) {
  const bool has_stray_part = totals[TOTAL_MATCHED] < 0.98F && std::abs(totals[TOTAL_CORRELATION]) > 0.3F;
  return has_stray_part || totals[TOTAL_MISALIGNED] > 0.005F ||
         totals[TOTAL_STEP_PX] > std::max(0.05F, 0.5F * totals[TOTAL_UNCERTAINTY_PX]);
}

std::string objection_to(const float* totals) {
  if (!(totals[TOTAL_PIXELS] > 0) || !std::isfinite(totals[TOTAL_UNCERTAINTY_PX]) || totals[TOTAL_CORRELATION] == 0)
    return "the frames have too little detail in common";
  if (totals[TOTAL_MATCHED] < 2.0F / 3) {
    return fmt::format(
        "the field matches only {:.0f}% of the reference's detail; the rest has changed, or moved too far",
        100 * totals[TOTAL_MATCHED]);
  }
  const bool is_moving = totals[TOTAL_STEP_PX] > std::max(0.5F, 1.5F * totals[TOTAL_UNCERTAINTY_PX]);
  if (is_moving && totals[TOTAL_STEP_SHARE] < 1) return "the field would have to fold, or to tear";
  return is_moving ? "the field did not settle; the deformation may be too large" : "";
}

}  // namespace

Array within_region(Queue& queue, const Array& frame, const Shape& region) {
  if (region.empty()) return frame;
  const Array nothing(queue.upload(std::vector<float>{NAN}).memory(), DType::kF32, frame.shape(), {0, 0});
  const Array out = queue.resident(nothing);
  const Box box{{region[1], region[0]}, {region[3], region[2]}};
  queue.copy(resident_as(queue, frame.view(box), DType::kF32), out.view(box));
  return out;
}

void inherit_uncertainty(FieldFinding& found, double uncertainty_px) {
  if (uncertainty_px == 0) return;
  found.uncertainty_px = std::hypot(found.uncertainty_px, uncertainty_px);
  const Array layer = found.field.nodes[found.field.dimensions()];
  const auto variance = static_cast<float>(uncertainty_px * uncertainty_px);
  for (float& value : std::span(layer.data<float>(), layer.count())) value = std::sqrt(value * value + variance);
}

double blur_for(Queue& queue, const Array& batch, int dimensions) {
  const Array planes = batch[0];
  double sigma = INFINITY;
  for (int64_t part = 1; part <= (dimensions == 3 ? 3 : 1); ++part)
    sigma = std::min(sigma, best_smoothing(queue, planes[planes.shape(0) * part / 4]));
  // In a volume, a blur also averages across the planes.
  return dimensions == 3 ? std::max(0.8, std::pow(sigma, 2.0 / 3)) : sigma;
}

ElasticReference::ElasticReference(Queue& queue, const Scene& reference, const Triple& size, double least_sigma)
    : grid_(field_nodes(reference, size)), modes_(queue, grid_), base_(reference.base) {
  const Array pixels = conditioned(queue, reference.pixels, conditioning_range(queue, reference.pixels));
  const double sigma = std::max(least_sigma, blur_for(queue, pixels, grid_.dimensions));
  ladder_ =
      elastic_ladder(ladder_for(sizes_of(pixels.shape()), base_, grid_.dimensions, reference.aspect, sigma), grid_);
  rungs_ = on_rungs(queue, pixels, base_, ladder_);
  queue.synchronize();
}

std::vector<FieldFinding> ElasticReference::find_once(Queue& queue, const Array& batch, const Array& range,
                                                      std::span<const Matrix4> matrices,
                                                      std::span<const DisplacementField> starts) const {
  const TimedStage timed(queue, "elastic");
  const int64_t frames = batch.shape(0);
  std::vector<FieldFinding> found(frames);
  const Triple size = sizes_of(batch.shape());
  for (int axis = 0; axis < 3; ++axis) {
    if (size[axis] * base_[axis] >= ladder_.back().factor[axis]) continue;
    return {found.size(), {still_field(INFINITY), "the frame is too small"}};
  }
  const Array fields = queue.zeros(DType::kF32, node_shape(grid_, frames, grid_.dimensions + 1));
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    if (starts[i]) queue.copy(starts[i].nodes, fields[i]);
  }
  const std::vector<Array> moving = on_rungs(queue, conditioned(queue, batch, range), base_, ladder_);
  Comparison comparison(queue, grid_, frames, true);
  FieldSolver solver(queue, grid_, modes_, fields);
  for (size_t rung = ladder_.size(); rung-- > 0;) {
    const Array on_rung = rung_matrices(queue, ladder_[rung], matrices);
    const int steps = 2 + (rung == 0 ? 1 : 0) + (rung + 1 == ladder_.size() ? 2 : 0);
    for (int step = 0; step < steps; ++step) {
      check_cancelled();
      comparison.measure(ladder_[rung], rungs_[rung], moving[rung], on_rung, fields, rung == 0 && step + 1 == steps);
      solver.step(comparison);
    }
  }
  solver.find_uncertainty(comparison);

  const Array nodes = Array::empty(DType::kF32, fields.shape());
  queue.copy(fields, nodes);
  const std::vector<float> all_totals = queue.download<float>(comparison.totals());
  for (int64_t i = 0; i < frames; ++i) {
    const float* totals = &all_totals[i * TOTAL_COUNT];
    found[i] = {field_on(grid_, nodes[i]),
                objection_to(totals),
                totals[TOTAL_UNCERTAINTY_PX],
                totals[TOTAL_RESIDUAL_PX],
                std::abs(totals[TOTAL_CORRELATION]),
                std::abs(totals[TOTAL_SIGNIFICANCE]),
                is_unfinished(totals)};
  }
  return found;
}

std::vector<FieldFinding> ElasticReference::find(Queue& queue, const Array& batch, const Array& range,
                                                 std::span<const Matrix4> matrices,
                                                 std::span<const DisplacementField> starts) const {
  std::vector<FieldFinding> found = find_once(queue, batch, range, matrices, starts);
  // A large deformation is matched from the places that have moved least outwards, and may need more rounds.
  std::vector<int64_t> going = index_range(0, batch.shape(0));
  for (int round = 0; round < 4; ++round) {
    std::erase_if(going, [&](int64_t i) { return !found[i].is_unfinished; });
    if (going.empty()) break;
    std::vector<Matrix4> own_matrices;
    std::vector<DisplacementField> own_starts;
    for (const int64_t i : going) {
      own_matrices.push_back(matrices[i]);
      own_starts.push_back(found[i].field);
    }
    Array part = batch;
    if (std::ssize(going) < batch.shape(0)) {
      part = queue.empty(batch.dtype(), {std::ssize(going), batch.shape(1), batch.shape(2), batch.shape(3)});
      select_along(queue, batch, part, 0, going);
    }
    std::vector<FieldFinding> again = find_once(queue, part, range, own_matrices, own_starts);
    for (size_t k = 0; k < going.size(); ++k) {
      FieldFinding& best = found[going[k]];
      const double gain = again[k].correlation - best.correlation;
      if (gain > 0) best = std::move(again[k]);
      if (!(gain > 0.001)) best.is_unfinished = false;
    }
  }
  return found;
}

DisplacementField ElasticReference::still_field(float uncertainty_px) const {
  const Array nodes = Array::zeros(DType::kF32, node_shape(grid_, 1, grid_.dimensions + 1))[0];
  std::fill_n(nodes[grid_.dimensions].data<float>(), grid_.count, uncertainty_px);
  return field_on(grid_, nodes);
}

int64_t ElasticReference::bytes_of_one() const {
  const int64_t blocks = int64_t{ladder_[0].factor[0]} * ladder_[0].factor[1] * ladder_[0].factor[2];
  const int64_t pixels = rungs_[0].count() * blocks / (int64_t{base_[0]} * base_[1] * base_[2]);
  return 20 * pixels + 400 * int64_t{grid_.count};
}

void add_field(Registration& found, bool is_in_doubt, FieldFinding elastic, const RegisterOptions& options) {
  const bool matches_closely = elastic.reason.empty() && elastic.correlation > 0.8 && elastic.significance > 10 &&
                               !is_in_doubt && !options.max_shift_px;
  if (!found.ok && !matches_closely) return;
  if (found.method == "none" || found.method == "neighbours") found.method = "pixels";
  found.method += "+elastic";
  found.field = std::move(elastic.field);
  found.uncertainty_px = elastic.uncertainty_px;
  found.residual_px = elastic.residual_px;
  found.reason = std::move(elastic.reason);
  if (found.reason.empty() && found.uncertainty_px > options.max_uncertainty_px) {
    found.reason = fmt::format("the field is uncertain by {:.2g} px; try a simpler model, or raise max_uncertainty_px",
                               found.uncertainty_px);
  }
  found.ok = found.reason.empty();
}

RegisterOptions global_part_of(RegisterOptions options) {
  if (options.model != Model::kElastic) return options;
  options.model = Model::kAuto;
  options.max_uncertainty_px += 4;
  return options;
}

}  // namespace voxelmill::elastic
