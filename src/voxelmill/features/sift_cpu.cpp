// SIFT on the CPU: the same steps as the kernels, with each level blurred from the one before.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/sift_patch.hpp"
#include "voxelmill/features/sift_search.hpp"
#include "voxelmill/filter/window/gaussian.hpp"

namespace voxelmill {
namespace {

void scale_frame(const Array& frame, const float* range, bool upsampled, const Array& out) {
  const int64_t height = frame.shape(0), width = frame.shape(1);
  const Array scaled = upsampled ? Array::empty(DType::kF32, frame.shape()) : out;
  const int64_t grain = ceil_div(1 << 15, width);
  parallel_for(height, grain, [&](int64_t first, int64_t end) {
    float* values = scaled.data<float>() + first * width;
    load_row(frame.data() + first * width * size_of(frame.dtype()), frame.dtype(), values, (end - first) * width);
    scale_to_unit(values, (end - first) * width, range[0], range[1]);
  });
  if (!upsampled) return;
  parallel_for(2 * height, grain, [&](int64_t first, int64_t end) {
    for (int64_t y = first; y < end; ++y) {
      const int64_t other = std::clamp<int64_t>(y / 2 + y % 2 * 2 - 1, 0, height - 1);
      double_row(scaled.data<float>() + y / 2 * width, scaled.data<float>() + other * width, width,
                 out.data<float>() + 2 * y * width);
    }
  });
}

Array build_pyramid(Queue& queue, const Array& frame, const Array& range, const ScaleSpace& space) {
  Array pyramid = Array::empty(DType::kF32, {space.floats});
  scale_frame(frame, range.data<float>(), space.upsampled, space.level(pyramid, 0, 1));
  blur_frames(queue, space.level(pyramid, 0, 1), space.level(pyramid, 0, 0), space.first_blur, space.first_blur);
  for (int o = 0; o < space.octaves.count; ++o) {
    if (o > 0) {
      const Array finer = space.level(pyramid, o - 1, space.scales), base = space.level(pyramid, o, 0);
      queue.copy(Array::borrow(finer.data<float>(), base.shape(), {0, 8 * finer.shape(2), 8}), base);
    }
    for (int level = 1; level < space.scales + 3; ++level) {
      const auto weights = gaussian_weights(
          std::sqrt(std::pow(space.level_sigma(level), 2) - std::pow(space.level_sigma(level - 1), 2)));
      blur_frames(queue, space.level(pyramid, o, level - 1), space.level(pyramid, o, level), weights, weights);
    }
  }
  return pyramid;
}

/// Moves to the nearest sample of the fitted quadratic's extremum. False if it is weak, on an edge, or does not settle.
bool fit(const float* levels, const ScaleSpace& space, Extremum& e) {
  const int64_t height = space.octaves.height[e.octave], width = space.octaves.width[e.octave], plane = height * width;
  const std::array<int64_t, 3> steps{1, width, plane};
  for (int attempt = 0; attempt < 5; ++attempt) {
    const float* at = levels + e.level * plane + e.row * width + e.column;
    const auto value = [&](int64_t offset) { return at[offset + plane] - at[offset]; };
    std::array<float, 3> gradient{}, move{};
    std::array<std::array<float, 3>, 3> hessian{};
    for (int i = 0; i < 3; ++i) {
      const int64_t a = steps[i], b = steps[(i + 1) % 3];
      gradient[i] = (value(a) - value(-a)) / 2;
      hessian[i][i] = value(a) + value(-a) - 2 * value(0);
      hessian[i][(i + 1) % 3] = hessian[(i + 1) % 3][i] =
          (value(a + b) - value(a - b) - value(b - a) + value(-a - b)) / 4;
    }
    const auto cofactor = [&](int i, int j) {
      return hessian[(i + 1) % 3][(j + 1) % 3] * hessian[(i + 2) % 3][(j + 2) % 3] -
             hessian[(i + 1) % 3][(j + 2) % 3] * hessian[(i + 2) % 3][(j + 1) % 3];
    };
    const auto times_adjugate = [&](int i, const std::array<float, 3>& v) {
      return cofactor(i, 0) * v[0] + cofactor(i, 1) * v[1] + cofactor(i, 2) * v[2];
    };
    for (int i = 0; i < 3; ++i) move[i] = -times_adjugate(i, gradient) / times_adjugate(0, hessian[0]);
    if (!(std::abs(move[0]) + std::abs(move[1]) + std::abs(move[2]) < 100)) return false;
    if (std::max({std::abs(move[0]), std::abs(move[1]), std::abs(move[2])}) < 0.6F) {
      e.x = static_cast<float>(e.column) + move[0];
      e.y = static_cast<float>(e.row) + move[1];
      e.sigma =
          space.octaves.sigma * std::exp2((static_cast<float>(e.level) + move[2]) / static_cast<float>(space.scales));
      e.response = std::abs(value(0) + (gradient[0] * move[0] + gradient[1] * move[1] + gradient[2] * move[2]) / 2);
      const float trace = hessian[0][0] + hessian[1][1], determinant = cofactor(2, 2);
      return e.response >= space.threshold && determinant > 0 && trace * trace < space.edge_limit * determinant;
    }
    e.column += static_cast<int>(std::lrint(move[0]));
    e.row += static_cast<int>(std::lrint(move[1]));
    e.level += static_cast<int>(std::lrint(move[2]));
    if (e.level < 1 || e.level > space.scales || std::min(e.row, e.column) < kSiftBorder ||
        e.row >= height - kSiftBorder || e.column >= width - kSiftBorder) {
      return false;
    }
  }
  return false;
}

/// Position and scale in the frame.
Keypoint located(const Extremum& e, const Octaves& octaves) {
  const float spacing = std::ldexp(octaves.spacing, e.octave);
  return {e.x * spacing + octaves.origin, e.y * spacing + octaves.origin, e.sigma * spacing};
}

bool is_allowed(const Keypoint& point, const Array& frame, const Array& mask) {
  const auto index = [&](int j, int i) {
    const auto nearest = [&](float centre, int steps, int64_t length) {
      return std::clamp<int64_t>(std::lrint(centre + static_cast<float>(steps) * point.scale * (4.0F / 3)), 0,
                                 length - 1);
    };
    return nearest(point.y, j, frame.shape(0)) * frame.shape(1) + nearest(point.x, i, frame.shape(1));
  };
  for (int k = 0; k < 49 && frame.dtype() == DType::kF32; ++k) {
    if (!std::isfinite(frame.data<float>()[index(k / 7 - 3, k % 7 - 3)])) return false;
  }
  return !mask || mask.data<uint8_t>()[index(0, 0)] != 0;
}

/// Strongest first, each once.
std::vector<Extremum> find_extrema(const Array& frame, const Array& mask, const Array& pyramid,
                                   const ScaleSpace& space) {
  std::vector<Extremum> found;
  std::mutex mutex;
  for (int o = 0; o < space.octaves.count; ++o) {
    const float* levels = pyramid.data<float>() + space.octaves.offset[o];
    parallel_for(space.octaves.height[o] - 2 * kSiftBorder, 64, [&](int64_t first, int64_t end) {
      std::vector<Extremum> own =
          search_rows(levels, space, o, kSiftBorder + static_cast<int>(first), kSiftBorder + static_cast<int>(end));
      for (Extremum& e : own) {
        if (!fit(levels, space, e) || !is_allowed(located(e, space.octaves), frame, mask)) e.octave = -1;
      }
      const std::lock_guard lock(mutex);
      std::copy_if(own.begin(), own.end(), std::back_inserter(found), [](const Extremum& e) { return e.octave >= 0; });
    });
  }
  const auto key = [](const Extremum& e) { return std::tuple(-e.response, e.octave, e.level, e.row, e.column); };
  std::sort(found.begin(), found.end(), [&](const auto& a, const auto& b) { return key(a) < key(b); });
  found.erase(std::unique(found.begin(), found.end(), [&](const auto& a, const auto& b) { return key(a) == key(b); }),
              found.end());
  found.resize(std::min<int64_t>(std::ssize(found), space.most_keypoints));
  return found;
}

}  // namespace

Keypoints sift_on_cpu(Queue& queue, const Array& frame, const Array& range, const Array& mask,
                      const ScaleSpace& space) {
  const Array pyramid = build_pyramid(queue, frame, range, space);
  const std::vector<Extremum> extrema = find_extrema(frame, mask, pyramid, space);
  // Neighbours are worked on together, since they read the same memory.
  std::vector<int> visits(extrema.size());
  for (size_t i = 0; i < visits.size(); ++i) visits[i] = static_cast<int>(i);
  const auto place = [&](int i) { return std::tuple(extrema[i].octave, extrema[i].level, extrema[i].row); };
  std::sort(visits.begin(), visits.end(), [&](int a, int b) { return place(a) < place(b); });
  std::vector<std::vector<Keypoint>> described(extrema.size());
  parallel_for(std::ssize(visits), 64, [&](int64_t first, int64_t end) {
    for (int64_t visit = first; visit < end; ++visit) {
      const Extremum& e = extrema[visits[visit]];
      const int height = space.octaves.height[e.octave], width = space.octaves.width[e.octave];
      const Level level{pyramid.data<float>() + space.octaves.offset[e.octave] + int64_t{e.level} * height * width,
                        height, width};
      for (const float turns : directions_of(level, e)) {
        Keypoint& point = described[visits[visit]].emplace_back(located(e, space.octaves));
        point.angle = 360 * turns < 360 ? 360 * turns : 0;
        describe(level, e, turns, point.desc.data());
      }
    }
  });
  int64_t count = 0;
  for (const auto& points : described) count += std::ssize(points);
  const Array records = Array::empty(DType::kU8, {count, sizeof(Keypoint)});
  Keypoint* next = records.data<Keypoint>();
  for (const auto& points : described) next = std::copy(points.begin(), points.end(), next);
  return {records.slice(0, 0, std::min(count, space.most_keypoints))};
}

}  // namespace voxelmill
