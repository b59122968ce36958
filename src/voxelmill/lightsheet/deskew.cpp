#include "voxelmill/lightsheet/deskew.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/lightsheet/scan_map.hpp"
#include "voxelmill/lightsheet/volume_axes.hpp"
#include "voxelmill/resample/resample.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/rounding.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

/// Positions must fit ScanMap's fixed point, also a tile's width beyond the volume.
constexpr double kLongestAxis = 1 << 21;
constexpr double kSteepest = 4096;

int64_t fixed(double position) { return std::llround(std::ldexp(position, ScanMap::kFractionBits)); }

/// The last three axes of its input are (z, y, x).
class Deskew : public Step {
 public:
  Deskew(const StagePtr& input, Layout output, const ScanMap& map, const DeskewOptions& options, Shape origin,
         Shape uncropped)
      : Step("deskew", input, std::move(output)),
        job_{map, options.rotate, options.skew == SkewAxis::kX},
        origin_(std::move(origin)),
        uncropped_(std::move(uncropped)),
        z_(layout().ndim() - 3),
        skewed_(z_ + (job_.along_x ? 2 : 1)),
        other_(z_ + (job_.along_x ? 1 : 2)) {}

 private:
  ScanMap map_of(const Box& box) const {
    return job_.map.moved(box.start[z_] + origin_[0], box.start[skewed_] + origin_[skewed_ - z_]);
  }

  Box input_box(const Box& box) const override {
    const Shape& raw = input()->layout().shape;
    const ScanMap map = map_of(box);
    const ScanMap::Range planes = map.planes(box.size[z_], box.size[skewed_], job_.rotate);
    const ScanMap::Range rows = map.rows(box.size[z_], box.size[skewed_], job_.rotate);
    Box source = box;
    source.start[other_] += origin_[other_ - z_];
    source.set_range(z_, planes.first, planes.last + 1, raw[z_]);
    source.set_range(skewed_, rows.first, rows.last + 1, raw[skewed_]);
    return source;
  }

  Cost own_cost(const Box& box) const override {
    const bool transposed = scan_is_transposed(job_.map, job_.rotate, job_.along_x);
    const double nanoseconds = !job_.rotate ? 0.2 : job_.along_x ? 1.5 : 0.4;
    return {transposed ? (box.count() + input_box(box).count()) * size_of(layout().dtype) : 0,
            1e-9 * nanoseconds * static_cast<double>(box.count())};
  }

  /// They count in the uncropped result, so that a crop changes no value.
  VoxelPlaces places_of(const Box& box, int64_t volume) const {
    Shape start = box.start;
    for (int axis = z_ - 1; axis >= 0; volume /= box.size[axis--]) start[axis] += volume % box.size[axis];
    for (int axis = 0; axis < 3; ++axis) start[z_ + axis] += origin_[axis];
    const int64_t width = uncropped_[z_ + 2];
    return {static_cast<uint32_t>(place_of(start, uncropped_)), static_cast<uint32_t>(uncropped_[z_ + 1] * width),
            static_cast<uint32_t>(width)};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Array to = as_volumes(out.data), from = as_volumes(in.data);
    ScanJob job = job_;
    job.map = map_of(out.box).moved(0, 0, in.box.start[z_], in.box.start[skewed_]);
    for (int64_t volume = 0; volume < to.shape(0); ++volume) {
      job.in = from[volume];
      job.out = to[volume];
      job.places = places_of(out.box, volume);
      queue.on_cpu() ? resample_scan_on_cpu(job) : resample_scan_on_gpu(queue, job);
    }
  }

  ScanJob job_;
  Shape origin_;  // Of the crop.
  Shape uncropped_;
  int z_, skewed_, other_;
};

double spacing(const std::optional<double>& given, const Layout& layout, char letter, std::string_view option) {
  if (given) return *given;
  const auto known = layout.voxel_size_um.find(letter);
  require(known != layout.voxel_size_um.end(), "{} is needed, since the image has no voxel size along {}", option,
          letter);
  return known->second;
}

