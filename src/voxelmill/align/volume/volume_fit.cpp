#include "voxelmill/align/volume/volume_fit.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Geometry>
#include <algorithm>
#include <optional>

#include "voxelmill/align/elastic/comparison.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

using namespace elastic;

/// A shift, a turn, a change of size, and five stretches and shears. Each model has the first so many.
constexpr int kVolumeParameters = 12;
using Motion = Eigen::Matrix<double, kVolumeParameters, 1>;
using MotionSquare = Eigen::Matrix<double, kVolumeParameters, kVolumeParameters>;
using MotionBasis = Eigen::Matrix<double, 3, kVolumeParameters>;

int volume_parameters(Model model) {
  return model == Model::kShift ? 3 : model == Model::kSimilarity ? 7 : model == Model::kAffine ? 12 : 6;
}

/// A linear map of true space about the centre, on voxels.
Matrix4 about_centre(const VolumeExtent& extent, const Eigen::Matrix3d& linear) {
  Matrix4 matrix;
  const Point3 centre = extent.centre();
  for (int i = 0; i < 9; ++i)
    matrix.at(i / 3, i % 3) = linear(i / 3, i % 3) * (extent.aspect[i % 3] / extent.aspect[i / 3]);
  return Matrix4::translation(centre) * matrix * Matrix4::translation({-centre[0], -centre[1], -centre[2]});
}

/// The parameters but the shift are in true lengths at this distance from the centre.
double radius_of(const VolumeExtent& extent) {
  return std::max({extent.size[0] * extent.aspect[0], extent.size[1] * extent.aspect[1],
                   extent.size[2] * extent.aspect[2]}) /
         2;
}

/// How a voxel moves with each parameter.
MotionBasis basis_at(const VolumeExtent& extent, const Point3& p) {
  const Point3 centre = extent.centre();
  const auto along = [&](int axis) { return (p[axis] - centre[axis]) * extent.aspect[axis] / radius_of(extent); };
  const double x = along(0), y = along(1), z = along(2);
  MotionBasis basis;
  basis.row(0) << 1, 0, 0, 0, z, -y, x, x, 0, y, z, 0;
  basis.row(1) << 0, 1, 0, -z, 0, x, y, -y, 0, x, 0, z;
  basis.row(2) << 0, 0, 1, y, -x, 0, z, 0, z, 0, x, y;
  for (int axis = 0; axis < 3; ++axis) basis.row(axis) /= extent.aspect[axis];
  return basis;
}

Matrix4 matrix_of(const VolumeExtent& extent, const Motion& motion) {
  const Point3& aspect = extent.aspect;
  const Matrix4 shift = Matrix4::translation({motion[0] / aspect[0], motion[1] / aspect[1], motion[2] / aspect[2]});
  if (motion.tail<9>().isZero(0)) return shift;
  const Motion v = motion / radius_of(extent);
  Eigen::Matrix3d stretch;
  stretch << 1 + v[6] + v[7], v[9], v[10], v[9], 1 + v[6] - v[7], v[11], v[10], v[11], 1 + v[6] + v[8];
  return shift * extent.rotation({v[3], v[4], v[5]}) * about_centre(extent, stretch);
}

/// The cells' observations, summed for each pair of parameters.
struct VolumeEquations {
  Motion pull = Motion::Zero();
  MotionSquare slope =
      MotionSquare::Zero();  ///< Of the pull. Unlike `noise`, the reference's noise adds nothing to it.
  MotionSquare noise = MotionSquare::Zero();    ///< The covariance of the pull, as the residuals predict it.
  MotionSquare scatter = MotionSquare::Zero();  ///< The same, from the cells' own pulls.
  Motion squared_slopes = Motion::Zero();       ///< The sum of the squares of what each cell adds to slope's diagonal.
};

