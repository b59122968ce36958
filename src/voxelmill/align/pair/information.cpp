#include "voxelmill/align/pair/information.hpp"

#include <algorithm>

#include <numeric>
#include "voxelmill/align/pair/information_search.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/filter/window/gaussian.hpp"
#include "voxelmill/transform/warp.hpp"

namespace voxelmill {
namespace {

constexpr int kBins = 16;
/// The frame is judged in this many parts along each side.
constexpr int64_t kParts = 8;

Array prepared_level(Queue& queue, Pyramid& pyramid, int level, double sigma) {
  const Array pixels = queue.to_host(pyramid.level(queue, level));
  const Array blurred = Array::empty(DType::kF32, {1, pixels.shape(0), pixels.shape(1)});
  const std::vector<float> weights = gaussian_weights(sigma, 2.5);
  blur_frames(open_device("cpu").queue(), pixels.reshape(blurred.shape()), blurred, weights, weights);
  return evened_out(blurred[0]);
}

/// A level as the lower of two bins, and its share in the upper one.
std::pair<int, float> binned(float level) {
  const float place = std::clamp(level, 0.0F, 0.9999F) * (kBins - 1);
  const auto bin = static_cast<int>(place);
  return {bin, place - static_cast<float>(bin)};
}

/// What one part of the frame adds to the mutual information, and to its slope by the parameters.
struct Share {
  double information = 0;
  NormalEquations::Vector slope{};
  double pixels = 0;
  double r = 0, m = 0, r_r = 0, r_m = 0, m_m = 0;  ///< Sums of the two levels, and of their products.
};

/// One level of both frames.
class Dependence {
 public:
  Dependence(Queue& queue, Pyramid& reference, Pyramid& moving, int level)
      : reference_(prepared_level(queue, reference, level, 1)),
        moving_(prepared_level(queue, moving, level, 1)),
        to_frame_(Pyramid::to_frame(level)),
        extent_(reference.shape()[0], reference.shape()[1]) {}

  /// Climbs to the nearest peak. None if there is none.
  std::optional<InformationMatch> climb(Model model, Matrix matrix) {
    choose_gradient(matrix);
    NormalEquations curvature;
    NormalEquations::Vector before{};
    double pace = 1;
    for (int round = 0; round < 12; ++round) {
      if (round % 4 == 0) curvature = curvature_at(model, matrix);
      curvature.right = sum_of(measure(matrix)).slope;
      const auto step = curvature.solve();
      if (!step) return std::nullopt;
      const double length = extent_.corner_distance(moved(model, {}, *step, 1), {});
      // A peak that is sharper than a pixel is overshot.
      if (std::inner_product(step->begin(), step->end(), before.begin(), 0.0) < 0) pace /= 2;
      before = *step;
      matrix = moved(model, matrix, *step, std::min(pace, 1.5 * to_frame_[0] / length));
      if (!extent_.is_plausible(matrix)) return std::nullopt;
      if (pace * length < 0.01 * to_frame_[0]) break;
    }
    return judged(model, matrix);
  }

  /// By how many standard deviations the parts depend more on each other here than a little to any side.
  double significance(const Matrix& matrix) const {
    const std::vector<Share> here = measure(matrix);
    std::vector<double> gains(here.size());
    const double aside = std::max(5 * to_frame_[0], extent_.radius / 16);
    for (const Point side : {Point{aside, 0}, {-aside, 0}, {0, aside}, {0, -aside}}) {
      const std::vector<Share> there = measure(matrix * Matrix::translation(side.x, side.y));
      for (size_t i = 0; i < here.size(); ++i) {
        if (std::min(here[i].pixels, there[i].pixels) > 0)
          gains[i] += here[i].information - there[i].information * here[i].pixels / there[i].pixels;
      }
    }
    double sum = 0, squares = 0, count = 0;
    for (const double gain : gains) {
      sum += gain;
      squares += gain * gain;
      count += gain != 0 ? 1 : 0;
    }
    // The few candidates of unrelated frames reach about 3.5, and a correlation's many about 5.
    return count < 8 ? 0 : 2 + sum / std::sqrt(squares - sum * sum / count + 1e-30);
  }

 private:
  using Table = std::array<std::array<float, kBins>, kBins>;

  static Share sum_of(const std::vector<Share>& shares) {
    Share sum;
    for (const Share& share : shares) {
      for (int k = 0; k < kMostParameters; ++k) sum.slope[k] += share.slope[k];
      for (const auto field :
           {&Share::information, &Share::pixels, &Share::r, &Share::m, &Share::r_r, &Share::r_m, &Share::m_m})
        sum.*field += share.*field;
    }
    return sum;
  }

  /// Either frame's gradient gives the slope. It scatters less with that of the frame whose values tell the other's.
  void choose_gradient(const Matrix& matrix) {
    const auto scatter_with = [&](bool of_reference) {
      uses_reference_gradient_ = of_reference;
      const std::vector<Share> shares = measure(matrix);
      const Share all = sum_of(shares);
      double squares = 0;
      for (const Share& share : shares) {
        for (const int k : {0, 1}) squares += std::pow(share.slope[k] - all.slope[k] * share.pixels / all.pixels, 2);
      }
      return squares;
    };
    const double with_moving = scatter_with(false);
    uses_reference_gradient_ = scatter_with(true) < with_moving;
  }

