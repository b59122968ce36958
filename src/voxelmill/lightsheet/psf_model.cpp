#include "voxelmill/lightsheet/psf_model.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/lightsheet/psf.hpp"
#include "voxelmill/resample/channels.hpp"

namespace voxelmill {
namespace {

/// An intensity that is symmetric about the axis and the focal plane, tabulated in micrometres.
struct FocusTable {
  double radial_step, axial_step;
  int64_t radii, depths;
  std::vector<double> values;

  FocusTable(double step_across, double step_along, double radius, double depth)
      : radial_step(step_across),
        axial_step(step_along),
        radii(static_cast<int64_t>(radius / step_across) + 2),
        depths(static_cast<int64_t>(depth / step_along) + 2),
        values(radii * depths) {}

  double radius_at(int64_t index) const { return static_cast<double>(index % radii) * radial_step; }
  double depth_at(int64_t index) const {
    const int64_t row = index / radii;
    return static_cast<double>(row) * axial_step;
  }

  double at(double radius, double depth) const {
    const double across = radius / radial_step, along = std::abs(depth) / axial_step;
    const auto column = static_cast<int64_t>(across), row = static_cast<int64_t>(along);
    if (column + 1 >= radii || row + 1 >= depths) return 0;
    const double* near = &values[row * radii + column];
    const double share = across - std::floor(across);
    return std::lerp(std::lerp(near[0], near[1], share), std::lerp(near[radii], near[radii + 1], share),
                     along - std::floor(along));
  }
};

FocusTable debye_focus(FocusTable table, double wavelength_um, double aperture, double index) {
  constexpr int kAngles = 160;
  const double k = 2 * std::numbers::pi * index / wavelength_um, widest = std::asin(aperture / index);
  std::vector<double> rings(table.radii * kAngles);
  std::vector<std::complex<double>> phases(table.depths * kAngles);
  for (int a = 0; a < kAngles; ++a) {
    const double angle = (a + 0.5) * widest / kAngles, sine = std::sin(angle), cosine = std::cos(angle);
    for (int64_t r = 0; r < table.radii; ++r)
      rings[r * kAngles + a] = std::cyl_bessel_j(0.0, k * table.radius_at(r) * sine);
    for (int64_t w = 0; w < table.depths; ++w) {
      phases[w * kAngles + a] = std::polar(std::sqrt(cosine) * sine, k * table.depth_at(w * table.radii) * cosine);
    }
  }
  parallel_for(std::ssize(table.values), 1024, [&](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) {
      const double* ring = &rings[i % table.radii * kAngles];
      table.values[i] = std::norm(
          std::inner_product(ring, ring + kAngles, &phases[i / table.radii * kAngles], std::complex<double>()));
    }
  });
  return table;
}

/// The mean over a disc, by points that each stand for an equal area.
double through_pinhole(const FocusTable& emission, double radius, double depth, double pinhole_radius) {
  constexpr int kPoints = 64;
  const double golden_angle = std::numbers::pi * (3 - std::sqrt(5.0));
  double sum = 0;
  for (int i = 0; i < kPoints; ++i) {
    const std::complex<double> point = std::polar(pinhole_radius * std::sqrt((i + 0.5) / kPoints), i * golden_angle);
    sum += emission.at(std::abs(point + radius), depth);
  }
  return sum / kPoints;
}

double of_channel(const std::vector<double>& nanometres, const char* name, int64_t channel, int64_t channels) {
  require(nanometres.size() == 1 || std::ssize(nanometres) == channels,
          "{} has {} values; it must have one, or one for each of the image's {} channels", name, nanometres.size(),
          channels);
  return nanometres[nanometres.size() == 1 ? 0 : channel] / 1000;
}

/// The microscope's PSF, out to where little of it is left.
FocusTable microscope_focus(const PsfModelOptions& options, int64_t channel, int64_t channels) {
  const double emitted = of_channel(options.wavelength_nm, "wavelength_nm", channel, channels),
               aperture = *options.aperture;
  // The distances to the first minimum.
  const double airy = 0.61 * emitted / aperture;
  const double axial = emitted / (options.index - std::sqrt(options.index * options.index - aperture * aperture));
  const bool is_widefield = options.microscope == Microscope::kWidefield,
             is_sheet = options.microscope == Microscope::kLightSheet;
  const double depth = is_sheet ? std::min(1.5 * *options.sheet_um, 4 * axial) : (is_widefield ? 4 : 2) * axial;
  const double pinhole = options.microscope == Microscope::kConfocal ? options.pinhole_airy * airy : 0;
  const double radius = (is_widefield ? 14 : is_sheet ? 8 : 4) * airy;
  FocusTable focus(airy / 24, std::min(axial, depth) / 32, radius, depth);
  const FocusTable emission = debye_focus({focus.radial_step, focus.axial_step, radius + pinhole + airy, depth + axial},
                                          emitted, aperture, options.index);
  if (options.microscope == Microscope::kConfocal) {
    const double exciting = options.excitation_nm.empty()
                                ? 0.94 * emitted
                                : of_channel(options.excitation_nm, "excitation_nm", channel, channels);
    focus = debye_focus(focus, exciting, aperture, options.index);
  }
  for (int64_t i = 0; i < std::ssize(focus.values); ++i) {
    const double r = focus.radius_at(i), w = focus.depth_at(i);
    if (options.microscope == Microscope::kConfocal) {
      focus.values[i] *= through_pinhole(emission, r, w, pinhole);
    } else {
      focus.values[i] = emission.at(r, w) * (is_sheet ? std::exp2(-4 * std::pow(w / *options.sheet_um, 2)) : 1);
    }
  }
  return focus;
}

/// How a step along z and one along the skewed axis move a voxel across the objective's axis and along it.
struct VoxelSteps {
  double across_per_z, across_per_u, along_per_z, along_per_u;
};

VoxelSteps steps_in_frame(const Layout& image, const PsfModelOptions& options, double z_um, double u_um) {
  const bool says_angle = options.frame == SheetFrame::kUpright && (options.angle_deg || image.sheet_angle_deg);
  if (options.frame == SheetFrame::kUpright && !says_angle) return {0, u_um, z_um, 0};
  require(options.angle_deg || image.sheet_angle_deg, "angle_deg is needed for a frame that is not upright");
  const double angle = options.angle_deg.value_or(image.sheet_angle_deg.value_or(0)) * std::numbers::pi / 180;
  const double sine = std::sin(angle), cosine = std::cos(angle);
  if (options.frame == SheetFrame::kDeskewed) return {-z_um * sine, u_um * cosine, z_um * cosine, u_um * sine};
  return {(options.reverse ? -z_um : z_um) * cosine, u_um, z_um * sine, 0};
}

void check_model(const Layout& image, const PsfModelOptions& options) {
  check_options(options);
  require(options.microscope != Microscope::kNone && options.aperture && !options.wavelength_nm.empty(),
          "a computed PSF needs microscope, aperture and wavelength_nm");
  require(*options.aperture < options.index, "aperture is {}; it must be below index, which is {} (1.515 for oil)",
          *options.aperture, options.index);
  require(options.sheet_um || options.microscope != Microscope::kLightSheet, "a light sheet's PSF needs sheet_um");
  for (const char letter : std::string_view(image.axis('Z') < 0 ? "YX" : "ZYX")) {
    require(image.axis(letter) >= 0 && image.voxel_size_um.contains(letter),
            "a computed PSF needs the image's voxel size, which is not known along {}", letter);
  }
}

}  // namespace