VolumeEquations equations_of(Queue& queue, const Comparison& comparison, const NodeGrid& grid,
                             const VolumeExtent& extent, const Rung& rung) {
  const std::vector<float> cross = queue.download<float>(comparison.sums()[0].slice(0, SUM_CROSS(3), SUM_COUNT(3)));
  const std::vector<float> cells = queue.download<float>(comparison.cells());
  const DisplacementField places = field_on(grid, comparison.cells()[0]);
  VolumeEquations equations;
  for (int64_t node = 0; node < grid.count; ++node) {
    const auto layer = [&](const std::vector<float>& layers, int64_t index) {
      return layers[index * grid.count + node];
    };
    Eigen::Matrix3d information, slope;
    Eigen::Vector3d pull;
    for (int a = 0; a < 3; ++a) {
      pull[a] = layer(cells, CELL_PULL + a);
      for (int b = 0; b < 3; ++b) {
        information(a, b) = layer(cells, CELL_INFORMATION + PAIR(a, b, 3));
        slope(a, b) = 1.0 * layer(cells, CELL_SLOPE) * layer(cross, PAIR(a, b, 3)) / (rung.factor[a] * rung.factor[b]);
      }
    }
    if (!(information.trace() > 0)) continue;
    const MotionBasis basis = basis_at(extent, places.place_of_node(node));
    const Motion own_pull = basis.transpose() * pull;
    const MotionSquare own_slope = basis.transpose().lazyProduct((slope * basis).eval());
    equations.pull += own_pull;
    equations.slope += own_slope;
    equations.noise += basis.transpose().lazyProduct((information * basis).eval());
    equations.scatter += own_pull.lazyProduct(own_pull.transpose());
    equations.squared_slopes += own_slope.diagonal().cwiseAbs2();
  }
  return equations;
}

/// Whether the volumes have no gradient in common that this parameter would change.
bool is_open(const VolumeEquations& equations, int parameter) {
  const double slope = equations.slope(parameter, parameter);
  const double chance = std::sqrt(equations.squared_slopes[parameter]);
  return !(slope > 1e-6 * equations.noise.diagonal().maxCoeff()) ||
         (slope < 0.25 * equations.noise(parameter, parameter) && slope < 4 * chance);
}

/// The inverse of the slope among the parameters that are free, and 0 for the others.
MotionSquare response_of(const VolumeEquations& equations, const Motion& is_free, double damping) {
  const MotionSquare free = is_free.asDiagonal(), identity = MotionSquare::Identity();
  const MotionSquare slope = free * (equations.slope + damping * equations.noise) * free + identity - free;
  const Eigen::LLT<MotionSquare> factors(slope);
  return factors.info() == Eigen::Success ? MotionSquare(factors.solve(free)) : MotionSquare::Constant(NAN);
}

/// One look at the volumes, and the step that it calls for.
struct VolumeStep {
  VolumeEquations equations;
  Motion is_free = Motion::Zero();
  Motion motion;
};

VolumeStep step_from(const VolumeEquations& equations, Model model) {
  VolumeStep step{equations};
  for (int parameter = 0; parameter < volume_parameters(model); ++parameter)
    step.is_free[parameter] = is_open(equations, parameter) ? 0 : 1;
  step.motion = response_of(equations, step.is_free, 0.03) * equations.pull;
  if (step.motion.hasNaN()) step.motion = response_of(equations, step.is_free, 1) * equations.pull;
  if (step.motion.hasNaN()) step.motion.setZero();
  return step;
}

/// `depth_gain` is how much further than it seems the shift along z has to go.
void judge(VolumeFit& fit, const VolumeStep& step, double depth_gain, const VolumeExtent& extent, const Rung& rung) {
  MotionSquare response = response_of(step.equations, step.is_free, 0);
  response.row(2) *= depth_gain;
  fit.uncertainty_px = fit.depth_uncertainty_px = INFINITY;
  if (response.hasNaN()) return;
  double variance = 0, depth_variance = 0;
  for (const MotionSquare* spread : {&step.equations.noise, &step.equations.scatter}) {
    const MotionSquare covariance = response * *spread * response.transpose();
    double sum = 0;
    for (const Point3& corner : extent.corners()) {
      const MotionBasis basis = basis_at(extent, corner);
      sum += (basis * covariance * basis.transpose()).trace() / 8;
    }
    variance = std::max(variance, sum);
    depth_variance = std::max(depth_variance, covariance(2, 2) / std::pow(extent.aspect[2], 2));
  }
  // Interpolation errs by about this much of a rung's voxel.
  const double least = 0.008;
  fit.uncertainty_px =
      std::hypot(std::sqrt(variance), least * std::hypot(rung.factor[0], rung.factor[1], depth_gain * rung.factor[2]));
  fit.depth_uncertainty_px = std::hypot(std::sqrt(depth_variance), least * depth_gain * rung.factor[2]);
}

}  // namespace

