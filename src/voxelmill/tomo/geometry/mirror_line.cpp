#include "voxelmill/tomo/geometry/mirror_line.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/tomo/ranks.hpp"

namespace voxelmill::tomo {
namespace {

/// The line's column and lean, and how far the back has sunk. Lengths are in widths of a pixel.
using Unknowns = std::array<double, 3>;
using Curvature = std::array<Unknowns, 3>;

/// Sample points along each side of a tile.
constexpr int kTilePoints = 8;

struct Shade {
  double value, across, down;  ///< The last two are slopes.
};

/// A blurred image, which can be read anywhere inside its margins.
class SoftImage {
 public:
  SoftImage(const Array& image, double sigma, double aspect)
      : rows_(image.shape(0)), columns_(image.shape(1)), aspect_(aspect), margin_(1 + 1.5 * sigma) {
    const double sigma_rows = std::clamp(sigma / aspect, 0.7, std::max(static_cast<double>(rows_) / 16, 0.7));
    margin_rows_ = 1 + 1.5 * sigma_rows;
    pixels_ = Array::empty(DType::kF32, {1, rows_, columns_});
    blur_frames(open_device("cpu").queue(), image.reshape(pixels_.shape()), pixels_, gaussian_weights(sigma_rows),
                gaussian_weights(sigma));
  }

  /// `y` counts from the middle row.
  bool holds(double x, double y) const {
    return x >= margin_ && x <= static_cast<double>(columns_ - 1) - margin_ &&
           std::abs(y / aspect_) <= middle_row() - margin_rows_;
  }

  Shade at(double x, double y) const {
    const double row = y / aspect_ + middle_row(), right = x - std::floor(x), lower = row - std::floor(row);
    const float* corner = pixels_.data<float>() + static_cast<int64_t>(row) * columns_ + static_cast<int64_t>(x);
    const auto near = [&](int64_t offset) {
      const float* p = corner + offset;
      const double top = p[0] + right * (p[1] - p[0]), bottom = p[columns_] + right * (p[columns_ + 1] - p[columns_]);
      return top + lower * (bottom - top);
    };
    return {near(0), (near(1) - near(-1)) / 2, (near(columns_) - near(-columns_)) / (2 * aspect_)};
  }

  double middle_row() const { return static_cast<double>(rows_ - 1) / 2; }

 private:
  int64_t rows_, columns_;
  double aspect_, margin_, margin_rows_ = 0;
  Array pixels_;
};

/// The normal equations of some points.
struct Normals {
  void add(const Normals& other, double weight) {
    for (int i = 0; i < 3; ++i) {
      pull[i] += weight * other.pull[i];
      for (int j = 0; j < 3; ++j) {
        curvature[i][j] += weight * other.curvature[i][j];
        shared[i][j] += weight * other.shared[i][j];
      }
    }
  }

