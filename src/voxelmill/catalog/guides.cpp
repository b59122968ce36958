#include "voxelmill/catalog/guides.hpp"

#include <array>

#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

struct GuideText {
  std::string_view operation, example, main_options;
};

constexpr auto kGuides = std::to_array<GuideText>({
    {"align", "movie.tif aligned.tif --report movie.html", "model reference channel canvas transforms"},
    {"warp", "green.tif aligned.tif --transforms drift.json", "transforms matrix interpolation"},
    {"register", "reference.tif moving.tif --transforms found.json", "model transforms"},
    {"sift", "frame.tif --keypoints points.csv", "keypoints max_keypoints"},
    {"stitch", "slide.czi slide.zarr --report slide.html", "grid overlap snake positions channel"},

    {"denoise", "noisy.tif clean.tif --report clean.html", "strength removed"},
    {"bilateral", "in.tif out.tif --radius 3 --sigma-range 100"},
    {"gaussian", "in.tif out.tif --sigma 1.5"},
    {"convolve", "in.tif out.tif --kernel kernel.npy"},
    {"median", "in.tif out.tif --radius 2"},
    {"remove_outliers", "in.tif out.tif --threshold 500"},
    {"in_range", "photo.png mask.png --low 0,0,120 --high 90,90,255"},
    {"flat_field", "in.tif out.tif --flat flat.tif --dark dark.tif"},
    {"rescale", "in.tif out.tif --dtype uint8 --in-range 100,4000"},
    {"threshold", "in.tif mask.tif --level 300"},
    {"add", "in.tif out.tif --other more.tif"},
    {"subtract", "in.tif out.tif --other dark.tif"},
    {"minimum", "in.tif out.tif --other 4095"},
    {"maximum", "in.tif out.tif --other 0"},
    {"blend", "in.tif out.tif --other second.tif --fraction 0.3"},
    {"statistics", "in.tif --percentiles 1,50,99"},
    {"resize", "in.tif out.tif --shape 512,512"},
    {"bin", "in.tif out.tif --factor 4"},
    {"reduce", "volume.tif projection.tif --along Z"},
    {"crop", "in.tif out.tif --start 100,200 --shape 512,512"},
    {"pad", "in.tif out.tif --before 16 --mode reflect"},
    {"resample_sphere", "in.npy out.npy --grid 64,128 --to-grid 256,512"},
    {"convert", "cells.czi cells.zarr"},
    {"preview", "cells.czi cells.png"},

    {"recon", "scan.h5 volume.tif --report scan.html", "method center sweep slices bin delta_beta dtype"},
    {"attenuation", "scan.h5 sinogram.h5", "flat dark"},
    {"remove_stripes", "sinogram.h5 cleaned.h5", "radius"},
    {"paganin", "transmission.h5 out.h5 --delta-beta 100 --energy-kev 25 --distance-mm 200"},
    {"project", "volume.tif sinogram.tif --geometry cone.toml"},
    {"backproject", "sinogram.tif volume.tif --geometry cone.toml"},
    {"fbp", "sinogram.tif volume.tif --geometry cone.toml", "geometry filter size"},
    {"gridrec", "sinogram.tif volume.tif --geometry parallel.toml", "geometry filter size"},
    {"sart", "sinogram.tif volume.tif --geometry fan.toml --sweeps 5", "geometry sweeps size"},
    {"sirt", "sinogram.tif volume.tif --geometry fan.toml --iterations 100", "geometry iterations size"},
    {"cgls", "sinogram.tif volume.tif --geometry fan.toml --iterations 20", "geometry iterations size"},
    {"tv", "sinogram.tif volume.tif --geometry fan.toml", "geometry iterations weight size"},

    {"deskew", "raw.tif volume.tif --angle-deg 30 --step-um 0.4 --pixel-size-um 0.104",
     "angle_deg pixel_size_um step_um rotate"},
    {"deconvolve", "volume.tif sharp.tif --psf beads.tif", "psf iterations microscope aperture wavelength_nm"},
    {"average_beads", "beads.tif psf.tif"},
    {"model_psf", "volume.tif psf.tif --microscope widefield --aperture 1.2 --wavelength-nm 520",
     "microscope aperture wavelength_nm index"},
});

}  // namespace

Guide guide_of(std::string_view operation) {
  for (const GuideText& guide : kGuides) {
    if (guide.operation == operation) return {std::string(guide.example), split(guide.main_options, " ")};
  }
  return {"in.tif out.tif"};
}

}  // namespace voxelmill
