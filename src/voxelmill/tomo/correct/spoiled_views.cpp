#include "voxelmill/tomo/correct/spoiled_views.hpp"

#include <algorithm>

#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// The mean over the rows that both have.
double mass_distance(const std::vector<double>& first, const std::vector<double>& second) {
  double sum = 0, count = 0;
  for (size_t row = 0; row < first.size(); ++row) {
    if (std::isfinite(first[row] - second[row])) sum += std::abs(first[row] - second[row]), count += 1;
  }
  return count > 0 ? sum / count : 0;
}

std::vector<double> usual_masses(const Survey& survey) {
  std::vector<double> usual;
  for (size_t row = 0; row < survey[0].masses.size(); ++row) {
    std::vector<double> masses;
    for (const ViewSurvey& view : survey) masses.push_back(view.masses[row]);
    usual.push_back(median_of(masses));
  }
  return usual;
}

}  // namespace

Shape unlit_views(const Survey& survey, bool is_of_light) {
  std::vector<double> means;
  for (const ViewSurvey& view : survey) means.push_back(view.mean);
  const double least = is_of_light ? std::max(0.03 * quantile(means, 0.9), 1e-4) : -HUGE_VAL;
  Shape unlit;
  for (int64_t view = 0; view < std::ssize(survey); ++view) {
    if (!(means[view] > least)) unlit.push_back(view);
  }
  return unlit;
}

Shape outlying_views(const Survey& survey, const std::vector<double>& angles_deg) {
  const int64_t count = std::ssize(survey);
  if (count < 10) return {};
  const Coverage coverage = coverage_of(angles_deg, 360);
  const auto masses_at = [&](int64_t rank) -> const std::vector<double>& {
    return survey[coverage.order[rank]].masses;
  };
  const auto angle_at = [&](int64_t rank) { return coverage.positions[coverage.order[rank]]; };
  const std::vector<double> usual = usual_masses(survey);
  std::vector<double> changes, oddness;
  for (int64_t rank = 0; rank < count; ++rank) {
    if (rank > 0) changes.push_back(mass_distance(masses_at(rank - 1), masses_at(rank)));
    oddness.push_back(mass_distance(masses_at(rank), usual));
  }
  const double jump = std::max(10 * median_of(changes), 0.3 * mass_distance(usual, std::vector<double>(usual.size())));
  if (!(jump > 0)) return {};
  const double widest_step = std::max(4 * coverage.arc / static_cast<double>(count), 5.0);

  // Walks outwards from the most ordinary view.
  Shape outlying;
  const int64_t start = std::ranges::min_element(oddness) - oddness.begin();
  for (const int64_t step : {-1, 1}) {
    Shape run;
    int64_t sound = start;
    for (int64_t rank = start + step; rank >= 0 && rank < count; rank += step) {
      const bool is_like = mass_distance(masses_at(rank), masses_at(sound)) <= jump;
      const bool follows_gap = run.empty() && std::abs(angle_at(rank) - angle_at(sound)) > widest_step;
      if (!is_like && !follows_gap && std::ssize(run) < count / 10) {
        run.push_back(coverage.order[rank]);
        continue;
      }
      if (is_like) outlying.insert(outlying.end(), run.begin(), run.end());
      run.clear();
      sound = rank;
    }
    outlying.insert(outlying.end(), run.begin(), run.end());
  }
  std::ranges::sort(outlying);
  return outlying;
}

}  // namespace voxelmill::tomo
