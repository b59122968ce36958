#include <fmt/format.h>

#include "voxelmill/cli/file_job.hpp"
#include "voxelmill/cli/json_output.hpp"
#include "voxelmill/pixel/statistics.hpp"

namespace voxelmill::cli {

Command statistics_command() {
  const auto reading = std::make_shared<Described<ReadOptions>>();
  const auto options = std::make_shared<Described<StatisticsOptions>>();
  const auto run = [=](const std::vector<std::string>& paths, const CommonOptions& common) {
    const Statistics found = statistics(open(paths[0], reading->values), options->values, execution_of(common));
    if (common.json) {
      return print_json({{"count", found.count},
                         {"minimum", found.minimum},
                         {"maximum", found.maximum},
                         {"mean", found.mean},
                         {"percentiles", found.percentiles}});
    }
    fmt::print("count    {}\nminimum  {:.9g}\nmaximum  {:.9g}\nmean     {:.9g}\n", found.count, found.minimum,
               found.maximum, found.mean);
    for (size_t i = 0; i < found.percentiles.size(); ++i) {
      fmt::print("{:<8} {:.9g}\n", fmt::format("{}%", options->values.percentiles[i]), found.percentiles[i]);
    }
  };
  return {"statistics",
          "Pixels",
          "Show the minimum, maximum, mean and percentiles of an image's finite values",
          {{"FILE", "The image or stack"}},
          {{"Options", &options->list, nullptr}, {"Files", &reading->list, nullptr}},
          run};
}

}  // namespace voxelmill::cli
