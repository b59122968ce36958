#include "voxelmill/align/pair/reference.hpp"

#include <algorithm>

#include "voxelmill/align/pair/batch.hpp"
#include "voxelmill/align/pair/information.hpp"
#include "voxelmill/align/pair/smoothing.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/filter/window/gaussian.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kSmallestSide = 20;
/// Unrelated frames give a handful of matches that agree, never this many.
constexpr int kConvincingInliers = 15;
/// Near one place, and with no rotation, a search tries so few transforms that chance reaches this much less.
constexpr double kNearbyBonus = 2;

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

Array region_of(Queue& queue, const Array& frame, const Shape& r) {
  if (r.empty()) return frame;
  require(r[0] + r[2] <= frame.shape(1) && r[1] + r[3] <= frame.shape(0) && std::min(r[2], r[3]) >= kSmallestSide,
          "region is x {}, y {}, width {}, height {}; it must be at least {} pixels a side, within a frame {} wide "
          "and {} high",
          r[0], r[1], r[2], r[3], kSmallestSide, frame.shape(1), frame.shape(0));
  return queue.resident(frame.view({{r[1], r[0]}, {r[3], r[2]}}));
}

Array negated(Queue& queue, const Array& frame) {
  const Array out = queue.empty(DType::kF32, {1, frame.shape(0), frame.shape(1)});
  blur_frames(queue, frame.reshape(out.shape()), out, {-1}, {1});
  return out[0];
}

Point middle_of(const std::vector<PointPair>& pairs) {
  Point sum;
  for (const PointPair& pair : pairs) sum = {sum.x + pair.from.x, sum.y + pair.from.y};
  return {sum.x / static_cast<double>(pairs.size()), sum.y / static_cast<double>(pairs.size())};
}

Finding refused(Finding found, std::string reason) {
  found.ok = false;
  found.reason = std::move(reason);
  return found;
}

}  // namespace

Finding failed_finding(std::string reason) { return refused({}, std::move(reason)); }

bool is_blank_frame(Queue& queue, const Array& frame, const RegisterOptions& options) {
  const Array part = region_of(queue, frame, options.region);
  if (is_too_small(part)) return false;
  Pyramid pyramid(queue, part);
  return is_blank(queue, pyramid);
}

void limit_uncertainty(Finding& found, const RegisterOptions& options) {
  if (!found.ok || found.uncertainty_px <= options.max_uncertainty_px) return;
  found.ok = false;
  found.reason = fmt::format("the corners are uncertain by {:.2g} px; {}raise max_uncertainty_px", found.uncertainty_px,
                             found.model == Model::kShift ? "" : "try a simpler model, or ");
}

int64_t register_bytes(int64_t pixels) {
  // The pyramid and its blurred and warped copies, then SIFT's own pyramid on at most one level of bounded size.
  return 32 * pixels + 40 * std::min(4 * pixels, kLargestSiftSide * kLargestSiftSide);
}

Reference::Reference(Queue& queue, const Array& frame, const RegisterOptions& options, const Expectations& expectations)
    : options_(options),
      expectations_(expectations),
      model_(options.model == Model::kAuto && expectations.rotation ? Model::kRigid : options.model) {
  const Array part = region_of(queue, frame, options.region);
  if (const Shape& r = options.region; !r.empty())
    to_region_ = Matrix::translation(-static_cast<double>(r[0]), -static_cast<double>(r[1]));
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
  const bool is_mean = expectations.frame_sigma > 0;
  sigma_ = is_mean ? std::max(0.7, 0.85 * expectations.frame_sigma) : best_smoothing(queue, pyramid.level(queue, 0));
  sigma_ = std::max(sigma_, expectations.least_sigma);
  refiner_.emplace(queue, pyramid, sigma_);
  symmetry_.emplace(pyramid, *refiner_, sigma_);
  // Frames that need a mean have too few keypoints to be worth the time, unless nothing else can find their scale.
  if ((!is_mean && expectations.least_sigma == 0) || model_ > Model::kRigid)
    matcher_.emplace(queue, pyramid, refiner_->finest_level(), sigma_);
  // A step in angle moves the edge by about one and a half pixels of its level.
  const int level = pyramid.level_within(192);
  searches_.push_back({level, {0}, {}});
  if (model_ != Model::kShift) {
    searches_.push_back({level, angles_up_to(9, 1.5), {}});
    searches_.push_back({pyramid.level_within(96), angles_up_to(180, 3), {}});
  }
  if (pyramid.level_within(768) < level) searches_.push_back({pyramid.level_within(768), {0}, {}});
  queue.synchronize();
}