double VolumeExtent::corner_distance(const Matrix4& one, const Matrix4& other) const {
  double squares = 0;
  for (const Point3& corner : corners()) {
    const Point3 p = one(corner), q = other(corner);
    squares += std::pow(std::hypot(p[0] - q[0], p[1] - q[1], p[2] - q[2]), 2);
  }
  return std::sqrt(squares / 8);
}

Matrix4 VolumeExtent::rotation(const Point3& turn) const {
  const Eigen::Vector3d along(turn[0], turn[1], turn[2]);
  return along.isZero(0) ? Matrix4()
                         : about_centre(*this, Eigen::AngleAxisd(along.norm(), along.normalized()).matrix());
}

VolumeFit fit_volume(Queue& queue, const VolumeExtent& extent, const Rung& rung, const Array& reference,
                     const Array& moving, Model model, const Matrix4& start, bool is_last) {
  const Triple least{4 * rung.factor[0], 4 * rung.factor[1],
                     (extent.size[2] < 16 * rung.factor[2] ? 2 : 4) * rung.factor[2]};
  const NodeGrid grid = nodes_over(extent.size, 3, extent.aspect, least, {12, 12, 12});
  const Matrix4 to_frame = rung.to_frame();
  const VolumeExtent on_rung{{static_cast<int>(reference.shape(3)), static_cast<int>(reference.shape(2)),
                              static_cast<int>(reference.shape(1))}};
  Comparison comparison(queue, grid, 1, false);
  VolumeFit fit{start};
  bool is_exact = false;
  const auto look = [&](const Matrix4& matrix) {
    comparison.measure(rung, reference, moving, rung_matrices(queue, rung, {&matrix, 1}), {}, is_exact);
    return step_from(equations_of(queue, comparison, grid, extent, rung), model);
  };
  // Detail that is long along z, or that only fades with depth, changes with a shift much as it does with the gain. So
  // how much of a known shift a step takes back is tried.
  std::optional<double> depth_response;
  const auto try_depth = [&](const VolumeStep& step) {
    const double planes = 0.5 * rung.factor[2];
    const VolumeStep off = look(fit.matrix * Matrix4::translation({0, 0, planes}));
    return std::min((step.motion[2] - off.motion[2]) / (planes * extent.aspect[2]), 1.0);
  };
  const auto length_of = [&](const Motion& motion) {
    return on_rung.corner_distance(to_frame.inverse() * matrix_of(extent, motion) * to_frame, {});
  };
  for (int steps = 1;; ++steps) {
    check_cancelled();
    VolumeStep step = look(fit.matrix);
    const bool tries_depth = !depth_response && step.is_free[2] != 0 && length_of(step.motion) < 0.2;
    if (tries_depth) depth_response = try_depth(step);
    fit.is_depth_open = step.is_free[2] == 0 || depth_response.value_or(1) < 0.08;
    fit.is_other_open = step.is_free.sum() - step.is_free[2] < volume_parameters(model) - 1;
    const double depth_gain = fit.is_depth_open ? 0 : 1 / depth_response.value_or(1);
    step.motion[2] *= depth_gain;
    // A gradient holds for about a voxel.
    const double length = length_of(step.motion);
    fit.matrix = fit.matrix * matrix_of(extent, step.motion / std::max(length / 1.5, 1.0));
    judge(fit, step, depth_gain, extent, rung);
    const double enough = std::clamp(0.3 * fit.uncertainty_px / rung.factor[0], 0.01, 0.03);
    const bool is_final = length <= enough && !tries_depth && (is_exact || !is_last);
    is_exact = is_last && length < 0.1;
    if (!is_final && steps < 20) continue;

    if (!is_final) fit.uncertainty_px = std::hypot(fit.uncertainty_px, 2 * length * rung.factor[0]);
    const std::vector<float> totals = queue.download<float>(comparison.totals());
    fit.residual_px = totals[TOTAL_RESIDUAL_PX];
    fit.correlation = totals[TOTAL_CORRELATION];
    fit.significance = totals[TOTAL_SIGNIFICANCE];
    fit.matched = totals[TOTAL_MATCHED];
    fit.overlap = totals[TOTAL_PIXELS] / static_cast<double>(reference.count());
    return fit;
  }
}

}  // namespace voxelmill
