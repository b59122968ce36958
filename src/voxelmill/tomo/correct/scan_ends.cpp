#include "voxelmill/tomo/correct/scan_ends.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

constexpr int64_t kLeastViewsToJudge = 36, kLeastBlocksToJudge = 16;
/// How many times better one mirror image must fit than the other.
constexpr double kClearRatio = 3;

/// For each sampled row, the slopes between its blocks, which a change of the beam leaves alone.
using ViewSlopes = std::vector<std::vector<double>>;

ViewSlopes slopes_of_view(const ViewSurvey& view) {
  ViewSlopes rows;
  for (const std::vector<float>& blocks : view.blocks) {
    std::vector<double>& slopes = rows.emplace_back();
    for (size_t i = 0; i + 3 < blocks.size(); ++i)
      slopes.push_back(blocks[i + 3] + blocks[i + 2] - blocks[i + 1] - blocks[i]);
  }
  return rows;
}

/// The mean square of the difference between one view and another, whose slope at i is `sign` times the one at
/// `origin` + `sign` · i.
double misfit_of_views(const ViewSlopes& one, const ViewSlopes& other, double origin = 0, int sign = 1) {
  double squares = 0, count = 0;
  for (size_t row = 0; row < one.size(); ++row) {
    const auto length = static_cast<int>(one[row].size());
    for (int i = 0; i < length; ++i) {
      const double place = origin + sign * i;
      if (place < 0 || place >= length - 1) continue;
      const auto before = static_cast<size_t>(place);
      const double there = std::lerp(other[row][before], other[row][before + 1], place - std::floor(place));
      const double difference = one[row][i] - sign * there;
      if (std::isfinite(difference)) squares += difference * difference, count += 1;
    }
  }
  return squares / count;
}

/// The least for any axis in the middle quarter of the detector.
double mirrored_misfit(const ViewSlopes& one, const ViewSlopes& other) {
  constexpr int kPlaces = 256;
  const auto last = static_cast<double>(one[0].size() - 1);
  double least = NAN;
  for (int i = 0; i <= kPlaces; ++i)
    least = std::fmin(least, misfit_of_views(one, other, last * (0.75 + 0.5 * i / kPlaces), -1));
  return least;
}

/// 180 or 360 if the angles step through that arc in order, and otherwise 0.
int whole_arc_of(const std::vector<double>& angles_deg) {
  const std::vector<double> steps = steps_of(angles_deg);
  const double step = median_of(steps), span = std::abs(angles_deg.back() - angles_deg.front());
  const size_t middle = angles_deg.size() / 2;
  if (!(std::abs(angles_deg[middle] - angles_deg.front() - static_cast<double>(middle) * step) < std::abs(step)))
    return 0;
  for (const int arc : {180, 360}) {
    if (std::abs(arc - span) < 1.5 * std::abs(step)) return arc;
  }
  return 0;
}

}  // namespace

ScanEnds judge_ends(const Survey& survey, const std::vector<double>& angles_deg) {
  const int64_t count = std::ssize(survey);
  if (count < kLeastViewsToJudge || std::ssize(survey[0].blocks[0]) < kLeastBlocksToJudge) return ScanEnds::kNoFault;
  const int arc = whole_arc_of(angles_deg);
  if (arc == 0) return ScanEnds::kNoFault;
  const auto between = [&](int64_t one, int64_t other) {
    return misfit_of_views(slopes_of_view(survey[one]), slopes_of_view(survey[other]));
  };
  // What noise and one step do to a view, and what a good part of a turn does.
  const double near = std::max({between(0, 1), between(1, 2), between(count - 2, count - 1)});
  const double far = (between(0, count / 5) + between(0, count / 3) + between(count - 1, 2 * count / 3)) / 3;
  if (!(far > 10 * near)) return ScanEnds::kNoFault;

  const ViewSlopes first = slopes_of_view(survey[0]);
  const double to_last = between(0, count - 1);
  const double mirror_at_end = mirrored_misfit(first, slopes_of_view(survey[count - 1]));
  const double mirror_halfway = mirrored_misfit(first, slopes_of_view(survey[count / 2]));
  if (arc == 180) {
    const bool comes_round = to_last < 3 * near + 0.02 * far && mirror_at_end > kClearRatio * (mirror_halfway + near);
    return comes_round ? ScanEnds::kFullTurn : ScanEnds::kNoFault;
  }
  if (!(to_last > 10 * near && to_last > 0.1 * far)) return ScanEnds::kNoFault;
  const bool ends_mirrored = std::min(mirror_halfway, to_last) > kClearRatio * (mirror_at_end + near);
  return ends_mirrored ? ScanEnds::kOnlyHalfTurn : ScanEnds::kApart;
}

}  // namespace voxelmill::tomo