Reach Reference::allowed_reach() const {
  return {to_region_.inverse()(refiner_->extent().centre()), options_.max_shift_px.value_or(INFINITY)};
}

bool Reference::is_within_reach(const Matrix& matrix) const {
  const Reach reach = allowed_reach();
  const Point moved = matrix(refiner_->extent().centre());
  return std::hypot(moved.x - reach.centre.x, moved.y - reach.centre.y) <= reach.radius;
}

std::optional<Refinement> Reference::refine(Queue& queue, Pyramid& moving, const Matrix& start, int level,
                                            bool judge) const {
  return refine_under(model_, *refiner_, queue, moving, tidied(model_, start), level, judge);
}

Finding Reference::finding_of(const Refinement& refined, std::string method) const {
  Finding found{{refined.matrix, false, "", std::move(method), 0, refined.residual_px, refined.uncertainty_px}};
  found.model = refined.model;
  found.significance = refined.significance;
  found.correlation = refined.fit->correlation();
  if (model_ == Model::kAuto) found.turn_deviations = refined.fit->widening(Model::kRigid).deviations;
  found.wider = wider_model(refined);
  found.bend_px = refined.fit->bend_px();
  found.pulls = refined.fit->pulls();
  return found;
}

Finding Reference::judged(Finding found) const {
  if (found.significance < kLeastSignificance)
    return refused(found, "the frames agree no better than chance under any transform that was tried");
  if (!std::isfinite(found.uncertainty_px)) {
    return refused(found, fmt::format("the detail does not fix the motion in every direction{}",
                                      found.model == Model::kShift ? "" : "; try a simpler model"));
  }
  if (!is_within_reach(found.matrix)) return refused(found, "the frame has moved further than max_shift_px");
  found.ok = true;
  limit_uncertainty(found, options_);
  return found;
}