  Matrix moved(Model model, const Matrix& matrix, const NormalEquations::Vector& step, double scale) const {
    Parameters motion{};
    for (int k = 0; k < kMostParameters; ++k) motion[k] = scale * step[k];
    return tidied(model, matrix * extent_.from_unit * motion_matrix(model, motion) * extent_.to_unit);
  }

  /// The logarithm of each pair of bins' frequency, over what independence would give.
  Table surprise(const float* warped) const {
    Table joint{};
    for (int64_t p = 0; p < reference_.count(); ++p) {
      if (std::isnan(reference_.data<float>()[p] + warped[p])) continue;
      const auto [r, r_up] = binned(reference_.data<float>()[p]);
      const auto [m, m_up] = binned(warped[p]);
      joint[r][m] += (1 - r_up) * (1 - m_up);
      joint[r][m + 1] += (1 - r_up) * m_up;
      joint[r + 1][m] += r_up * (1 - m_up);
      joint[r + 1][m + 1] += r_up * m_up;
    }
    std::array<float, kBins> rows{}, columns{};
    float total = 1e-20F;
    for (int n = 0; n < kBins * kBins; ++n) {
      rows[n / kBins] += joint[n / kBins][n % kBins];
      columns[n % kBins] += joint[n / kBins][n % kBins];
      total += joint[n / kBins][n % kBins];
    }
    // A pair that is seen only a few times says little.
    for (int n = 0; n < kBins * kBins; ++n) {
      float& count = joint[n / kBins][n % kBins];
      count = std::log((count + 4) / (rows[n / kBins] * columns[n % kBins] / total + 4));
    }
    return joint;
  }

  std::vector<Share> measure(const Matrix& matrix) const {
    check_cancelled();
    const int64_t height = reference_.shape(0), width = reference_.shape(1);
    const Array warped = Array::empty(DType::kF32, {1, height, width});
    warp_frames(open_device("cpu").queue(), moving_.reshape({1, moving_.shape(0), moving_.shape(1)}), warped,
                to_frame_.inverse() * matrix * to_frame_, {Interpolation::kCubic, NAN});
    const float *fixed = reference_.data<float>(), *values = warped.data<float>();
    const float* sloped = uses_reference_gradient_ ? fixed : values;
    const Table table = surprise(values);
    const Matrix to_unit = extent_.to_unit * to_frame_;
    std::vector<Share> shares(kParts * kParts);
    for (int64_t y = 1; y < height - 1; ++y) {
      for (int64_t x = 1; x < width - 1; ++x) {
        const int64_t p = y * width + x;
        const float dx = (sloped[p + 1] - sloped[p - 1]) / 2, dy = (sloped[p + width] - sloped[p - width]) / 2;
        if (std::isnan(fixed[p] + values[p] + dx + dy)) continue;
        const auto [r, r_up] = binned(fixed[p]);
        const auto [m, m_up] = binned(values[p]);
        const float lower = table[r][m] + r_up * (table[r + 1][m] - table[r][m]);
        const float rise = table[r][m + 1] + r_up * (table[r + 1][m + 1] - table[r][m + 1]) - lower;
        Share& share = shares[y * kParts / height * kParts + x * kParts / width];
        share.information += lower + m_up * rise;
        share.pixels += 1;
        share.r += fixed[p];
        share.m += values[p];
        share.r_r += fixed[p] * fixed[p];
        share.r_m += fixed[p] * values[p];
        share.m_m += values[p] * values[p];
        const Point at{to_unit[0] * static_cast<double>(x) + to_unit[2],
                       to_unit[4] * static_cast<double>(y) + to_unit[5]};
        const float fall = std::lerp(table[r][m] - table[r + 1][m], table[r][m + 1] - table[r + 1][m + 1], m_up);
        const double pull = uses_reference_gradient_ ? fall : rise;
        const double along_x = pull * dx, along_y = pull * dy, outward = along_x * at.x + along_y * at.y;
        // As motion_basis, written out since this is the inner loop.
        const Parameters slope{along_x,
                               along_y,
                               along_y * at.x - along_x * at.y,
                               outward,
                               along_x * at.x - along_y * at.y,
                               along_x * at.y + along_y * at.x,
                               -outward * at.x,
                               -outward * at.y};
        for (int k = 0; k < kMostParameters; ++k) share.slope[k] += slope[k];
      }
    }
    return shares;
  }