  Unknowns pull{};
  Curvature curvature{};
  Curvature shared{};  ///< From the product of both images' slopes, to which their noise adds nothing.
  double misfit = 0, points = 0;
};

/// The residual at one point, and how it falls with each unknown, by the slopes of either image.
struct Comparison {
  double residual;
  Unknowns by_front, by_back;
};

void add_run(const std::vector<Comparison>& run, Normals& normals) {
  Comparison mean{};
  const auto count = static_cast<double>(run.size());
  for (const Comparison& point : run) {
    mean.residual += point.residual / count;
    for (int i = 0; i < 3; ++i)
      mean.by_front[i] += point.by_front[i] / count, mean.by_back[i] += point.by_back[i] / count;
  }
  for (const Comparison& point : run) {
    const double residual = point.residual - mean.residual;
    Unknowns front, back;
    for (int i = 0; i < 3; ++i)
      front[i] = point.by_front[i] - mean.by_front[i], back[i] = point.by_back[i] - mean.by_back[i];
    for (int i = 0; i < 3; ++i) {
      normals.pull[i] += residual * (front[i] + back[i]) / 2;
      for (int j = 0; j < 3; ++j) {
        normals.curvature[i][j] += (front[i] + back[i]) * (front[j] + back[j]) / 4;
        normals.shared[i][j] += (front[i] * back[j] + back[i] * front[j]) / 2;
      }
    }
    normals.misfit += residual * residual, normals.points += 1;
  }
}

/// Each image is read half of the way to the other, so that interpolation blurs both alike.
Normals tile_normals(const SoftImage& front, const SoftImage& back, const Unknowns& line, double left, double top,
                     double stride, double row_stride) {
  const double cosine = std::cos(line[1]), sine = std::sin(line[1]);
  Normals normals;
  std::vector<Comparison> run;
  for (int row = 0; row < kTilePoints; ++row) {
    run.clear();
    for (int column = 0; column < kTilePoints; ++column) {
      const double u = left + column * stride, v = top + row * row_stride;
      const double front_u = cosine * u + sine * v, front_v = cosine * v - sine * u;
      const double back_u = sine * v - cosine * u, back_v = cosine * v + sine * u;
      const double front_y = front_v - line[2] / 2, back_y = back_v + line[2] / 2;
      if (!front.holds(line[0] + front_u, front_y) || !back.holds(line[0] + back_u, back_y)) continue;
      const Shade a = front.at(line[0] + front_u, front_y), b = back.at(line[0] + back_u, back_y);
      run.push_back({a.value - b.value,
                     {-2 * a.across, 2 * (a.down * front_u - a.across * front_v), a.down},
                     {2 * b.across, 2 * (b.across * back_v - b.down * back_u), b.down}});
    }
    if (run.size() > 2) add_run(run, normals);
  }
  return normals;
}

/// None unless the matrix is positive definite.
std::optional<Unknowns> solved(Curvature matrix, Unknowns values) {
  for (int pivot = 0; pivot < 3; ++pivot) {
    if (!(matrix[pivot][pivot] > 0)) return std::nullopt;
    for (int row = 0; row < 3; ++row) {
      const double factor = row == pivot ? 0 : matrix[row][pivot] / matrix[pivot][pivot];
      for (int column = 0; column < 3; ++column) matrix[row][column] -= factor * matrix[pivot][column];
      values[row] -= factor * values[pivot];
    }
  }
  for (int i = 0; i < 3; ++i) values[i] /= matrix[i][i];
  return values;
}

/// The pairs at one degree of blur.
class MirrorLevel {
 public:
  MirrorLevel(const std::vector<MirrorPair>& pairs, double sigma, double aspect, double column)
      : is_symmetric_(pairs[0].front.overlaps(pairs[0].back)), stride_(std::max(sigma, 2.0)) {
    for (const MirrorPair& pair : pairs)
      images_.emplace_back(SoftImage(pair.front, sigma, aspect), SoftImage(pair.back, sigma, aspect));
    const double half_height = aspect * images_[0].first.middle_row();
    const double half_width = std::min(column, static_cast<double>(pairs[0].front.shape(1)) - column) + stride_;
    row_stride_ = std::max(std::min(stride_, half_height / 16), aspect);
    const auto tiles_in = [](double half, double stride) {
      return static_cast<int>(std::ceil(half / (kTilePoints * stride)));
    };
    for (int y = -tiles_in(half_height, row_stride_); y < tiles_in(half_height, row_stride_); ++y) {
      for (int x = is_symmetric_ ? 0 : -tiles_in(half_width, stride_); x < tiles_in(half_width, stride_); ++x)
        corners_.emplace_back((x * kTilePoints + 0.5) * stride_, (y * kTilePoints + 0.5) * row_stride_);
    }
  }

