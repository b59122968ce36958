#include "voxelmill/align/stack/survey.hpp"

#include <algorithm>
#include <set>

#include <numeric>
#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/align/still/stuck_pixels.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kSurveyed = 12;
constexpr int64_t kInMean = 48;

/// Frames spread through the stack, and those just after the anchor, which match it even if the scene changes.
std::vector<int64_t> sample_of(int64_t length, int64_t anchor, int64_t count) {
  const std::vector<int64_t> spread = spread_indices(length, count);
  std::set<int64_t> indices(spread.begin(), spread.end());
  for (const int64_t ahead : {0, 1, 2, 4}) {
    if (anchor >= 0 && anchor + ahead < length) indices.insert(anchor + ahead);
  }
  return {indices.begin(), indices.end()};
}

/// The findings of a target's sample, but for the anchor and frames that are blank.
std::vector<Finding> measured_in(const Target& target) {
  std::vector<Finding> measured;
  for (const auto& [index, found] : target.sample) {
    if (index != target.anchor && !found.is_blank) measured.push_back(found);
  }
  return measured;
}

bool repeats(const Target& target) {
  return std::ranges::any_of(target.sample, [](const auto& entry) { return entry.second.is_ambiguous; });
}

double usual_uncertainty_px(const Target& target) {
  const std::vector<Finding> measured = measured_in(target);
  return measured.empty()
             ? 0
             : quantile(measured, 0.7, [](const Finding& found) { return found.ok ? found.uncertainty_px : INFINITY; });
}

/// Whether a mean could do better: frames are lost, or noise limits them.
bool is_noisy(const Target& target) {
  const std::vector<Finding> measured = measured_in(target);
  if (measured.size() < 2 || repeats(target)) return false;
  return quantile(measured, 0.5, [](const Finding& found) { return found.ok ? found.correlation : 0; }) < 0.8 &&
         (usual_uncertainty_px(target) > 0.05 || !std::ranges::all_of(measured, &Finding::ok));
}

/// Whether the frames, together, show rotation that none may show alone.
bool turns(const Target& target) {
  double turned = 0, count = 0, squares = 0;
  for (const Finding& found : measured_in(target)) {
    if (!found.ok) continue;
    turned += found.model == Model::kRigid ? 1 : 0;
    squares += std::min(found.turn_deviations * found.turn_deviations, 16.0);
    count += 1;
  }
  return turned >= std::max(1.0, count / 4) || (count >= 4 && turned > 0 && squares > 5 * count);
}

/// Whether the frames that match the target worst match their neighbours clearly better, and by at least `least`.
bool scene_changes(const Frames& frames, const Target& target, double least = 0) {
  std::vector<std::pair<double, int64_t>> worst;
  for (const auto& [index, found] : target.sample) {
    const double correlation = found.ok ? found.correlation : 0;
    if (index > target.anchor + 1 && !found.is_blank && !found.is_ambiguous && correlation < 0.6)
      worst.emplace_back(correlation, index);
  }
  std::ranges::sort(worst);
  worst.resize(std::min<size_t>(worst.size(), 3));
  std::vector<int> votes(worst.size());
  const Expectations alike{.rotation = target.expectations.rotation};
  frames.in_parallel(std::ssize(worst), [&](Queue& queue, int64_t i) {
    const auto [correlation, index] = worst[i];
    const Finding step =
        Reference(queue, frames.at(queue, index - 1), target.options, alike).find(queue, frames.at(queue, index));
    votes[i] = step.ok && step.correlation > least && correlation < 0.6 * step.correlation ? 1 : 0;
  });
  return 2 * std::ranges::count(votes, 1) > std::ssize(votes);
}

/// Whether a frame that matches poorly differs in contrast from the one before it, as staining rounds do.
bool contrast_changes(const Frames& frames, const Target& target) {
  std::vector<int64_t> poor;
  for (const auto& [index, found] : target.sample) {
    if (index > target.anchor && !found.is_blank && !found.is_ambiguous && (!found.ok || found.correlation < 0.6))
      poor.push_back(index);
  }
  // Dim frames match poorly anyway, and each trial is slow.
  poor.resize(std::min<size_t>(poor.size(), target.reference->sigma() < 1.5 ? 3 : 1));
  Queue& queue = frames.queue();
  RegisterOptions options = target.options;
  if (!target.expectations.rotation && options.model == Model::kAuto) options.model = Model::kShift;
  return std::ranges::any_of(poor, [&](int64_t index) {
    const Finding step = Reference(queue, frames.at(queue, index - 1), options, {.other_contrast = true})
                             .find(queue, frames.at(queue, index));
    return step.ok && step.is_other_contrast;
  });
}

/// A shutter that opens late must not cost the whole stack.
int64_t first_usable(const Frames& frames, const RegisterOptions& options) {
  for (int64_t index = 0; index < frames.length(); ++index) {
    if (!is_blank_frame(frames.queue(), frames.at(frames.queue(), index), options)) return index;
  }
  return 0;
}

size_t count_found(const Target& target) { return placed_frames(target.sample).size(); }

/// Whether the target loses frames, or places them to no better than half a pixel.
bool fails(const Target& target) {
  return !std::ranges::all_of(measured_in(target),
                              [](const Finding& found) { return found.ok && found.uncertainty_px < 0.5; });
}

bool matches_poorly(const Target& target) {
  return !std::ranges::all_of(measured_in(target),
                              [](const Finding& found) { return found.ok && found.correlation > 0.6; });
}

