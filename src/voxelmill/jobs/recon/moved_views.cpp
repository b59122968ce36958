#include "voxelmill/jobs/recon/moved_views.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/text/text_file.hpp"

namespace voxelmill {

namespace {

bool titles_rows(const std::string& title) {
  return std::ranges::any_of(split(lower_case(title), " _-()[]/"), [](const std::string& word) {
    return word == "row" || word == "rows" || word == "y" || word == "dy" || word == "vertical";
  });
}

}  // namespace

std::optional<tomo::Misplacement> given_shifts(const ScanGeometry& given, int64_t count, const Shape& kept,
                                               int factor) {
  require(given.shifts.empty() || given.shifts_px.empty(), "give only one of shifts and shifts_px");
  std::vector<double> pairs = given.shifts_px;
  if (!given.shifts.empty()) {
    const NumberTable table = read_table(given.shifts);
    const size_t of_bins = !table.titles.empty() && titles_rows(table.titles[0]) ? 1 : 0;
    for (const std::vector<double>& row : table.rows) {
      require(row.size() == 2, "{} has {} columns; it needs two, the bins and the rows by which each view moved",
              given.shifts, row.size());
      pairs.insert(pairs.end(), {row[of_bins], row[1 - of_bins]});
    }
  }
  if (pairs.empty()) return std::nullopt;
  require(std::ssize(pairs) == 2 * count, "there are shifts for {:g} views, but the scan has {} projections",
          static_cast<double>(pairs.size()) / 2, count);
  tomo::Misplacement misplacement;
  for (const int64_t view : kept) {
    misplacement.bins.push_back(pairs[2 * view] / factor);
    misplacement.rows.push_back(pairs[2 * view + 1] / factor);
  }
  return misplacement;
}

void report_shifts(const tomo::Misplacement& misplacement, int64_t count, const Shape& kept, int factor,
                   Report& report) {
  std::vector pairs(count, std::vector<double>(2));
  Chart chart{"How far the views had moved", "view that is used", {{"bins"}, {"rows"}}};
  double square = 0;
  for (size_t at = 0; at < kept.size(); ++at) {
    const std::vector<double>& pair =
        pairs[kept[at]] = {misplacement.bins[at] * factor, misplacement.rows[at] * factor};
    for (size_t axis = 0; axis < 2; ++axis)
      chart.lines[axis].values.push_back(pair[axis]), square += pair[axis] * pair[axis];
  }
  report.set("shifts_px", pairs);
  report.charts.push_back(std::move(chart));
  report.notes.push_back(fmt::format("the views are moved back by {:.3g} pixels, as a root mean square",
                                     std::sqrt(square / static_cast<double>(kept.size()))));
}

}  // namespace voxelmill