  /// From the change in slope over about a pixel each way.
  NormalEquations curvature_at(Model model, const Matrix& matrix) const {
    NormalEquations curvature{.size = parameter_count(model)};
    for (int k = 0; k < curvature.size; ++k) {
      NormalEquations::Vector step{};
      step[k] = (k < 2 ? 1 : 1.5) * to_frame_[0] / extent_.radius;
      const Share before = sum_of(measure(moved(model, matrix, step, -1))),
                  after = sum_of(measure(moved(model, matrix, step, 1)));
      for (int j = 0; j < curvature.size; ++j) {
        const double half = (before.slope[j] - after.slope[j]) / (4 * step[k]);
        curvature.left[j][k] += half;
        curvature.left[k][j] += half;
      }
    }
    return curvature;
  }

  std::optional<InformationMatch> judged(Model model, const Matrix& matrix) const {
    const auto inverse = curvature_at(model, matrix).inverse();
    if (!inverse) return std::nullopt;
    // Each part alone would move the answer by the inverse times its slope.
    NormalEquations scatter{.size = parameter_count(model)};
    double parts = 0;
    const std::vector<Share> shares = measure(matrix);
    for (const Share& share : shares) {
      NormalEquations::Vector pull{};
      for (int n = 0; n < scatter.size * scatter.size; ++n)
        pull[n / scatter.size] += (*inverse)[n / scatter.size][n % scatter.size] * share.slope[n % scatter.size];
      scatter.add(pull, 0, 1);
      parts += share.pixels > 0 ? 1 : 0;
    }
    const double spread = corner_uncertainty(model, extent_, scatter.left);
    const Share all = sum_of(shares);
    const double correlation =
        (all.r_m * all.pixels - all.r * all.m) /
        std::sqrt((all.r_r * all.pixels - all.r * all.r) * (all.m_m * all.pixels - all.m * all.m) + 1e-30);
    // Two normal variables share this much.
    const double linear = correlation > 0 ? -std::log(1 - correlation * correlation) / 2 : 0;
    return InformationMatch{
        {matrix, std::hypot(1.1 * spread, 0.04 * to_frame_[0]), spread * std::sqrt(parts), 0, model, {}},
        linear > 0.35 * all.information / all.pixels};
  }

  Array reference_, moving_;
  Matrix to_frame_;
  Extent extent_;
  bool uses_reference_gradient_ = false;
};

/// Refines from `level` down for as long as that makes the answer more certain.
std::optional<InformationMatch> refine_by_information(Queue& queue, Pyramid& reference, Pyramid& moving, Model model,
                                                      const Matrix& start, int level) {
  std::optional<InformationMatch> best;
  double significance = 0;
  for (; level >= reference.level_within(640); --level) {
    Dependence dependence(queue, reference, moving, level);
    const std::optional<InformationMatch> found = dependence.climb(model, tidied(model, best ? best->matrix : start));
    if (!found || (best && found->uncertainty_px > 1.3 * best->uncertainty_px)) break;
    best = found;
    significance = std::max(significance, dependence.significance(found->matrix));
    best->significance = significance;
    if (significance < 5) break;
  }
  return best;
}

}  // namespace

std::optional<InformationMatch> match_by_information(Queue& queue, Pyramid& reference, Pyramid& moving, Model model,
                                                     const Reach& reach) {
  const int level = std::min(reference.level_within(128), moving.last_level());
  std::optional<InformationMatch> best;
  const auto search = [&](int coarse, const std::vector<double>& angles_deg, Model fitted) {
    const Matrix to_frame = Pyramid::to_frame(coarse);
    const Reach on_level{to_frame.inverse()(reach.centre), reach.radius / to_frame[0]};
    for (const Matrix& start : most_dependent(prepared_level(queue, reference, coarse, 0.7),
                                              prepared_level(queue, moving, coarse, 0.7), angles_deg, on_level)) {
      const auto found =
          refine_by_information(queue, reference, moving, fitted, to_frame * start * to_frame.inverse(), coarse);
      if (found && (!best || found->significance > 1.1 * best->significance)) best = found;
    }
  };
  if (std::max(reference.shape()[0], reference.shape()[1]) >> level > 640) return std::nullopt;
  search(level, {0}, Model::kShift);
  if (model != Model::kShift && (!best || best->significance < kLeastSignificance)) {
    std::vector<double> angles_deg;
    for (int degrees = 0; degrees < 360; degrees += 6) angles_deg.push_back(degrees);
    search(std::min(reference.level_within(64), moving.last_level()), angles_deg, Model::kRigid);
  }
  if (!best || model == Model::kShift || best->significance < 5) return best;
  const auto wider = refine_by_information(queue, reference, moving, model == Model::kAuto ? Model::kRigid : model,
                                           best->matrix, level);
  if (model != Model::kAuto) return wider;
  const Extent extent(reference.shape()[0], reference.shape()[1]);
  if (wider && extent.corner_distance(wider->matrix, reduced(Model::kShift, wider->matrix, extent.centre())) >
                   3 * wider->uncertainty_px)
    return wider;
  return best->model == Model::kShift
             ? best
             : refine_by_information(queue, reference, moving, Model::kShift,
                                     reduced(Model::kShift, best->matrix, extent.centre()), level);
}

}  // namespace voxelmill
