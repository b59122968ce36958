#include "voxelmill/jobs/recon/method.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/iterative/cgls.hpp"
#include "voxelmill/tomo/iterative/sart.hpp"
#include "voxelmill/tomo/iterative/tv.hpp"

namespace voxelmill {
namespace {

template <class Options>
Options options_of(MethodChoice choice, const GridOptions& grid, const std::shared_ptr<ResidualLog>& log) {
  Options options{.grid = grid};
  if constexpr (requires { options.iteration; }) options.iteration.log = log;
  if (choice.method == "sart" && !choice.sweeps) std::swap(choice.sweeps, choice.iterations);
  OptionList given, taken;
  choice.describe(given), options.describe(taken);
  for (const Option& option : given.all()) {
    const std::string text = to_text(option.get());
    if (option.name == "method" || text == "none" || text == "auto") continue;
    const auto named = [&](const Option& other) { return other.name == option.name; };
    require(std::any_of(taken.all().begin(), taken.all().end(), named), "{} is set, but the method {} does not take it",
            option.name, choice.method);
    taken.find(option.name).set(option.get());
  }
  return options;
}

}  // namespace

void MethodChoice::describe(OptionList& list) {
  list.add("method", method, "How to reconstruct").one_of({"fbp", "gridrec", "sart", "sirt", "cgls", "tv"});
  list.add("filter", filter, "For fbp and gridrec; ramp if not given")
      .one_of({"auto", "ramp", "shepp-logan", "cosine", "hann"});
  list.add("pad", pad, "For fbp and gridrec: detector widths over which each edge fades out");
  list.add("iterations", iterations, "For the other methods: passes through all views");
  list.add("sweeps", sweeps, "For sart: the same as iterations");
  list.add("subsets", subsets, "For sart: updates in a sweep");
  list.add("relaxation", relaxation, "For sart and sirt: the share of each correction that is applied");
  list.add("weight", weight, "For tv: the strength of the smoothing");
  list.add("nonnegative", nonnegative, "For sart, sirt and tv: hold pixels at or above zero; true if not given");
  list.add("lower", lower, "For sart, sirt and tv: the lowest value of a pixel");
  list.add("upper", upper, "For sart, sirt and tv: the highest value of a pixel");
  list.add("tolerance", tolerance, "Stop iterating once the relative residual is this low");
}

StagePtr MethodChoice::build(const StagePtr& sinogram, const Geometry& geometry, const GridOptions& grid,
                             const std::shared_ptr<ResidualLog>& log) const {
  if (method == "gridrec") return gridrec(sinogram, geometry, options_of<FbpOptions>(*this, grid, log));
  if (method == "sart") return sart(sinogram, geometry, options_of<SartOptions>(*this, grid, log));
  if (method == "sirt") return sirt(sinogram, geometry, options_of<SirtOptions>(*this, grid, log));
  if (method == "cgls") return cgls(sinogram, geometry, options_of<CglsOptions>(*this, grid, log));
  if (method == "tv") return tv(sinogram, geometry, options_of<TvOptions>(*this, grid, log));
  return fbp(sinogram, geometry, options_of<FbpOptions>(*this, grid, log));
}

}  // namespace voxelmill
