#include "voxelmill/align/stack/chain.hpp"

#include <algorithm>
#include <atomic>

#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

/// A frame's transform from the anchor, with the errors of the steps that led to it.
struct Link {
  Link then(const Finding& step, Model model) const {
    Link next{tidied(model, step.matrix * matrix), variance + step.uncertainty_px * step.uncertainty_px, drift};
    // Frames that agree this well differ by noise alone.
    if (step.correlation > 0.98) return next;
    for (size_t i = 0; i < drift.size(); ++i) next.drift[i] += static_cast<float>(step.uncertainty_px) * step.pulls[i];
    return next;
  }

  /// `step` as a finding from the anchor, given that this link ends in it.
  Finding finding(Finding step, const RegisterOptions& options) const {
    double alike = 0;
    for (const float part : drift) alike += part * part;
    step.matrix = matrix;
    step.uncertainty_px = std::sqrt(std::max(variance, alike));
    step.keeps_matrix = true;
    limit_uncertainty(step, options);
    return step;
  }

  Matrix matrix;
  double variance = 0;
  Pulls drift{};
};

/// One direction of follow_motion.
class Follower {
 public:
  Follower(const Frames& frames, const Target& start, bool renews, std::vector<Finding>& results)
      : frames_(frames), key_(start), renews_(renews), results_(results) {
    if (start.anchor >= 0) recent_.push_back({start.anchor, {}});
  }

  /// Measures the frames from `first` up to `end`, in steps of `direction`.
  void run(int64_t first, int64_t end, int64_t direction, const std::function<void()>& on_frame) {
    for (int64_t index = first; index != end;) {
      // The answer for a scene that repeats depends on the frame before; others can be measured side by side.
      const bool is_alone = recent_.empty() || results_[recent_.back().index].is_ambiguous;
      std::vector<Finding> steps(is_alone ? 1 : std::min<int64_t>(std::abs(end - index), kAtOnce));
      const Matrix expected = expected_at(index) * link_.matrix.inverse();
      frames_.in_parallel(std::ssize(steps), [&](Queue& queue, int64_t i) {
        steps[i] = key_.find(queue, frames_.at(queue, index + i * direction), expected);
      });
      for (const Finding& step : steps) {
        if (step.is_ambiguous && &step != &steps.front()) break;
        if (wants_renewal(step)) {
          renew();
          break;
        }
        accept(index, step);
        index += direction;
        on_frame();
      }
    }
  }

 private:
  static constexpr int64_t kAtOnce = 4;
  static constexpr size_t kRemembered = 8;

  struct Good {
    int64_t index;
    Link link;
  };

  Matrix expected_at(int64_t index) const {
    if (recent_.empty()) return {};
    const Good &oldest = recent_.front(), &last = recent_.back();
    const Point from = oldest.link.matrix(frames_.extent().centre()), to = last.link.matrix(frames_.extent().centre());
    // One step may be jitter, so the speed is believed only as steps add up.
    const double share = static_cast<double>(std::abs(index - last.index)) /
                         static_cast<double>(std::abs(last.index - oldest.index) + 1);
    return Matrix::translation(share * (to.x - from.x), share * (to.y - from.y)) * last.link.matrix;
  }

  bool wants_renewal(const Finding& step) const {
    if (!renews_ || since_renewal_ == 0 || step.is_ambiguous) return false;
    const Point centre = frames_.extent().centre(), moved = step.matrix(centre);
    const bool is_leaving =
        std::abs(moved.x - centre.x) > 0.6 * centre.x || std::abs(moved.y - centre.y) > 0.6 * centre.y;
    return !step.ok || is_leaving || step.correlation < 0.7 * fresh_correlation_;
  }

