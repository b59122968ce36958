#include "voxelmill/align/pair/reference.hpp"

#include <algorithm>
#include <set>

#include "voxelmill/align/pair/smoothing.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/match.hpp"
#include "voxelmill/features/sift.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kSmallestSide = 20;
constexpr int64_t kLargestSiftSide = 1280;
/// Unrelated frames give a handful of matches that agree, never this many.
constexpr int kConvincingInliers = 15;
/// The best of the million or so transforms that a search tries reaches about five by chance.
constexpr double kLeastSignificance = 7;
constexpr double kOverwhelmingSignificance = 20;

Registration failure(std::string reason) { return {.reason = std::move(reason)}; }

std::vector<double> angles_up_to(double limit_deg, double step_deg) {
  std::vector<double> angles{0};
  for (int i = 1; i * step_deg <= limit_deg; ++i) angles.insert(angles.end(), {i * step_deg, -i * step_deg});
  return angles;
}

bool is_too_small(const Array& frame) { return std::min(frame.shape(0), frame.shape(1)) < kSmallestSide; }

bool is_blank(Queue& queue, Pyramid& pyramid) {
  float low = INFINITY, high = -INFINITY;
  for (const float value : queue.download<float>(pyramid.level(queue, pyramid.level_within(64)))) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
  return !(high > low);
}

}  // namespace

int64_t register_bytes(int64_t pixels) {
  // The pyramid and its blurred and warped copies, then SIFT's own pyramid on at most one level of bounded size.
  return 32 * pixels + 40 * std::min(4 * pixels, kLargestSiftSide * kLargestSiftSide);
}

Reference::Reference(Queue& queue, const Array& frame, const RegisterOptions& options) : options_(options) {
  Array part = frame;
  if (const Shape& r = options.region; !r.empty()) {
    require(r[0] + r[2] <= frame.shape(1) && r[1] + r[3] <= frame.shape(0) && std::min(r[2], r[3]) >= kSmallestSide,
            "region is x {}, y {}, width {}, height {}; it must be at least {} pixels a side, within a frame {} wide "
            "and {} high",
            r[0], r[1], r[2], r[3], kSmallestSide, frame.shape(1), frame.shape(0));
    part = queue.resident(frame.view({{r[1], r[0]}, {r[3], r[2]}}));
    to_region_ = Matrix::translation(-static_cast<double>(r[0]), -static_cast<double>(r[1]));
  }
  if (is_too_small(part)) {
    defect_ = fmt::format("the reference is under {} pixels a side", kSmallestSide);
    return;
  }
  const TimedStage timed(queue, "prepare reference");
  Pyramid& pyramid = pyramid_.emplace(queue, part);
  pyramid.level(queue, pyramid.last_level());
  if (is_blank(queue, pyramid)) {
    defect_ = "the reference is blank";
    return;
  }
  sigma_ = best_smoothing(queue, pyramid.level(queue, 0));
  refiner_.emplace(queue, pyramid, sigma_);
  features_ = features_of(queue, pyramid);
  // A step in angle moves the edge by about one and a half pixels of its level.
  const bool turns = options.model != Model::kShift;
  searches_.push_back({pyramid.level_within(192), angles_up_to(turns ? 9 : 0, 1.5), {}});
  if (turns) searches_.push_back({pyramid.level_within(96), angles_up_to(180, 3), {}});
  if (pyramid.level_within(768) < searches_[0].level) searches_.push_back({pyramid.level_within(768), {0}, {}});
  queue.synchronize();
}

Reference::Features Reference::features_of(Queue& queue, Pyramid& pyramid) const {
  Features features;
  features.level =
      std::min(std::max(pyramid.level_within(kLargestSiftSide), refiner_->finest_level()), pyramid.last_level());
  const Array& pixels = pyramid.level(queue, features.level);
  const SiftOptions options{.upsample = pixels.count() < 300 * 300 && sigma_ < std::ldexp(1.2, features.level),
                            .max_keypoints = 2000,
                            .contrast = 0.02};
  features.keypoints = sift(queue, pixels, options);
  features.places.resize(features.keypoints.size());
  queue.copy(features.keypoints.records.slice(1, 0, 16),
             Array::borrow(reinterpret_cast<uint8_t*>(features.places.data()), {features.keypoints.size(), 16}));
  return features;
}

std::vector<PointPair> Reference::matches_with(Queue& queue, const Features& moving) const {
  const std::vector<int> indices =
      queue.download<int>(match(queue, features_.keypoints, moving.keypoints, {.ratio = 0.8}));
  const Matrix from_level = Pyramid::to_frame(features_.level), to_level = Pyramid::to_frame(moving.level);
  // A place counts once, however many directions it has or keypoints match it.
  std::set<std::pair<float, float>> used_from, used_to;
  std::vector<PointPair> pairs;
  for (size_t i = 0; i < indices.size(); i += 2) {
    const auto &from = features_.places[indices[i]], &to = moving.places[indices[i + 1]];
    if (used_from.emplace(from[0], from[1]).second && used_to.emplace(to[0], to[1]).second) {
      pairs.push_back({from_level({from[0], from[1]}), to_level({to[0], to[1]}), 1 / (from[2] * to[2])});
    }
  }
  return pairs;
}