  /// Takes one step, and gives the standard error of the lean.
  double improve(Unknowns& line) const {
    const int64_t places = std::ssize(corners_);
    std::vector<Normals> tiles(images_.size() * places);
    parallel_for(std::ssize(tiles), 32, [&](int64_t first, int64_t end) {
      for (int64_t tile = first; tile < end; ++tile) {
        const auto& [front, back] = images_[tile / places];
        const auto [left, top] = corners_[tile % places];
        tiles[tile] = tile_normals(front, back, line, left, top, stride_, row_stride_);
      }
    });
    std::vector<double> misfits;
    misfits.reserve(tiles.size());
    for (const Normals& tile : tiles) misfits.push_back(tile.misfit / tile.points);
    const double usual = std::max(quantile(misfits, 0.75), 0.01 * quantile(misfits, 1)) + 1e-20;

    // The same place of all pairs has the same faults of the detector, and so counts once in the error.
    std::vector<Normals> by_place(places);
    for (int64_t tile = 0; tile < std::ssize(tiles); ++tile) {
      if (tiles[tile].points > 0) by_place[tile % places].add(tiles[tile], 1 / (4 * usual + misfits[tile]));
    }
    Normals all;
    for (const Normals& place : by_place) all.add(place, 1);
    // A sample that is the same at all heights does not say how far it sank.
    const double stiffness = (is_symmetric_ ? 1e6 : 1e-3) * all.curvature[0][0];
    all.shared[2][2] = all.curvature[2][2] += stiffness;
    all.pull[2] -= stiffness * line[2];
    const std::optional<Unknowns> step = solved(all.curvature, all.pull);
    if (!step) return HUGE_VAL;
    for (int i = 0; i < 3; ++i) line[i] += (*step)[i];

    const std::optional<Unknowns> influence = solved(all.shared, {0, 1, 0});
    if (!influence) return HUGE_VAL;
    double variance = 0;
    for (const Normals& place : by_place) {
      const Unknowns& pull = place.pull;
      variance += std::pow(pull[0] * (*influence)[0] + pull[1] * (*influence)[1] + pull[2] * (*influence)[2], 2);
    }
    return std::sqrt(variance);
  }

  /// The mean over a few hundred tiles.
  double misfit(const Unknowns& line) const {
    const size_t tiles = images_.size() * corners_.size();
    double sum = 0, points = 1e-9;
    for (size_t tile = 0; tile < tiles; tile += tiles / 400 * 2 + 1) {
      const auto& [front, back] = images_[tile / corners_.size()];
      const auto [left, top] = corners_[tile % corners_.size()];
      const Normals normals = tile_normals(front, back, line, left, top, stride_, row_stride_);
      sum += normals.misfit;
      points += normals.points;
    }
    return sum / points;
  }

 private:
  bool is_symmetric_;
  double stride_, row_stride_ = 1;
  std::vector<std::pair<SoftImage, SoftImage>> images_;
  std::vector<std::pair<double, double>> corners_;
};

}  // namespace

MirrorLine fit_mirror_line(const std::vector<MirrorPair>& pairs, double column, double aspect) {
  constexpr double kSteepest = 0.2;
  const auto width = static_cast<double>(pairs[0].front.shape(1));
  const double size = std::max(width, aspect * static_cast<double>(pairs[0].front.shape(0)));
  Unknowns line{column, 0, 0};
  double error = HUGE_VAL;
  std::vector<double> tried, misfits;
  for (const double sigma : {12.0, 6.0, 3.0, 1.5}) {
    if (sigma > 1.5 && 12 * sigma > std::min(column, width - column)) continue;
    const MirrorLevel level(pairs, sigma, aspect, line[0]);
    const Unknowns start = line;
    for (int iteration = 0; iteration < 20; ++iteration) {
      const double before = line[1];
      error = level.improve(line);
      if (iteration > 0 && std::abs(line[1] - before) * size < 0.003 * sigma) break;
    }
    if (!(std::abs(line[1]) < kSteepest && std::abs(line[0] - column) < width / 8)) error = HUGE_VAL;
    if (std::isinf(error)) line = start;
    for (int step = -6; step <= 6 && sigma == 1.5 && std::isfinite(error); ++step) {
      tried.push_back(line[1] + step * std::max(std::abs(line[1]) / 4, 0.003));
      misfits.push_back(level.misfit({line[0], tried.back(), line[2]}));
    }
  }
  const double least = misfits.empty() ? 1 : std::ranges::min(misfits);
  for (double& misfit : misfits) misfit /= least;
  return {line[0], line[1], error, tried, misfits};
}

}  // namespace voxelmill::tomo