void check_fill(double fill, DType type) {
  if (!is_integer(type)) {
    return require(std::isnan(fill) || std::abs(fill) <= std::numeric_limits<float>::max(),
                   "fill is {}; it must be finite, or NaN", fill);
  }
  const double span = std::ldexp(1, 8 * size_of(type)), lowest = is_unsigned(type) ? 0 : -span / 2;
  require(fill >= lowest && fill <= lowest + span - 1, "fill is {}, which an image of {} cannot hold", fill,
          name_of(type));
}

/// Cuts the last three axes to `crop`, and gives the crop's origin.
Shape apply_crop(const Shape& crop, Layout& layout) {
  Shape origin(3, 0);
  const Shape whole(layout.shape.end() - 3, layout.shape.end());
  for (size_t axis = 0; axis < crop.size() / 2; ++axis) {
    const int64_t from = crop[2 * axis], to = crop[2 * axis + 1];
    require(from < to && to <= whole[axis], "crop is {} to {} along {}; it must be a range within the output, of {}",
            from, to, "zyx"[axis], to_text(whole));
    origin[axis] = from;
    layout.resample_axis(layout.ndim() - 3 + static_cast<int>(axis), to - from, {.first = static_cast<double>(from)});
  }
  return origin;
}

StagePtr deskew_last_axes(const StagePtr& input, double angle_deg, const DeskewOptions& options) {
  Layout layout = input->layout();
  const bool along_x = options.skew == SkewAxis::kX;
  const int z = layout.ndim() - 3, skewed = z + (along_x ? 2 : 1);
  require(element_count({layout.shape.begin() + z, layout.shape.end()}) > 0,
          "deskew needs a volume, but the image's shape is {}", to_text(layout.shape));
  const double pixel = spacing(options.pixel_size_um, layout, along_x ? 'X' : 'Y', "pixel_size_um");
  const double step = spacing(options.step_um, layout, 'Z', "step_um");
  const double angle = angle_deg * (std::numbers::pi / 180);
  const double sine = std::sin(angle), cosine = std::cos(angle), shift = step * cosine / pixel;
  const auto planes = static_cast<double>(layout.shape[z]), rows = static_cast<double>(layout.shape[skewed]);
  const double depth = options.rotate ? std::max(std::nearbyint(rows * sine), 1.0) : planes;
  const double length = options.rotate ? std::max(std::nearbyint(planes * step / pixel + rows * cosine), 1.0)
                                       : rows + std::ceil(shift * (planes - 1));
  const double plane_per_u = pixel / step, plane_per_z = depth > 1 ? plane_per_u * cosine / sine : 0;
  const double reach = options.rotate ? std::max(length * plane_per_u, depth * plane_per_z) : planes;
  require(
      std::max({length, rows, reach}) < kLongestAxis && std::max(plane_per_u, step / pixel) < kSteepest &&
          (!options.rotate || depth == 1 || std::max(plane_per_z, 1 / sine) < kSteepest),
      "with angle_deg {}, pixel_size_um {} and step_um {}, the output of {} would be {:.0f} by {:.0f} voxels in the "
      "plane of the scan, which is out of range; check the units",
      angle_deg, pixel, step, to_text(layout.shape), depth, length);

  ScanMap map{.fill = static_cast<float>(options.fill)};
  if (options.rotate) {
    map.plane_per_u = fixed(plane_per_u);
    map.plane_per_z = fixed(plane_per_z);
    map.row_per_z = depth > 1 ? -fixed(1 / sine) : 0;
    map.shift = static_cast<float>(shift);
    map = map.moved(1 - static_cast<int64_t>(depth), 0);
  } else {
    map.plane_per_z = map.row_per_u = ScanMap::kOne;
    map.row_per_z = -fixed(shift);
  }
  if (options.reverse) {
    map.plane = (layout.shape[z] - 1) * ScanMap::kOne - map.plane;
    map.plane_per_z = -map.plane_per_z;
    map.plane_per_u = -map.plane_per_u;
    map.shift = -map.shift;
  }

  layout.shape[z] = static_cast<int64_t>(depth);
  layout.shape[skewed] = static_cast<int64_t>(length);
  layout.axes.replace(z, 3, "ZYX");
  layout.sheet_angle_deg.reset();
  layout.scan.reset();
  if (std::isnan(options.fill)) layout.invalid_value = NAN;
  layout.voxel_size_um['Z'] = options.rotate ? pixel : step * sine;
  if (options.pixel_size_um) layout.voxel_size_um['X'] = layout.voxel_size_um['Y'] = pixel;
  Shape uncropped = layout.shape;
  Shape origin = apply_crop(options.crop, layout);
  const Shape size(layout.shape.end() - 3, layout.shape.end());
  const Shape factors = options.bin.size() == 3 ? options.bin : Shape(3, options.bin.empty() ? 1 : options.bin[0]);
  require(std::ranges::equal(factors, size, std::less_equal<>()), "bin is {}; it must fit in the output, of {}",
          to_text(factors), to_text(size));
  return bin(std::make_shared<Deskew>(input, std::move(layout), map, options, std::move(origin), std::move(uncropped)),
             {.factor = factors});
}

}  // namespace