Finding Reference::by_keypoints(Queue& queue, Pyramid& moving, bool& is_unique) const {
  const auto [pairs, level, possible] = matcher_->match_with(queue, moving);
  const Extent& extent = refiner_->extent();
  const double tolerance = std::ldexp(2.0, level);
  const Model model = model_ == Model::kAuto ? Model::kRigid : model_;
  std::optional<PointFit> fit = fit_robustly(model, extent, pairs, tolerance);
  int inliers = fit ? static_cast<int>(fit->inliers.size()) : 0;
  WiderModel needed;
  if (model < Model::kAffine && 3 * inliers < 2 * std::ssize(pairs) &&
      std::ssize(pairs) >= 2 * int64_t{kConvincingInliers}) {
    const std::optional<PointFit> wider = fit_robustly(Model::kAffine, extent, pairs, tolerance);
    const int agreeing = wider ? static_cast<int>(wider->inliers.size()) : 0;
    if (wider && options_.model == Model::kAuto && agreeing >= std::max(3 * inliers / 2, 2 * kConvincingInliers)) {
      // A scene that grows has no rigid fit but that of some part. Its middle is followed.
      fit = wider;
      fit->matrix = reduced(model, wider->matrix, middle_of(wider->inliers));
      fit->residual_px = residual_rms(fit->matrix, fit->inliers);
      fit->uncertainty_px = fit->residual_px / std::sqrt(agreeing);
      needed = {Model::kAffine, extent.corner_distance(fit->matrix, wider->matrix)};
      inliers = agreeing;
    } else if (agreeing >= std::max(3 * inliers, 2 * kConvincingInliers)) {
      Finding misfit = failed_finding("the motion is more than the model allows; try the affine model");
      misfit.inliers = agreeing;
      return misfit;
    }
  }
  if (!fit || inliers < 6) return {};

  const bool convincing = inliers >= kConvincingInliers;
  // A keypoint is matched only if no other is like it, so a scene that repeats has few matches.
  is_unique = convincing && 8 * int64_t{inliers} > possible && 2 * int64_t{inliers} > std::ssize(pairs);
  Finding plain{{fit->matrix, false, "", "sift", inliers, fit->residual_px, fit->uncertainty_px}};
  plain.model = model;
  plain.significance = INFINITY;
  // Not measured: frames with so many matches are alike, but nothing is known of their other pixels.
  plain.correlation = 0.8;
  plain.wider = needed;
  const Matrix unturned = reduced(Model::kShift, fit->matrix, middle_of(fit->inliers));
  if (model_ == Model::kAuto && extent.corner_distance(unturned, fit->matrix) < 3 * fit->uncertainty_px) {
    plain.matrix = unturned;
    plain.model = Model::kShift;
  }
  if (!options_.refine || needed.corner_px > 0)
    return convincing && is_within_reach(plain.matrix) ? judged(plain) : Finding();
  const int start_level = level + (fit->uncertainty_px > tolerance / 2   ? 2
                                   : fit->uncertainty_px > tolerance / 8 ? 1
                                                                         : 0);
  const auto refined = refine(queue, moving, plain.matrix, start_level, !convincing);
  // A refinement that the matches contradict has been drawn off by something else.
  if (!refined || !std::isfinite(refined->uncertainty_px) ||
      residual_rms(refined->matrix, fit->inliers) > 1.5 * fit->residual_px + tolerance / 8) {
    return convincing && is_within_reach(plain.matrix) ? judged(plain) : Finding();
  }
  Finding found = finding_of(*refined, "sift+pixels");
  if (convincing) found.significance = INFINITY;
  found = judged(found);
  if (found.ok || is_unique) found.inliers = inliers;
  return found;
}

Matrix Reference::propose(Queue& queue, Pyramid& moving, Search& search, const Reach& reach) const {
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
  const Reach on_level{to_frame.inverse()(reach.centre), reach.radius / to_frame[0]};
  return tidied(model_, to_frame * correlator.best_match(thumbnail, on_level) * to_frame.inverse());
}

