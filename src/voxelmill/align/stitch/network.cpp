#include "voxelmill/align/stitch/network.hpp"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/SparseCholesky>
#include <algorithm>
#include <numeric>
#include <random>

#include "voxelmill/core/job.hpp"

namespace voxelmill::mosaic {
namespace {

/// Aliasing and the optics' distortion leave at least this error in a link.
constexpr double kLeastErrorPx = 0.015;
/// The stage counts as no better than this, so that it cannot bend what was measured.
constexpr double kLeastStageErrorPx = 4;
/// A link within this of the solution is never false.
constexpr double kTolerancePx = 2;

double middle_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The length of a difference, along the directions that a link knows to about a pixel.
double known_length(const Link& link, const Vector& difference) {
  return std::sqrt(std::max(difference.dot(blunted(link.information, 1) * difference), 0.0));
}

struct Spring {
  int64_t first, second;
  Vector offset;
  Square stiffness;
};

/// The normal equations of springs. Each tile is also tied, very loosely, to a place of rest.
class Springs {
 public:
  Springs(std::vector<Spring> springs, const Places& rest) : springs_(std::move(springs)), rest_(rest) {
    std::vector<Eigen::Triplet<double>> entries;
    const auto add = [&](int64_t row, int64_t column, const Square& block) {
      for (int i = 0; i < 9; ++i) entries.emplace_back(3 * row + i / 3, 3 * column + i % 3, block(i / 3, i % 3));
    };
    for (int64_t tile = 0; tile < std::ssize(rest); ++tile) add(tile, tile, 1e-8 * Square::Identity());
    for (const Spring& spring : springs_) {
      add(spring.first, spring.first, spring.stiffness);
      add(spring.second, spring.second, spring.stiffness);
      add(spring.second, spring.first, -spring.stiffness);
    }
    Eigen::SparseMatrix<double> normal(3 * std::ssize(rest), 3 * std::ssize(rest));
    normal.setFromTriplets(entries.begin(), entries.end());
    factors_.compute(normal.pruned());
  }

  Places solve() const {
    Places places = moves([&](const Spring& spring) -> Vector {
      return spring.stiffness * (spring.offset - rest_[spring.second] + rest_[spring.first]);
    });
    for (size_t tile = 0; tile < places.size(); ++tile) places[tile] += rest_[tile];
    return places;
  }

  /// How the tiles move under a force along each spring.
  Places moves(const std::function<Vector(const Spring&)>& force) const {
    check_cancelled();
    Eigen::VectorXd loads = Eigen::VectorXd::Zero(3 * std::ssize(rest_));
    for (const Spring& spring : springs_) {
      const Vector pull = force(spring);
      loads.segment<3>(3 * spring.second) += pull;
      loads.segment<3>(3 * spring.first) -= pull;
    }
    const Eigen::VectorXd solved = factors_.solve(loads);
    Places places(rest_.size());
    for (int64_t tile = 0; tile < std::ssize(places); ++tile) places[tile] = solved.segment<3>(3 * tile);
    return places;
  }

 private:
  std::vector<Spring> springs_;
  const Places& rest_;
  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> factors_;
};

Vector misfit(const Link& link, const Places& places) { return link.offset - places[link.second] + places[link.first]; }

std::vector<Link*> used_of(std::vector<Link>& links) {
  std::vector<Link*> used;
  for (Link& link : links) {
    if (link.verdict == Link::kUsed) used.push_back(&link);
  }
  return used;
}

double typical_misfit(const std::vector<Link*>& links, const Places& places) {
  std::vector<double> lengths;
  lengths.reserve(links.size());
  for (const Link* link : links) lengths.push_back(known_length(*link, misfit(*link, places)));
  return middle_of(std::move(lengths));
}

/// The stage's positions under the scale and turn that fit the links best. A few links change little.
Places calibrated(const Places& stage, const std::vector<Link*>& links) {
  Places places = stage;
  for (int round = 0; round < 8; ++round) {
    const double scale = 2 * std::max(typical_misfit(links, places), 0.5);
    // Scale and turn are expected within 2%.
    Square moments = std::pow(scale / 2 / 0.02, 2) * Square::Identity(), products = Square::Zero();
    for (const Link* link : links) {
      const Vector step = stage[link->second] - stage[link->first];
      const double weight = 1 / (1 + misfit(*link, places).squaredNorm() / (scale * scale));
      moments += weight * step * step.transpose();
      products += weight * (link->offset - step) * step.transpose();
    }
    const Square change = products * moments.inverse();
    for (size_t tile = 0; tile < stage.size(); ++tile) places[tile] = stage[tile] + change * (stage[tile] - stage[0]);
  }
  return places;
}

Vector stage_error(const std::vector<Link*>& links, const Places& stage) {
  Vector error;
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> sizes;
    sizes.reserve(links.size());
    for (const Link* link : links) sizes.push_back(std::abs(misfit(*link, stage)[axis]));
    error[axis] = 1.4826 * middle_of(std::move(sizes));
  }
  return error;
}

std::vector<Spring> stage_springs(const std::vector<Link>& links, const Places& stage, const Vector& stiffness) {
  std::vector<Spring> springs;
  springs.reserve(2 * links.size());
  for (const Link& link : links)
    springs.push_back({link.first, link.second, stage[link.second] - stage[link.first], stiffness.asDiagonal()});
  return springs;
}

std::vector<int64_t> groups_of(size_t count, const std::vector<Link*>& links) {
  std::vector<int64_t> leaders(count), sizes(count), order(count), groups(count);
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](int64_t tile) {
    while (leaders[tile] != tile) tile = leaders[tile] = leaders[leaders[tile]];
    return tile;
  };
  for (const Link* link : links) leaders[leader(link->second)] = leader(link->first);
  for (int64_t tile = 0; tile < std::ssize(leaders); ++tile) ++sizes[leader(tile)];
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t tile) { return sizes[tile]; });
  std::vector<int64_t> ranks(count);
  for (int64_t rank = 0; rank < std::ssize(order); ++rank) ranks[order[rank]] = rank;
  for (int64_t tile = 0; tile < std::ssize(leaders); ++tile) groups[tile] = ranks[leader(tile)];
  return groups;
}