void PsfModelOptions::describe(OptionList& list) {
  list.add("microscope", microscope, {"none", "widefield", "confocal", "light-sheet"},
           "Compute the PSF of this kind of microscope");
  list.add("aperture", aperture, "The numerical aperture of the objective that detects").above(0).below(2);
  list.add("wavelength_nm", wavelength_nm, "Of the emission: one, or one for each channel").at_least(100).at_most(3000);
  list.add("index", index, "The refractive index of the immersion and the sample").at_least(1).at_most(2);
  list.add("excitation_nm", excitation_nm, "For a confocal; 0.94 of the emission's if not given")
      .at_least(100)
      .at_most(3000);
  list.add("pinhole_airy", pinhole_airy, "A confocal's pinhole, in Airy units").at_least(0).at_most(10);
  list.add("sheet_um", sheet_um, "A light sheet's thickness at half its peak").above(0);
  list.add("frame", frame, {"upright", "skewed", "deskewed"},
           "Whether the image is a stage scan, or was rotated by deskew; one with an angle is skewed unless it says "
           "deskewed");
  list.add("angle_deg", angle_deg, "As for deskew").above(0).below(90);
  list.add("skew_x", skew_x, "The planes are shifted along x, not y");
  list.add("reverse", reverse, "As for deskew");
}