Finding Reference::by_correlation(Queue& queue, Pyramid& moving, const Matrix& expected) const {
  const Extent& extent = refiner_->extent();
  std::optional<Refinement> best;
  std::vector<Matrix> tried;
  const auto consider = [&](const Matrix& start, int level, double bonus) {
    if (std::ranges::any_of(tried, [&](const Matrix& other) { return extent.corner_distance(start, other) < 0.5; }))
      return;
    tried.push_back(start);
    std::optional<Refinement> refined = refine(queue, moving, start, level, true);
    if (!refined) return;
    // Each parameter more lets a fit make more of chance.
    refined->significance += bonus - 0.4 * (parameter_count(refined->model) - 2);
    // Only the pixels can tell a true peak from a false one, so they are asked even if their answer is not wanted.
    if (!options_.refine) {
      refined->uncertainty_px += extent.corner_distance(start, refined->matrix);
      refined->matrix = start;
    }
    // Simpler searches come first, and a later one must do clearly better.
    if (!best || refined->significance > 1.1 * best->significance + 0.5 ||
        (refined->significance > kLeastSignificance && refined->fit->correlation() > 1.3 * best->fit->correlation() &&
         refined->significance > 0.8 * best->significance))
      best = refined;
  };
  const bool is_mean = expectations_.frame_sigma > 0;
  for (Search& search : searches_) {
    if (search.level > moving.last_level()) continue;
    if (is_mean && &search == &searches_.front() && !options_.max_shift_px) {
      const Reach nearby{expected(extent.centre()), std::min(0.2 * extent.radius, 8 * sigma_)};
      consider(propose(queue, moving, search, nearby), search.level, kNearbyBonus);
    }
    consider(propose(queue, moving, search, allowed_reach()), search.level, 0);
    if (!best) continue;
    // A shift can match a part of a frame that has turned, so the slight turns are tried unless it leaves no doubt.
    const bool may_have_turned = &search == &searches_.front() && model_ != Model::kShift &&
                                 best->fit->correlation() < 0.8 && (model_ != Model::kAuto || !is_mean);
    const bool is_next_far = is_mean || &search != &searches_.front();
    if (!may_have_turned &&
        best->significance >= (is_next_far && is_mean ? 1.3 * kLeastSignificance : kOverwhelmingSignificance))
      break;
  }
  // Detail too fine for any thumbnail is found only from close by.
  if (options_.refine && (!best || best->significance < kLeastSignificance))
    consider(expected, refiner_->finest_level(), 0);
  if (!best) return failed_finding("the frames have too little detail in common");
  return judged(finding_of(*best, options_.refine ? "correlation+pixels" : "correlation"));
}

Finding Reference::among_repeats(Queue& queue, Pyramid& moving, Finding found,
                                 const std::optional<Matrix>& expected) const {
  const Matrix near = expected.value_or(to_region_.inverse());
  Symmetry::Choice choice = symmetry_->choose(queue, moving, found.matrix, near);
  // Not every repeat is known, so there may be a nearer one.
  if (!choice.rivals.empty() && refiner_->extent().corner_distance(choice.matrix, near) > 1) {
    const auto close_by = refine(queue, moving, near, refiner_->finest_level(), false);
    if (close_by && refiner_->contest(queue, moving, choice.matrix, {close_by->matrix})[0] < kClearlyWorse)
      choice = symmetry_->choose(queue, moving, close_by->matrix, near);
  }
  auto& [matrix, rivals] = choice;
  if (matrix != found.matrix) {
    const auto refined = refine(queue, moving, matrix, refiner_->finest_level() + 1, true);
    if (!refined) return failed_finding("the scene repeats, and several transforms fit it");
    found = judged(finding_of(*refined, "correlation+pixels"));
  }
  std::erase_if(rivals, [&](const Matrix& rival) { return !is_within_reach(rival); });
  found.is_ambiguous = !rivals.empty();
  const Extent& extent = refiner_->extent();
  for (const Matrix& rival : rivals) {
    // With no motion so far, the least rotation is a fair guess, and the least shift is none.
    const bool has_guide = expected || std::abs(rotation_of(rival * found.matrix.inverse())) > 0.1;
    if (has_guide && extent.corner_distance(rival, near) > 2 * extent.corner_distance(found.matrix, near)) continue;
    return refused(found, fmt::format("the scene repeats, and a transform {:.3g} px away fits as well; set "
                                      "max_shift_px if the motion is less than half of that",
                                      extent.corner_distance(rival, found.matrix)));
  }
  return found;
}

Finding Reference::by_pixels_alike(Queue& queue, Pyramid& moving, const std::optional<Matrix>& expected) const {
  bool is_unique = false;
  Finding found = matcher_ ? by_keypoints(queue, moving, is_unique) : Finding();
  if (!found.ok && found.inliers == 0) {
    is_unique = false;
    found = by_correlation(queue, moving, expected.value_or(to_region_.inverse()));
  }
  return found.ok && !is_unique ? among_repeats(queue, moving, found, expected) : found;
}