void DeskewOptions::describe(OptionList& list) {
  list.add("angle_deg", angle_deg,
           "The angle between the sheet and the direction of the scan; the image's own if not given")
      .positional()
      .above(0)
      .below(90);
  list.add("pixel_size_um", pixel_size_um, "The camera's pixel in the sample; the image's own if not given").above(0);
  list.add("step_um", step_um, "The stage's travel between planes; the image's Z spacing if not given").above(0);
  list.add("skew", skew, {"y", "x"}, "The axis along which the planes are shifted");
  list.add("rotate", rotate, "Rotate to the coverslip, in cubic voxels; otherwise only shear");
  list.add("reverse", reverse, "The planes were taken in the opposite order");
  list.add("fill", fill, "The value outside the scan").allow_non_finite();
  list.add("crop", crop, "Compute only this part of the output: from and to along z, then y, then x")
      .length({6})
      .at_least(0);
  list.add("bin", bin, "Average blocks of the output: one factor, or one each for z, y and x")
      .length({1, 3})
      .at_least(1);
  list.add("projection", projection, {"none", "z", "y", "x"}, "Give only the maximum along this axis");
  list.add("dtype", dtype, kResultTypeHelp);
}

StagePtr deskew(StagePtr input, const DeskewOptions& options) {
  check_options(options);
  const DType dtype = options.dtype.value_or(input->layout().dtype);
  check_fill(options.fill, dtype);
  // The loops copy the fill where they can, which would round a small fraction in one way there and another elsewhere.
  if (is_integer(dtype) && std::abs(options.fill) < kFewCounts && options.fill != std::floor(options.fill))
    input = cast(std::move(input), DType::kF32);
  const double angle_deg = options.angle_deg.value_or(input->layout().sheet_angle_deg.value_or(NAN));
  require(angle_deg > 0 && angle_deg < 90, "angle_deg is missing, and the image has no sheet angle between 0 and 90");
  const std::vector<int> axes = volume_axes(input->layout(), "deskew");
  StagePtr result = averaged(std::move(input), dtype, "deskew", [&](StagePtr native) {
    return with_axes_last(std::move(native), axes,
                          [&](const StagePtr& ordered) { return deskew_last_axes(ordered, angle_deg, options); });
  });
  if (options.projection == DeskewProjection::kNone) return result;
  const std::string along(1, "ZYX"[static_cast<size_t>(options.projection) - 1]);
  return reduce(std::move(result), {along, Reduction::kMaximum});
}

Image deskew(const Image& image, const DeskewOptions& options, const Execution& execution) {
  return evaluate(deskew(stage_of(image), options), execution);
}

}  // namespace voxelmill
