#include "voxelmill/align/stack/sections.hpp"

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <atomic>

#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kNeighbours = 3;
/// The standard deviation, in slices, of the window in which the trend is a straight line.
constexpr double kTrendSlices = 6;

struct Tie {
  int64_t from, to;
  Finding found;
};

std::vector<Tie> match_neighbours(const Frames& frames, const RegisterOptions& options,
                                  const Expectations& expectations, const FramesDone& done) {
  std::vector<std::vector<Tie>> each(frames.length());
  std::atomic<int64_t> count = 0;
  const auto match = [&](Queue& queue, int64_t from) {
    const Reference reference(queue, frames.at(queue, from), options, expectations);
    for (int64_t to = from + 1; to <= std::min(from + kNeighbours, frames.length() - 1); ++to)
      each[from].push_back({from, to, reference.find(queue, frames.at(queue, to), Matrix())});
    ++count;
  };
  frames.in_parallel(frames.length(), match, [&] { done(count); });
  std::vector<Tie> ties;
  for (const auto& own : each) ties.insert(ties.end(), own.begin(), own.end());
  return ties;
}

/// Under kAuto, slices turn if several are clearly turned against the next. Structure alone turns them slightly.
std::vector<Tie> ties_under_one_model(const Frames& frames, const Target& start, const FramesDone& done) {
  const RegisterOptions& options = start.options;
  const double least_sigma = start.expectations.least_sigma;
  std::vector<Tie> ties = match_neighbours(
      frames, options, {.other_contrast = start.expectations.other_contrast, .least_sigma = least_sigma}, done);
  if (options.model != Model::kAuto) return ties;
  const Extent extent = frames.extent();
  const auto unturned = [&](const Tie& tie) { return reduced(Model::kShift, tie.found.matrix, extent.centre()); };
  const auto is_turned = [&](const Tie& tie) {
    return tie.found.ok && extent.corner_distance(tie.found.matrix, unturned(tie)) > 8 * tie.found.uncertainty_px;
  };
  const auto is_next = [&](const Tie& tie) {
    return tie.to == tie.from + 1 && tie.found.ok && tie.found.model == Model::kRigid;
  };
  if (std::ranges::any_of(ties, is_turned) && 4 * std::ranges::count_if(ties, is_next) > frames.length())
    return match_neighbours(frames, options, {.rotation = true, .least_sigma = least_sigma}, done);
  for (Tie& tie : ties) {
    if (is_turned(tie)) continue;
    tie.found.matrix = unturned(tie);
    tie.found.model = Model::kShift;
  }
  return ties;
}

/// Places each slice through the most certain ties. `starts` gets the first of each group that is tied to no earlier
/// slice; it stays where the slices before it ended.
std::vector<Finding> chained(const std::vector<Tie>& ties, int64_t length, std::vector<int64_t>& starts) {
  std::vector<Finding> slices(length, failed_finding("the slice matches none of its neighbours"));
  std::vector<std::vector<const Tie*>> ties_of(length);
  for (const Tie& tie : ties) {
    if (!tie.found.ok) continue;
    ties_of[tie.from].push_back(&tie);
    ties_of[tie.to].push_back(&tie);
  }
  Matrix latest;
  for (int64_t first = 0; first < length; ++first) {
    if (slices[first].ok) latest = slices[first].matrix;
    if (slices[first].ok || ties_of[first].empty()) continue;
    starts.push_back(first);
    slices[first] = reference_finding();
    slices[first].matrix = latest;
    std::multimap<double, const Tie*> frontier;
    const auto reach_from = [&](int64_t slice) {
      for (const Tie* tie : ties_of[slice]) frontier.emplace(tie->found.uncertainty_px, tie);
    };
    for (reach_from(first); !frontier.empty();) {
      const Tie& tie = *frontier.extract(frontier.begin()).mapped();
      const bool is_forward = !slices[tie.to].ok;
      const int64_t next = is_forward ? tie.to : tie.from;
      if (slices[next].ok) continue;
      slices[next] = tie.found;
      slices[next].matrix =
          is_forward ? tie.found.matrix * slices[tie.from].matrix : tie.found.matrix.inverse() * slices[tie.to].matrix;
      reach_from(next);
    }
  }
  return slices;
}

/// One step of least squares on all ties. What each leaves over is near the identity, where transforms simply add.
void adjust(std::vector<Finding>& slices, const std::vector<Tie>& ties, const std::vector<int64_t>& starts, Model model,
            const Extent& extent) {
  const auto length = static_cast<Eigen::Index>(slices.size());
  std::vector<Eigen::Triplet<double>> entries;
  Eigen::MatrixXd right = Eigen::MatrixXd::Zero(length, 8);
  for (const auto& [from, to, found] : ties) {
    if (!found.ok) continue;
    const Matrix rest = slices[to].matrix.inverse() * found.matrix * slices[from].matrix;
    const double spread = std::hypot(found.uncertainty_px, 0.01), off = extent.corner_distance(rest, {}) / (3 * spread);
    const double weight = 1 / (spread * spread * (1 + off * off));
    for (const auto& [row, column] : {std::pair{from, to}, {to, from}}) {
      entries.emplace_back(row, row, weight);
      entries.emplace_back(row, column, -weight);
    }
    const Matrix unit = (extent.to_unit * rest * extent.from_unit).normalized();
    for (int k = 0; k < 8; ++k) {
      right(to, k) += weight * (unit[k] - Matrix()[k]);
      right(from, k) -= weight * (unit[k] - Matrix()[k]);
    }
  }
  for (int64_t i = 0; i < length; ++i) {
    if (!slices[i].ok || std::ranges::binary_search(starts, i)) entries.emplace_back(i, i, 1);
  }
  Eigen::SparseMatrix<double> left(length, length);
  left.setFromTriplets(entries.begin(), entries.end());
  const Eigen::MatrixXd changes = Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>>(left).solve(right);
  for (int64_t i = 0; i < length; ++i) {
    Matrix change;
    for (int k = 0; k < 8; ++k) change[k] += changes(i, k);
    slices[i].matrix = reduced(model, slices[i].matrix * extent.from_unit * change * extent.to_unit, extent.centre());
  }
}