Finding Reference::by_other_contrast(Queue& queue, Pyramid& moving, const Finding& alike) const {
  Pyramid negative(queue, negated(queue, moving.level(queue, 0)));
  Finding inverted = by_pixels_alike(queue, negative, {});
  inverted.is_other_contrast = true;
  const bool prefers_inverted =
      inverted.significance >= kLeastSignificance &&
      (alike.significance < kLeastSignificance || inverted.correlation > 1.2 * alike.correlation);
  const Finding& best = prefers_inverted ? inverted : alike;
  if (best.is_ambiguous || (best.significance >= kLeastSignificance && best.correlation > 0.5)) return best;
  if (best.ok && best.uncertainty_px < 0.05) return best;
  const auto shared = match_by_information(queue, *pyramid_, moving, model_, allowed_reach());
  if (!shared) return best;
  Finding found{{shared->matrix, false, "", "information", 0, shared->residual_px, shared->uncertainty_px}};
  found.model = shared->model;
  found.is_other_contrast = !shared->is_alike;
  found.significance = shared->significance;
  found = judged(found);
  // Where the contrast differs, a fit that takes it to be alike is biased by more than it can tell.
  return found.ok && (!best.ok || found.uncertainty_px < (found.is_other_contrast ? 2 : 0.5) * best.uncertainty_px)
             ? found
             : best;
}

Finding Reference::find(Queue& queue, const Array& moving, const std::optional<Matrix>& expected) const {
  if (!defect_.empty()) return failed_finding(defect_);
  if (is_too_small(moving)) return failed_finding(fmt::format("the frame is under {} pixels a side", kSmallestSide));
  const TimedStage timed(queue, "register");
  Pyramid pyramid(queue, moving);
  Finding found =
      by_pixels_alike(queue, pyramid, expected ? std::optional(*expected * to_region_.inverse()) : expected);
  if (!found.ok && is_blank(queue, pyramid)) {
    found = failed_finding("the frame is blank");
    found.is_blank = true;
    return found;
  }
  // The flanks of inverted detail agree weakly, a little to one side.
  const bool is_weak = (found.inliers < kConvincingInliers || found.uncertainty_px > 0.2) &&
                       (found.significance < kLeastSignificance || found.correlation < 0.7);
  if (is_weak && expectations_.other_contrast) found = by_other_contrast(queue, pyramid, found);
  found.matrix = tidied(found.model, found.matrix * to_region_);
  return found;
}

bool Reference::takes_batches(Queue& queue) const {
  return !queue.on_cpu() && defect_.empty() && options_.refine && options_.region.empty() && model_ <= Model::kAffine &&
         !expectations_.other_contrast && symmetry_->repeats(queue, false).empty();
}

std::vector<std::optional<Finding>> Reference::find_usual(Queue& queue, const Array& frames,
                                                          const std::vector<Matrix>& starts) const {
  std::vector<std::optional<Finding>> findings(starts.size());
  if (frames[0].shape() != pyramid_->shape()) return findings;
  const TimedStage timed(queue, "register");
  const Model model = model_ == Model::kAuto ? Model::kShift : model_;
  std::vector<Matrix> tidy;
  tidy.reserve(starts.size());
  for (const Matrix& start : starts)
    tidy.push_back(model == Model::kShift ? reduced(model, start, refiner_->extent().centre()) : start);
  std::vector<std::optional<Refinement>> all = refine_batch(queue, *refiner_, model, frames, tidy);
  // The same evidence as ends the searches of by_correlation.
  const double enough = expectations_.frame_sigma > 0 ? 1.3 * kLeastSignificance : kOverwhelmingSignificance;
  parallel_for(std::ssize(all), 1, [&](int64_t i, int64_t) {
    std::optional<Refinement>& refined = all[i];
    if (!refined || refined->significance < enough || (model_ == Model::kAuto && !settle_as_shift(*refined))) return;
    if (Finding found = judged(finding_of(*refined, "correlation+pixels")); found.ok) findings[i] = std::move(found);
  });
  return findings;
}

}  // namespace voxelmill
