#include "voxelmill/align/elastic/field_solver.hpp"

#include "voxelmill/align/elastic/frame_steps.hpp"

namespace voxelmill::elastic {
namespace {

struct SolverSteps : FrameSteps {
  static constexpr const char* kFile = "align/elastic/field_solver";

  static void multiply(float* c, const float* a, int a_row, int a_step, const float* b, int b_step, int b_batch,
                       int batches, int rows, int columns, int depth) {
    for (int64_t batch = 0; batch < batches; ++batch)
      multiply_tables(c + batch * rows * columns, a, a_row, a_step, b + batch * b_batch, b_step, rows, columns, depth);
  }

#include "voxelmill/align/elastic/modes.kernel"
  // The second builds on the first.
#include "voxelmill/align/elastic/stiffness.kernel"
  // And the third on both.
#include "voxelmill/align/elastic/field_solver.kernel"
};
static_assert(SolverSteps::MOST_BANDS == Modes::kMostBands);

}  // namespace

FieldSolver::FieldSolver(Queue& queue, const NodeGrid& grid, const Modes& modes, Array fields)
    : queue_(queue),
      grid_(grid),
      modes_(modes),
      fields_(std::move(fields)),
      priors_(queue.empty(DType::kF32, {fields_.shape(0), SolverSteps::PRIOR_COUNT})),
      scratch_(queue.empty(DType::kF32, {fields_.shape(0), SolverSteps::VECTORS, grid.dimensions, grid.count})) {}

void FieldSolver::step(const Comparison& comparison) {
  const int64_t frames = fields_.shape(0);
  const Array &cells = comparison.cells(), &totals = comparison.totals();
  FOR_EACH_FRAME(queue_, SolverSteps, fit_stiffness, frames, grid_, modes_.bands, modes_.tables, modes_.band_facts,
                 modes_.members, fields_, cells, totals, priors_, scratch_);
  FOR_EACH_FRAME(queue_, SolverSteps, solve_field, frames, grid_, modes_.tables, modes_.band_of, fields_, cells, totals,
                 priors_, scratch_);
  FOR_EACH_FRAME(queue_, SolverSteps, step_without_folds, frames, grid_, fields_, cells, totals, scratch_);
}

void FieldSolver::find_uncertainty(const Comparison& comparison) {
  FOR_EACH_FRAME(queue_, SolverSteps, judge_field, fields_.shape(0), grid_, modes_.bands, modes_.tables,
                 modes_.band_facts, modes_.band_of, fields_, comparison.cells(), comparison.totals(), priors_,
                 scratch_);
}

}  // namespace voxelmill::elastic
