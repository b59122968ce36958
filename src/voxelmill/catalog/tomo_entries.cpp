#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/jobs/recon/recon.hpp"
#include "voxelmill/jobs/recon/with_geometry.hpp"
#include "voxelmill/tomo/analytic/fbp.hpp"
#include "voxelmill/tomo/correct/attenuation.hpp"
#include "voxelmill/tomo/correct/paganin.hpp"
#include "voxelmill/tomo/correct/stripes.hpp"
#include "voxelmill/tomo/iterative/cgls.hpp"
#include "voxelmill/tomo/iterative/sart.hpp"
#include "voxelmill/tomo/iterative/tv.hpp"

namespace voxelmill {
namespace {

constexpr const char* kGroup = "Tomography";

/// A method of reconstruction: an operation of its own, and a choice of recon's.
template <class Options>
CatalogEntry solver(std::string name, std::string summary, Solve<Options> function) {
  const auto build = [function](StagePtr sinogram, const WithGeometry<Options>& options, Context& context) {
    return solve_with(function, sinogram, options, context);
  };
  return {std::move(name),    kGroup,
          std::move(summary), operation_with<WithGeometry<Options>>(build),
          "sinogram",         Iterative<Options> ? Role::kIterative : Role::kAnalytic};
}

}  // namespace

std::vector<CatalogEntry> tomo_entries() {
  return {
      {"recon", kGroup, "Reconstruct a volume from a raw scan", operation_of<ReconOptions>(recon)},
      {"attenuation", kGroup, "Turn a scan's counts into line integrals, with flats and darks",
       operation_of<AttenuationOptions>(attenuation)},
      {"remove_stripes", kGroup, "Remove from sinograms the stripes that become rings",
       operation_of<StripeOptions>(remove_stripes)},
      {"paganin", kGroup, "Retrieve the phase of projections, giving attenuation",
       operation_of<PaganinOptions>(paganin)},
      {"project", kGroup, "Take the line integrals of an image or a volume", operation_of(project_with)},
      {"backproject", kGroup, "Apply the exact transpose of project, which is no reconstruction",
       operation_of(backproject_with), "sinogram"},
      solver<FbpOptions>("fbp", "Reconstruct a sinogram by filtered backprojection, or by FDK for a cone", fbp),
      solver<FbpOptions>("gridrec", "Reconstruct a parallel sinogram through the Fourier transform", gridrec),
      solver<SartOptions>("sart", "Reconstruct a sinogram by updates for one view or subset after another", sart),
      solver<SirtOptions>("sirt", "Reconstruct a sinogram by updates for all views at once", sirt),
      solver<CglsOptions>("cgls", "Reconstruct a sinogram by least squares, with conjugate gradients", cgls),
      solver<TvOptions>("tv", "Reconstruct a sinogram of few views or limited angles, with total variation", tv),
  };
}

}  // namespace voxelmill
