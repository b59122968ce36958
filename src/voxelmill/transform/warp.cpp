#include "voxelmill/transform/warp.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/rounding.hpp"

namespace voxelmill {
namespace {

constexpr std::array kAxisLetters{'X', 'Y', 'Z'};

/// The spacing of the result along one axis under one matrix; 0 where it is unknown.
double spacing_under(const Matrix4& matrix, int axis, const VoxelSize& before) {
  if (!matrix.is_affine() && axis < 2) return 0;
  double length = 0;
  for (int row = 0; row < 3; ++row) {
    const double step = matrix.at(row, axis) / (row < 2 ? matrix.at(3, 3) : 1);
    if (step != 0 && !before.contains(kAxisLetters[row])) return 0;
    if (step != 0) length = std::hypot(length, step * before.at(kAxisLetters[row]));
  }
  return length;
}

VoxelSize spacing_after(const std::vector<Transform>& transforms, const VoxelSize& before) {
  VoxelSize sizes = before;
  for (int axis = 0; axis < 3; ++axis) {
    const double spacing = spacing_under(transforms.front().matrix, axis, before);
    const bool is_shared = std::ranges::all_of(transforms, [&](const Transform& other) {
      return std::abs(spacing_under(other.matrix, axis, before) - spacing) <= 1e-6 * spacing;
    });
    sizes[kAxisLetters[axis]] = is_shared ? spacing : 0;
  }
  std::erase_if(sizes, [](const auto& entry) { return entry.second == 0; });
  return sizes;
}

/// The distance between the matrices of neighbouring frames along each axis, and last the number of frames. Frames
/// count in C order over every axis but the spatial ones and colour samples.
Shape frame_strides(const Layout& layout, int dimensions) {
  const std::vector<int> spatial = spatial_axes(layout, dimensions, "warp");
  Shape strides(layout.ndim() + 1, 0);
  int64_t frames = 1;
  for (int axis = layout.ndim() - 1; axis >= 0; --axis) {
    if (std::ranges::count(spatial, axis) > 0 || layout.axes[axis] == 'S') continue;
    strides[axis] = frames;
    frames *= layout.shape[axis];
  }
  strides.back() = frames;
  return strides;
}

std::vector<Transform> plane_matrices(const std::vector<double>& values, int64_t frames) {
  const int64_t count = std::ssize(values);
  require(count == 6 || count == 9 || count == 9 * frames,
          "matrix has {} values; it must be 2x3 or 3x3, or 3x3 for each of the {} frames; or 3x4 or 4x4 for a volume",
          count, frames);
  std::vector<Transform> transforms;
  for (int64_t first = 0; first < count; first += 9) {
    Matrix matrix;
    std::copy_n(values.begin() + first, std::min<int64_t>(count, 9), matrix.values.begin());
    require(!matrix.is_affine() || matrix[8] != 0, "matrix has a last row of zeros; for an affine one it is 0, 0, 1");
    transforms.push_back({Matrix4::of_planes(matrix)});
  }
  return transforms;
}

std::vector<Transform> volume_matrices(const std::vector<double>& values, int64_t volumes) {
  const int64_t count = std::ssize(values);
  require(count == 12 || count == 16 || count == 16 * volumes,
          "matrix has {} values; in 3D it must be 3x4 or 4x4, or 4x4 for each of the {} volumes", count, volumes);
  std::vector<Transform> transforms;
  for (int64_t first = 0; first < count; first += 16) {
    Matrix4& matrix = transforms.emplace_back().matrix;
    std::copy_n(values.begin() + first, std::min<int64_t>(count, 16), matrix.values.begin());
    require(matrix.is_affine() && matrix.at(3, 3) == 1, "matrix is 4x4, so its last row must be 0, 0, 0, 1");
  }
  return transforms;
}

Metadata calibrated(Metadata metadata, const VoxelSize& spacing, const Point3& first_pixel) {
  move_origin(metadata, first_pixel);
  metadata.voxel_size_um = spacing;
  return metadata;
}

}  // namespace

void move_origin(Metadata& metadata, const Point3& first_pixel) {
  for (int axis = 0; axis < 3; ++axis) {
    const char letter = kAxisLetters[axis];
    const double pixels = first_pixel[axis];
    if (pixels == 0) continue;
    if (metadata.voxel_size_um.contains(letter) && std::isfinite(pixels)) {
      metadata.origin_um[letter] += pixels * metadata.voxel_size_um.at(letter);
    } else {
      metadata.origin_um.erase(letter);
    }
  }
}

void Sampling::describe(OptionList& list) {
  list.add("interpolation", interpolation, {"nearest", "linear", "cubic", "spline"},
           "How values between pixels are found; cubic is Keys's kernel and spline the cubic B-spline");
  list.add("fill", fill, "The value outside the frame").allow_non_finite();
  list.add("clamp", clamp, "Repeat the edge outside the frame, in place of the fill");
  list.add("dtype", dtype, kResultTypeHelp);
}

void WarpOptions::describe(OptionList& list) {
  list.add("matrix", matrix,
           "M in result(p) = input(M p), by rows: 2x3 or 3x3 on (x, y, 1), or 3x4 or 4x4 on (x, y, z, 1); one for all "
           "frames, or a square one for each")
      .positional();
  list.add("volume", volume, "The matrices are 4x4, even if their count would fit 3x3 ones too");
  sampling.describe(list);
  list.add("shape", shape, "(Planes,) rows and columns of the result; the input's if not given")
      .length({2, 3})
      .at_least(1)
      .below(1 << 30);
}

StagePtr warp(StagePtr input, const WarpOptions& options) {
  check_options(options);
  require(!options.matrix.empty(), "matrix is missing; it must be 2x3 or 3x3, or 3x4 or 4x4 for a volume");
  const Layout layout = input->layout();
  const int64_t count = std::ssize(options.matrix);
  const bool is_3d = options.volume || count == 12 || (count % 16 == 0 && count != 9 * frame_strides(layout, 2).back());
  const Shape strides = frame_strides(layout, is_3d ? 3 : 2);
  FrameTransforms known{.transforms = (is_3d ? volume_matrices : plane_matrices)(options.matrix, strides.back()),
                        .dimensions = is_3d ? 3 : 2};
  const bool is_one = known.transforms.size() == 1;
  known.choose = [is_one, strides](const Shape& index) -> size_t {
    return is_one ? 0 : std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
  };
  const VoxelSize spacing = spacing_after(known.transforms, layout.voxel_size_um);
  // Matrices that differ bring the frames to one place, which is taken to be where they were.
  const Point3 first_pixel = is_one ? known.transforms[0]({}) : Point3{};
  const auto build = [&](StagePtr frames) {
    return warp_through(std::move(frames), known, options.sampling, options.shape);
  };
  const bool treats_frames_alike = is_one && !is_3d && (!layout.scan || layout.ndim() > 2);
  const StagePtr warped = treats_frames_alike ? with_references(std::move(input), build) : build(std::move(input));
  return relabel(warped, calibrated(warped->layout(), spacing, first_pixel));
}

Image warp(const Image& image, const WarpOptions& options, const Execution& execution) {
  return evaluate(warp(stage_of(image), options), execution);
}

}  // namespace voxelmill
