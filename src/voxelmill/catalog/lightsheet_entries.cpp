#include "voxelmill/catalog/entries.hpp"
#include "voxelmill/lightsheet/beads.hpp"
#include "voxelmill/lightsheet/deconvolve.hpp"
#include "voxelmill/lightsheet/deskew.hpp"

namespace voxelmill {
namespace {

/// A PSF from a file is taken to be as the microscope recorded it.
class DeconvolveOperation : public Operation {
 public:
  DeconvolveOperation() { options_.describe(list_); }

 private:
  Outcome make(StagePtr input, Context& context) override {
    DeconvolveOptions options = options_;
    for (std::optional<bool>* step : {&options.psf_remove_background, &options.psf_center, &options.psf_resample}) {
      *step = step->value_or(is_from_file("psf"));
    }
    return deconvolve_and_report(std::move(input), options, context.execution);
  }

  DeconvolveOptions options_;
};

}  // namespace

std::vector<CatalogEntry> lightsheet_entries() {
  return {
      {"deskew", "Light sheet", "Turn a stage-scanned acquisition into a true volume",
       operation_of<DeskewOptions>(deskew)},
      {"deconvolve", "Light sheet", "Undo a known blur in 2D or 3D, by Richardson-Lucy iterations",
       [] { return std::make_unique<DeconvolveOperation>(); }},
      {"average_beads", "Light sheet", "Make a PSF from a field of beads", operation_of(average_beads)},
      {"model_psf", "Light sheet", "Compute a microscope's PSF at an image's voxel size",
       operation_of<PsfModelOptions>(model_psf)},
  };
}

}  // namespace voxelmill