/// Makes the targets of one stack, under whichever corrections are being tried.
struct TargetMaker {
  /// The anchor, or the image.
  Target single(const Frames& frames, const Expectations& expectations) const {
    Target target = single_target(frames, anchor, image, sample, options, expectations);
    if (options.model != Model::kAuto || !turns(target)) return target;
    Expectations turning = expectations;
    turning.rotation = true;
    Target rigid = single_target(frames, anchor, image, sample, options, turning);
    return count_found(rigid) >= count_found(target) ? rigid : target;
  }

  /// A mean in place of `target`, if single frames are too noisy and it does better.
  Target averaged(const Frames& frames, const Target& target) const {
    if (!may_average || target.expectations.other_contrast || !is_noisy(target)) return target;
    // A mean would blur a scene that changes, and pass for it. Noise is no excuse where neighbours match well.
    if (may_follow && fails(target) && scene_changes(frames, target, is_along_z ? 0 : 0.85)) return target;
    std::optional<Target> mean = mean_target(frames, target, sample);
    if (mean && options.model == Model::kAuto && !mean->expectations.rotation && turns(*mean)) {
      mean->expectations.rotation = true;
      mean = mean_target(frames, *mean, sample);
    }
    return mean && count_found(*mean) >= count_found(target) ? *mean : target;
  }

  StillThings without_still_things(Trial& trial, std::optional<bool> pattern) const {
    std::vector<int64_t> lit;
    std::ranges::copy_if(sample, std::back_inserter(lit),
                         [&](int64_t index) { return !trial.target.sample.at(index).is_blank; });
    if (pattern == false || lit.size() < 2 || !trial.target.reference->defect().empty()) return {};
    const bool other_contrast = trial.target.expectations.other_contrast;
    return leave_out_still_things(trial, lit, pattern, [&](const Frames& frames, double least_sigma) {
      return averaged(frames, single(frames, {.other_contrast = other_contrast, .least_sigma = least_sigma}));
    });
  }

  /// What to start from in a scene that changes: the anchor, or if single frames are too noisy, the mean of a few.
  Target opening(const Frames& frames, const Expectations& expectations) const {
    Target target = single(frames, {.least_sigma = expectations.least_sigma});
    const auto next = target.sample.find(anchor + 1);
    if (next != target.sample.end() && next->second.ok && next->second.significance > 2 * kLeastSignificance)
      return target;
    std::vector<int64_t> first_few(std::min<int64_t>(6, frames.length() - anchor));
    std::iota(first_few.begin(), first_few.end(), anchor);
    std::erase_if(target.sample, [&](const auto& entry) { return entry.first > first_few.back(); });
    return mean_target(frames, target, first_few).value_or(target);
  }

  RegisterOptions options;
  int64_t anchor;
  Array image;
  std::vector<int64_t> sample;
  bool may_average;
  bool may_follow;
  bool is_along_z;
};

}  // namespace

Survey survey_stack(Frames frames, const AlignOptions& options, int64_t anchor, const Array& image, char axis) {
  const TimedStage timed(frames.queue(), "survey");
  const std::string& name = options.reference;
  const bool is_auto = name == "auto" && anchor >= 0, is_chained = name == "previous" || name == "sections";
  if (anchor >= 0 && (is_auto || is_chained || name == "first" || name == "mean"))
    anchor = first_usable(frames, options.registration);
  const TargetMaker maker{options.registration,      anchor,  image,      sample_of(frames.length(), anchor, kSurveyed),
                          is_auto || name == "mean", is_auto, axis == 'Z'};
  frames.keep(maker.sample);
  const auto stuck =
      find_stuck_pixels(frames.queue(), maker.sample, [&](int64_t index) { return frames.at(frames.queue(), index); });
  if (stuck) frames = frames.with(*stuck);

  Survey survey{{frames, maker.single(frames, {.other_contrast = axis == 'C'})}};
  Target& target = survey.trial.target;
  // Frames of different contrast differ everywhere, which says nothing of what moves.
  bool are_alike = axis != 'C';
  if (are_alike && anchor < 0 && matches_poorly(target)) target = maker.single(frames, {.other_contrast = true});
  if (are_alike && anchor >= 0 && contrast_changes(frames, target)) {
    are_alike = false;
    target = maker.single(frames, {.other_contrast = true});
  }
  target = maker.averaged(frames, target);
  if (are_alike) survey.still = maker.without_still_things(survey.trial, options.fixed_pattern);
  if (stuck) survey.still.left_out.insert(survey.still.left_out.begin(), "patches that never change");

  Frames& corrected = survey.trial.frames;
  if (is_chained) {
    survey.course = name == "previous" ? Course::kPrevious : Course::kSections;
  } else if (is_auto && are_alike && (axis != 'Z' || fails(target)) && scene_changes(corrected, target)) {
    survey.course = axis == 'Z' ? Course::kSections : Course::kRenewed;
    if (axis != 'Z') target = maker.opening(corrected, target.expectations);
  } else if (repeats(target)) {
    survey.course = Course::kInOrder;
  } else if (name == "mean" || (target.is_mean && usual_uncertainty_px(target) > 0.1)) {
    const std::vector<int64_t> more = sample_of(frames.length(), anchor, name == "mean" ? frames.length() : kInMean);
    if (!target.is_mean || more.size() > maker.sample.size()) {
      corrected.keep(more);
      target = mean_target(corrected, target, more).value_or(target);
    }
  }
  corrected.keep({});
  return survey;
}

}  // namespace voxelmill