/// `values` less the steps that stand far out from the others, which are jumps of the stage or lone bad slices.
std::vector<double> without_jumps(const std::vector<double>& values, double least) {
  std::vector<double> steps(values.size() - 1), smooth{values[0]};
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = values[i + 1] - values[i];
  const double usual = quantile(steps, 0.5);
  const double limit = std::max(least, 4 * quantile(steps, 0.8, [&](double step) { return std::abs(step - usual); }));
  for (const double step : steps) smooth.push_back(smooth.back() + (std::abs(step - usual) > limit ? usual : step));
  return smooth;
}

struct Trend {
  std::vector<double> values;
  double jitter = 0;  ///< The variance about it.
};

/// The slow part of values at `places`, counted from the first. `usual` is the most that structure tends to move in one
/// slice: a trend that jitter alone could give, and that is far more than that, is not believed.
Trend trend_of(const std::vector<int64_t>& places, const std::vector<double>& raw, double usual) {
  const std::vector<double> values = without_jumps(raw, 3 * usual);
  const int64_t count = std::ssize(values), reach = std::lround(4 * kTrendSlices);
  std::vector<double> trend(count);
  double jitter = 0, speed = 0;
  for (int64_t i = 0; i < count; ++i) {
    NormalEquations line{.size = 2};
    for (int64_t j = std::max<int64_t>(i - reach, 0); j < std::min(i + reach + 1, count); ++j) {
      const double apart = static_cast<double>(j - i) / kTrendSlices;
      line.add({1, static_cast<double>(places[j] - places[i])}, values[j], std::exp(-apart * apart / 2));
    }
    const NormalEquations::Vector fit = line.solve().value_or(NormalEquations::Vector{values[i]});
    trend[i] = fit[0];
    jitter += std::pow(values[i] - fit[0], 2) / static_cast<double>(count);
    speed += fit[1] * fit[1] / static_cast<double>(count);
  }
  // The variance of the slope of a line through so many slices.
  const double chance = 12 * jitter / std::pow(std::min(static_cast<double>(count), 3 * kTrendSlices), 3);
  const double real = std::max(0.1 * usual * usual, speed - 4 * chance), first = trend[0];
  for (double& value : trend) value = (value - first) * real / (real + chance);
  return {trend, jitter};
}

void keep_trend(std::vector<Finding>& slices, Model model, const Extent& extent) {
  std::vector<int64_t> places;
  std::vector<double> xs, ys, sizes;
  for (int64_t i = 0; i < std::ssize(slices); ++i) {
    if (!slices[i].ok) continue;
    const Point middle = slices[i].matrix.inverse()(extent.centre());
    places.push_back(i);
    xs.push_back(middle.x);
    ys.push_back(middle.y);
    sizes.push_back(-std::log(std::abs(slices[i].matrix.determinant())) / 2);
  }
  // A line through three slices is mostly their jitter.
  if (places.size() < 5) return;
  const Trend x = trend_of(places, xs, 1), y = trend_of(places, ys, 1),
              size = trend_of(places, sizes, 1 / extent.radius);
  // Some of the jitter stays in the trend, but no more than passes for structure.
  const double leak_px = std::min(0.25 * std::sqrt(x.jitter + y.jitter), 1.0);
  for (size_t k = 0; k < places.size(); ++k) {
    const Matrix trend = Matrix::translation(x.values[k], y.values[k]) * extent.from_unit *
                         Matrix::scaling(std::exp(size.values[k])) * extent.to_unit;
    slices[places[k]].matrix = tidied(model, slices[places[k]].matrix * trend);
    slices[places[k]].uncertainty_px = std::hypot(slices[places[k]].uncertainty_px, leak_px);
  }
}

}  // namespace

std::vector<Finding> align_sections(const Frames& frames, const Target& start, const FramesDone& done) {
  const std::vector<Tie> ties = ties_under_one_model(frames, start, done);
  std::vector<int64_t> starts;
  std::vector<Finding> slices = chained(ties, frames.length(), starts);
  if (starts.empty()) {
    slices[start.anchor] = start.sample.at(start.anchor);
    return slices;
  }
  const Extent extent = frames.extent();
  for (int round = 0; round < 4; ++round) adjust(slices, ties, starts, start.options.model, extent);
  keep_trend(slices, start.options.model, extent);
  const Matrix from_first = slices[starts[0]].matrix.inverse();
  for (Finding& slice : slices) {
    slice.matrix = tidied(start.options.model, slice.matrix * from_first);
    slice.keeps_matrix = slice.ok;
    limit_uncertainty(slice, start.options);
  }
  slices[starts[0]] = reference_finding();
  for (size_t i = 1; i < starts.size(); ++i) {
    const Matrix matrix = slices[starts[i]].matrix;
    slices[starts[i]] = failed_finding("the slice matches none of those before it; those after it are aligned to it");
    slices[starts[i]].matrix = matrix;
    slices[starts[i]].keeps_matrix = true;
  }
  return slices;
}

}  // namespace voxelmill