/// A single loop does not tell which of its links is false. Those that match no better than the one that was dropped,
/// and that no other loop confirms, become as uncertain as the loop's error.
void doubt_rivals(const Link& dropped, const std::vector<Link*>& used, const Places& places) {
  for (Link* link : used) {
    const bool is_near = (places[link->first] - places[dropped.first]).norm() < 3 * dropped.offset.norm();
    if (!is_near || link->correlation > dropped.correlation + 0.05) continue;
    std::vector<Link*> others = used;
    std::erase(others, link);
    const std::vector<int64_t> groups = groups_of(places.size(), others);
    if (groups[dropped.first] != groups[dropped.second])
      link->information = blunted(link->information, misfit(dropped, places).norm());
  }
}

/// Reweights from the stage's places at an ever finer scale, so that a loop's error gathers in its least likely link.
void mark_contradicted(std::vector<Link>& links, const Places& stage, const Vector& error_px) {
  const std::vector<Link*> used = used_of(links);
  Places places = stage;
  double scale = std::max(2 * error_px.norm(), kTolerancePx);
  for (int round = 0; round < 12; ++round) {
    std::vector<Spring> springs = stage_springs(links, stage, Vector::Constant(1e-7));
    for (const Link* link : used) {
      const double weight = 1 / (1 + std::pow(known_length(*link, misfit(*link, places)) / scale, 2));
      springs.push_back({link->first, link->second, link->offset,
                         (link->is_weak ? 0.3 : 1) * weight * blunted(link->information, 1)});
    }
    places = Springs(std::move(springs), stage).solve();
    scale = std::max({scale / 2, kTolerancePx / 4, typical_misfit(used, places)});
  }
  const double tolerance = std::max(kTolerancePx, 5 * typical_misfit(used, places));
  for (Link* link : used) {
    if (known_length(*link, misfit(*link, places)) > tolerance) link->verdict = Link::kContradicted;
  }
  for (const Link* link : used) {
    if (link->verdict == Link::kContradicted) doubt_rivals(*link, used_of(links), places);
  }
}

/// By solving for random errors of the springs, which scales to any number of tiles.
std::vector<double> uncertainties(const Springs& springs, const std::vector<int64_t>& groups, bool is_flat) {
  constexpr int kDraws = 64;
  std::mt19937 random(1);
  const auto sign = [&] { return random() % 2 == 0 ? 1.0 : -1.0; };
  std::vector<double> errors(groups.size());
  for (int draw = 0; draw < kDraws; ++draw) {
    const Places moves = springs.moves([&](const Spring& spring) -> Vector {
      const Eigen::LLT<Square> root(spring.stiffness + 1e-9 * Square::Identity());
      const Vector signs{is_flat ? 0 : sign(), sign(), sign()};
      return root.matrixL() * signs;
    });
    Vector mean = Vector::Zero();
    for (size_t tile = 0; tile < groups.size(); ++tile) mean += groups[tile] == 0 ? moves[tile] : Vector::Zero();
    mean /= static_cast<double>(std::ranges::count(groups, 0));
    for (size_t tile = 0; tile < groups.size(); ++tile) errors[tile] += (moves[tile] - mean).squaredNorm() / kDraws;
  }
  for (double& error : errors) error = std::sqrt(error);
  return errors;
}

}  // namespace

Solution solve_network(const Places& given, std::vector<Link>& links) {
  const Places stage = calibrated(given, used_of(links));
  Solution solution{.stage_error_px = stage_error(used_of(links), stage)};
  for (Link* link : used_of(links)) {
    const bool is_far = (misfit(*link, stage).cwiseAbs().array() > 4 * solution.stage_error_px.array() + 3).any();
    if (link->is_weak && is_far) link->verdict = Link::kContradicted;
  }
  mark_contradicted(links, stage, solution.stage_error_px);

  const std::vector<Link*> used = used_of(links);
  solution.groups = groups_of(stage.size(), used);
  const bool is_flat = std::ranges::all_of(used, [](const Link* link) { return link->information(0, 0) < 1e-9; });
  const auto loops = static_cast<double>(std::ssize(used) - std::ssize(stage) + std::ranges::max(solution.groups) + 1);
  // A tile has several neighbours, which share its one error on the stage.
  const Vector stage_stiffness = 0.5 * solution.stage_error_px.cwiseMax(kLeastStageErrorPx).cwiseAbs2().cwiseInverse();
  // The error that is added to every link grows until the loops close within it.
  for (double error_px = kLeastErrorPx;; error_px *= 1.5) {
    std::vector<Spring> all = stage_springs(links, stage, stage_stiffness);
    for (const Link* link : used)
      all.push_back({link->first, link->second, link->offset, blunted(link->information, error_px)});
    const Springs springs(std::move(all), stage);
    solution.places = springs.solve();
    double strain = 0;
    for (const Link* link : used) {
      const Vector left = misfit(*link, solution.places);
      strain += left.dot(blunted(link->information, error_px) * left);
    }
    if (loops > 0 && strain > 1.2 * (is_flat ? 2 : 3) * loops && error_px < kTolerancePx) continue;
    solution.uncertainty_px = uncertainties(springs, solution.groups, is_flat);
    return solution;
  }
}

}  // namespace voxelmill::mosaic