  void renew() {
    Queue& queue = frames_.queue();
    link_ = recent_.back().link;
    // Noisy frames need a mean, of as many as still show the same scene.
    const size_t count = key_.is_mean ? std::min(recent_.size(), std::max<size_t>(since_renewal_, 3)) : 1;
    std::vector<Placed> latest;
    for (size_t i = recent_.size() - count; i < recent_.size(); ++i)
      latest.emplace_back(recent_[i].index, recent_[i].link.matrix * link_.matrix.inverse());
    const auto frame_of = [&](int64_t index) { return frames_.at(queue, index); };
    key_.reference = std::make_shared<Reference>(
        queue, count > 1 ? aligned_mean(queue, latest, frame_of) : frame_of(latest[0].first), key_.options,
        key_.expectations);
    key_.to_reference = {};
    key_.anchor_uncertainty_px = 0;
    since_renewal_ = 0;
  }

  void accept(int64_t index, const Finding& step) {
    const Link link = link_.then(step, key_.options.model);
    results_[index] = step.ok || step.is_ambiguous ? link.finding(step, key_.options) : step;
    if (step.is_ambiguous && (!step.ok || is_lost_)) lose_count(index);
    if (!step.ok && !step.is_ambiguous) return;
    if (since_renewal_++ == 0) fresh_correlation_ = step.correlation;
    if (recent_.size() == kRemembered) recent_.erase(recent_.begin());
    recent_.push_back({index, link});
  }

  /// After one jump, no later frame is known to lie in the right repeat. If it comes early, the small steps before it
  /// may have been luck.
  void lose_count(int64_t index) {
    const auto flag = [](Finding& found) {
      if (!found.ok || !found.is_ambiguous) return;
      found.ok = false;
      found.reason = "the scene repeats, and it moves too far between frames to be followed";
    };
    flag(results_[index]);
    if (!is_lost_ && recent_.size() < kRemembered) {
      for (const Good& good : recent_) flag(results_[good.index]);
    }
    is_lost_ = true;
  }

  const Frames& frames_;
  Target key_;
  bool renews_;
  std::vector<Finding>& results_;
  Link link_;  // To the key.
  std::vector<Good> recent_;
  size_t since_renewal_ = 0;
  double fresh_correlation_ = 0;
  bool is_lost_ = false;
};

}  // namespace

std::vector<Finding> follow_previous(const Frames& frames, const Target& start, const FramesDone& done) {
  // A region is given in the first frame, and later ones have moved; the steps are small, so it serves for them too.
  const auto step = [&](Queue& queue, int64_t from, int64_t to) {
    return Reference(queue, frames.at(queue, from), start.options, start.expectations)
        .find(queue, frames.at(queue, to), Matrix());
  };
  std::vector<Finding> found(frames.length());
  std::atomic<int64_t> count = 0;
  const auto measure = [&](Queue& queue, int64_t i) {
    found[i] = i == start.anchor ? start.sample.at(i) : step(queue, i > start.anchor ? i - 1 : start.anchor, i);
    ++count;
  };
  frames.in_parallel(frames.length(), measure, [&] { done(count); });
  Link link;
  for (int64_t i = start.anchor + 1, good = start.anchor; i < frames.length(); ++i) {
    check_cancelled();
    if (good != i - 1) found[i] = step(frames.queue(), good, i);
    if (!found[i].ok) continue;
    link = link.then(found[i], start.options.model);
    found[i] = link.finding(found[i], start.options);
    good = i;
  }
  return found;
}

std::vector<Finding> follow_motion(const Frames& frames, const Target& start, bool renews, const FramesDone& done) {
  std::vector<Finding> found(frames.length());
  int64_t count = start.anchor < 0 ? 0 : 1;
  const auto on_frame = [&] { done(++count); };
  if (start.anchor >= 0) found[start.anchor] = start.sample.at(start.anchor);
  Follower(frames, start, renews, found).run(start.anchor + 1, frames.length(), 1, on_frame);
  if (start.anchor > 0) Follower(frames, start, renews, found).run(start.anchor - 1, -1, -1, on_frame);
  return found;
}

}  // namespace voxelmill