Registration Reference::judged(Registration found, double significance) const {
  if (significance < kLeastSignificance)
    return failure("the frames agree no better than chance under any transform that was tried");
  if (!std::isfinite(found.uncertainty_px))
    return failure("the detail does not fix the motion in every direction; try a simpler model");
  if (found.uncertainty_px > options_.max_uncertainty_px) {
    return failure(
        fmt::format("the corners are uncertain by {:.2g} px; try a simpler model, or raise max_uncertainty_px",
                    found.uncertainty_px));
  }
  found.ok = true;
  return found;
}

Registration Reference::by_keypoints(Queue& queue, Pyramid& moving) const {
  const Features features = features_of(queue, moving);
  const std::vector<PointPair> pairs = matches_with(queue, features);
  const Extent extent(pyramid_->shape()[0], pyramid_->shape()[1]);
  const double tolerance = std::ldexp(2.0, features.level);
  const std::optional<PointFit> fit = fit_robustly(options_.model, extent, pairs, tolerance);
  const int inliers = fit ? static_cast<int>(fit->inliers.size()) : 0;
  if (options_.model < Model::kAffine && 3 * inliers < std::ssize(pairs)) {
    const std::optional<PointFit> wider = fit_robustly(Model::kAffine, extent, pairs, tolerance);
    if (wider && std::ssize(wider->inliers) >= std::max(3 * inliers, 2 * kConvincingInliers)) {
      Registration misfit = failure("the motion is more than the model allows; try the affine model");
      misfit.inliers = static_cast<int>(wider->inliers.size());
      return misfit;
    }
  }
  if (inliers < 6) return {};

  const bool convincing = inliers >= kConvincingInliers;
  const Registration plain{fit->matrix, false, "", "sift", inliers, fit->residual_px, fit->uncertainty_px};
  if (!options_.refine) return convincing ? judged(plain, INFINITY) : Registration();
  const int start_level = features.level + (fit->uncertainty_px > tolerance / 2   ? 2
                                            : fit->uncertainty_px > tolerance / 8 ? 1
                                                                                  : 0);
  const auto refined = refiner_->refine(queue, moving, options_.model, fit->matrix, start_level, !convincing);
  // A refinement that the matches contradict has been drawn off by something else.
  if (!refined || !std::isfinite(refined->uncertainty_px) ||
      residual_rms(refined->matrix, fit->inliers) > 1.5 * fit->residual_px + tolerance / 8) {
    return convincing ? judged(plain, INFINITY) : Registration();
  }
  return judged({refined->matrix, false, "", "sift+pixels", inliers, refined->residual_px, refined->uncertainty_px},
                convincing ? INFINITY : refined->significance);
}

Registration Reference::by_correlation(Queue& queue, Pyramid& moving) const {
  std::optional<Refinement> best;
  for (Search& search : searches_) {
    if (search.level > moving.last_level()) continue;
    const Array thumbnail = queue.to_host(moving.level(queue, search.level));
    std::unique_lock lock(search_mutex_);
    if (!search.correlators.contains(thumbnail.shape())) {
      search.correlators.try_emplace(thumbnail.shape(), queue.to_host(pyramid_->level(queue, search.level)),
                                     thumbnail.shape(), search.angles_deg,
                                     std::max(0.8, std::ldexp(sigma_, -search.level)));
    }
    const Correlator& correlator = search.correlators.at(thumbnail.shape());
    lock.unlock();
    const Matrix to_frame = Pyramid::to_frame(search.level);
    const Matrix start = tidied(options_.model, to_frame * correlator.best_match(thumbnail) * to_frame.inverse());
    std::optional<Refinement> refined = refiner_->refine(queue, moving, options_.model, start, search.level, true);
    // Only the pixels can tell a true peak from a false one, so they are asked even if their answer is not wanted.
    if (refined && !options_.refine) {
      refined->uncertainty_px +=
          Extent(pyramid_->shape()[0], pyramid_->shape()[1]).corner_distance(start, refined->matrix);
      refined->matrix = start;
    }
    if (refined && (!best || refined->significance > best->significance)) best = refined;
    if (best && best->significance >= kOverwhelmingSignificance) break;
  }
  if (!best) return failure("the frames have too little detail in common");
  return judged({best->matrix, false, "", options_.refine ? "correlation+pixels" : "correlation", 0, best->residual_px,
                 best->uncertainty_px},
                best->significance);
}

Registration Reference::find(Queue& queue, const Array& moving) const {
  if (!defect_.empty()) return failure(defect_);
  if (is_too_small(moving)) return failure(fmt::format("the frame is under {} pixels a side", kSmallestSide));
  const TimedStage timed(queue, "register");
  Pyramid pyramid(queue, moving);
  Registration found = by_keypoints(queue, pyramid);
  if (!found.ok && found.inliers == 0)
    found = is_blank(queue, pyramid) ? failure("the frame is blank") : by_correlation(queue, pyramid);
  if (!found.ok) return failure(found.reason);
  found.matrix = tidied(options_.model, found.matrix * to_region_);
  return found;
}

}  // namespace voxelmill