Image model_psf(const Layout& image, const PsfModelOptions& options, int64_t channel) {
  check_model(image, options);
  const FocusTable focus = microscope_focus(options, channel, channel_count(image));
  const bool is_volume = image.axis('Z') >= 0;
  const double other_um = image.voxel_size_um.at(options.skew_x ? 'Y' : 'X');
  const VoxelSteps step = steps_in_frame(image, options, is_volume ? image.voxel_size_um.at('Z') : 1,
                                         image.voxel_size_um.at(options.skew_x ? 'X' : 'Y'));

  // The box around the tabulated cylinder, but no larger than the image.
  const double radius = focus.radius_at(focus.radii - 2),
               depth = is_volume ? focus.depth_at((focus.depths - 2) * focus.radii) : 0;
  const double area = std::abs(step.across_per_z * step.along_per_u - step.across_per_u * step.along_per_z);
  const auto reach = [&](char letter, double voxels) {
    const int64_t length = image.axis(letter) < 0 ? 1 : image.shape[image.axis(letter)];
    return static_cast<int64_t>(std::clamp(std::ceil(voxels), 0.0, std::floor(static_cast<double>(length - 1) / 2)));
  };
  const double along_u = (radius * std::abs(step.along_per_z) + depth * std::abs(step.across_per_z)) / area;
  const int64_t planes = reach('Z', (radius * std::abs(step.along_per_u) + depth * std::abs(step.across_per_u)) / area);
  const int64_t rows = reach('Y', options.skew_x ? radius / other_um : along_u),
                columns = reach('X', options.skew_x ? along_u : radius / other_um);
  const Array psf = Array::zeros(DType::kF32, {2 * planes + 1, 2 * rows + 1, 2 * columns + 1});

  // Pixels far wider than the focus need more points.
  const int points = static_cast<int>(std::clamp(other_um / focus.radial_step / 4, 1.0, 20.0)) * 2 + 1;
  parallel_for(psf.shape(0) * psf.shape(1), 4, [&](int64_t from, int64_t to) {
    for (int64_t i = from * psf.shape(2); i < to * psf.shape(2); ++i) {
      const int64_t plane = i / psf.shape(2) / psf.shape(1) - planes, row = i / psf.shape(2) % psf.shape(1) - rows;
      const auto z = static_cast<double>(plane);
      double sum = 0;
      for (int point = 0; point < points * points; ++point) {
        const int below = point / points, beside = point % points;
        const double y = static_cast<double>(row) + (below + 0.5) / points - 0.5;
        const double x = static_cast<double>(i % psf.shape(2) - columns) + (beside + 0.5) / points - 0.5;
        const double u = options.skew_x ? x : y, other = (options.skew_x ? y : x) * other_um;
        sum += focus.at(std::hypot(z * step.across_per_z + u * step.across_per_u, other),
                        z * step.along_per_z + u * step.along_per_u);
      }
      psf.data<float>()[i] = static_cast<float>(sum);
    }
  });
  normalise_psf(psf);
  VoxelSize voxel = image.voxel_size_um;
  if (!is_volume) voxel.erase('Z');
  return {is_volume ? psf : psf[0], is_volume ? "ZYX" : "YX", voxel};
}

StagePtr model_psf(StagePtr image, const PsfModelOptions& options) {
  std::vector<Image> channels;
  for (int64_t channel = 0; channel < channel_count(image->layout()); ++channel) {
    channels.push_back(model_psf(image->layout(), options, channel));
  }
  return stage_of(join_psfs(channels));
}

}  // namespace voxelmill
