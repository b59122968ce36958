#pragma once
// The projectors and solvers as operations, whose geometry is an option.

#include "voxelmill/jobs/operation.hpp"
#include "voxelmill/tomo/iterative/iterative.hpp"
#include "voxelmill/tomo/project/project.hpp"

namespace voxelmill {

template <class Options>
struct WithGeometry {
  GeometrySource geometry;
  Options own;

  void describe(OptionList& list) {
    list.add("geometry", geometry, "Where the rays go: a geometry file, or in Python also a beam").required();
    own.describe(list);
  }
};

template <class Options>
using Solve = StagePtr (*)(const StagePtr&, const Geometry&, const Options&);

template <class Options>
concept Iterative = requires(Options options) {
  options.iteration;
};

/// The geometry of a sinogram. Where `grid` is at its defaults, a geometry file's grid takes its place.
Geometry geometry_for(const Layout& sinogram, const GeometrySource& source, GridOptions& grid);
Report report_of(const ResidualLog& log);

template <class Options>
Outcome solve_with(Solve<Options> function, const StagePtr& sinogram, WithGeometry<Options> options, Context& context) {
  const Geometry geometry = geometry_for(sinogram->layout(), options.geometry, options.own.grid);
  std::function<Report()> report;
  if constexpr (Iterative<Options>) {
    if (context.wants_report) {
      const auto log = options.own.iteration.log = std::make_shared<ResidualLog>();
      report = [log] { return report_of(*log); };
    }
  }
  return {function(sinogram, geometry, options.own), report};
}

/// A geometry file says nothing of the detector, which is then as wide and as high as the image.
StagePtr project_with(StagePtr image, const WithGeometry<ProjectOptions>& options);
StagePtr backproject_with(StagePtr sinogram, const WithGeometry<GridOptions>& options);

}  // namespace voxelmill
