#include "voxelmill/align/still/still_things.hpp"

#include <algorithm>

#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/align/still/fixed_pattern.hpp"
#include "voxelmill/align/still/still_edges.hpp"
#include "voxelmill/align/still/two_layers.hpp"

namespace voxelmill {
namespace {

/// The blur, in a thumbnail's pixels, under which variation is told from noise.
constexpr double kVariationSigma = 1.8;
/// The share of the variation that interpolation alone may leave unexplained.
constexpr double kNegligible = 0.015;

/// The number of frames that `other` finds to have moved clearly further than `plain` does.
int64_t count_corrected(const Target& plain, const Target& other, const Extent& extent) {
  const Matrix from_anchor = other.anchor == plain.anchor ? Matrix() : plain.sample.at(other.anchor).matrix.inverse();
  return std::ranges::count_if(other.sample, [&](const auto& entry) {
    const Finding &found = entry.second, &before = plain.sample.at(entry.first);
    if (!found.ok) return false;
    const Matrix seemed = before.matrix * from_anchor;
    const double least = 2.5 * found.uncertainty_px + 0.05, moved = extent.corner_distance(found.matrix, {});
    return moved > least && extent.corner_distance(found.matrix, seemed) > least &&
           (!before.ok || moved > 1.2 * extent.corner_distance(seemed, {}));
  });
}

int64_t count_ok(const Target& target) { return std::ssize(placed_frames(target.sample)); }

/// How far the frames that are ok typically lie from the reference.
double usual_motion_px(const Target& target, const Extent& extent) {
  const std::vector<Placed> placed = placed_frames(target.sample);
  return placed.empty()
             ? 0
             : quantile(placed, 0.6, [&](const Placed& one) { return extent.corner_distance(one.second, {}); });
}

/// What one trial leaves unexplained, and the remedies for it.
class StillSearch {
 public:
  StillSearch(const Trial& trial, const std::vector<int64_t>& sample, const RegisterSample& register_sample)
      : trial_(trial),
        sample_(sample),
        register_sample_(register_sample),
        extent_(trial.frames.extent()),
        thumbnails_(trial.frames, sample) {
    const double varying = thumbnails_.as_recorded(kVariationSigma).excess();
    if (varying == 0) return;
    const Findings& findings = trial.target.sample;
    const auto found = std::ranges::count_if(
        sample, [&](int64_t index) { return findings.at(index).ok || findings.at(index).is_ambiguous; });
    unexplained_ =
        4 * found > 3 * std::ssize(sample) ? thumbnails_.as_aligned(findings, kVariationSigma).excess() / varying : 1;
    // A pattern of single pixels looks like noise once the frames are aligned.
    has_still_detail_ =
        thumbnails_.leaves_still_detail(findings) || (usual_motion_px(trial.target, extent_) > 2 &&
                                                      sample.size() >= 4 && shares_finest_detail(trial.frames, sample));
    // What is left of a scene that changes much stands still by chance, and a wider model accounts for one that grows.
    if (unexplained_ > 0.4 && unexplained_ < 1.2) has_still_detail_ = false;
    if (2 * std::ranges::count_if(sample,
                                  [&](int64_t index) { return findings.at(index).wider.model != Model::kAuto; }) >=
        std::ssize(sample)) {
      unexplained_ = 0;
      has_still_detail_ = false;
    }
  }

  bool is_explained() const { return unexplained_ < kNegligible && !has_still_detail_; }
  const Thumbnails& thumbnails() const { return thumbnails_; }

  /// The frames with their still edges masked, if that shows another motion.
  std::optional<Trial> without_edges(const StillEdges& edges) const {
    std::optional<Trial> best;
    for (const Correction& mask : edges.masks) {
      std::optional<Trial> other = if_corrected(trial_.frames.with(mask), 0);
      if (other && (!best || count_ok(other->target) > count_ok(best->target))) best = std::move(other);
      if (best && count_ok(best->target) >= std::ssize(sample_)) break;
    }
    return best;
  }

  /// Slight motion cannot part a pattern from the scene, but a blur leaves little of one that is fine.
  std::optional<Trial> without_fine_detail() const {
    const double sigma = std::max(2.5, 2 * trial_.target.reference->sigma());
    return sample_.size() >= 3 && shares_finest_detail(trial_.frames, sample_) ? if_corrected(trial_.frames, sigma)
                                                                               : std::nullopt;
  }

  LayerShifts layers() const {
    return sample_.size() < 4 ? LayerShifts() : fit_two_layers(thumbnails_, trial_.target.sample);
  }

  /// The frames as the moving layer has them; none if the layers do not account for them.
  std::vector<Placed> placed_by(const LayerShifts& layers) const {
    const auto origin =
        std::ranges::find(sample_, trial_.target.anchor < 0 ? sample_[0] : trial_.target.anchor) - sample_.begin();
    if (layers.explained < 0.55 || layers.scale_doubt > 0.15 || origin == std::ssize(sample_) || !layers.fits[origin])
      return {};
    std::vector<Placed> placed;
    const Point zero = layers.shifts[origin];
    for (size_t i = 0; i < sample_.size(); ++i) {
      if (layers.fits[i])
        placed.emplace_back(sample_[i], Matrix::translation(layers.shifts[i].x - zero.x, layers.shifts[i].y - zero.y));
    }
    return placed;
  }

  /// The frames with a pattern divided out, if that accounts for much of what was not accounted for.
  std::optional<Trial> without_pattern(std::vector<Placed> placed) const {
    // Frames that turn are no two layers, but a pattern that does not pin them can be found from their own motion.
    const bool turns = trial_.target.expectations.rotation || trial_.target.options.model > Model::kShift;
    if ((placed.empty() || turns) && has_still_detail_ && usual_motion_px(trial_.target, extent_) > 3 &&
        4 * count_ok(trial_.target) > 3 * std::ssize(sample_))
      placed = placed_frames(trial_.target.sample);
    std::optional<Trial> other;
    for (int round = 0; round < 2 && placed.size() >= 4; ++round) {
      const Frames undone = trial_.frames.with(separate_pattern(trial_.frames, placed));
      other = Trial{undone, register_sample_(undone, 0)};
      const double rest = left_unexplained(*other);
      const int64_t corrected = count_corrected(trial_.target, other->target, extent_);
      const bool is_better = has_still_detail_ && (corrected >= 2 || usual_motion_px(trial_.target, extent_) > 1)
                                 ? rest < unexplained_ + 0.02
                                 : corrected >= 2 && unexplained_ > kNegligible && rest < 0.7 * unexplained_;
      // A pattern can also take up a part of what changes in the scene. Frames that it does not pin need better proof.
      if (!is_better || rest > (pins(*other) ? 0.5 : 0.08) ||
          count_ok(other->target) < std::max<int64_t>(count_ok(trial_.target) - 1, 4))
        return std::nullopt;
      // The pattern is made again only if the frames turn, or a thumbnail was too coarse to place them.
      const auto has_moved = [&](const Placed& one) {
        const Finding& found = other->target.sample.at(one.first);
        return found.ok && extent_.corner_distance(found.matrix, one.second) > 0.3;
      };
      if (std::ranges::none_of(placed, has_moved)) break;
      placed = placed_frames(other->target.sample);
    }
    return other;
  }

  /// Whether two layers account for the frames, and have them elsewhere than the trial, which does not.
  bool is_contradicted_by(const LayerShifts& layers) const {
    if (layers.explained < 0.85 || unexplained_ < 0.2 || trial_.target.anchor < 0) return false;
    const std::vector<Placed> placed = placed_by(layers);
    return 2 * std::ranges::count_if(placed,
                                     [&](const Placed& one) {
                                       const Finding& found = trial_.target.sample.at(one.first);
                                       return found.ok && extent_.corner_distance(found.matrix, one.second) >
                                                              4 * found.uncertainty_px + 0.5;
                                     }) >
           std::ssize(placed);
  }

 private:
  /// Whether the frames move far less than they do in `other`.
  bool pins(const Trial& other) const {
    return usual_motion_px(trial_.target, extent_) < 0.7 * usual_motion_px(other.target, extent_);
  }

  double left_unexplained(const Trial& other) const {
    const Thumbnails own(other.frames, sample_);
    return own.as_aligned(other.target.sample, kVariationSigma).excess() /
           (own.as_recorded(kVariationSigma).excess() + 1e-30);
  }

  std::optional<Trial> if_corrected(const Frames& frames, double least_sigma) const {
    Trial other{frames, register_sample_(frames, least_sigma)};
    const int64_t corrected = count_corrected(trial_.target, other.target, extent_);
    // Frames that have moved far are not pinned, but the few that pass near the reference are.
    const bool is_harmless =
        least_sigma == 0 &&
        (corrected > 0 ? !pins(other) : has_still_detail_ && usual_motion_px(trial_.target, extent_) > 2) &&
        count_ok(other.target) >= count_ok(trial_.target);
    // In a scene whose parts wander, some happen to stand still. Without them it is no better accounted for.
    if (count_ok(other.target) > 1 && !pins(other) && unexplained_ < 1.2 && left_unexplained(other) > 0.2)
      return std::nullopt;
    if (is_harmless) return other;
    if (corrected < std::min<int64_t>(2, std::ssize(sample_) - 1) || 4 * corrected < count_ok(other.target))
      return std::nullopt;
    return other;
  }

  const Trial& trial_;
  const std::vector<int64_t>& sample_;
  const RegisterSample& register_sample_;
  Extent extent_;
  Thumbnails thumbnails_;
  double unexplained_ = 0;  // Of what varies beyond noise.
  bool has_still_detail_ = false;
};

/// The trial with a pattern taken out in one way or another.
std::optional<Trial> past_pattern(const StillSearch& search, StillThings& found) {
  if (search.is_explained()) return std::nullopt;
  const LayerShifts layers = search.layers();
  const std::vector<Placed> placed = search.placed_by(layers);
  if (std::optional<Trial> undone = search.without_pattern(placed)) {
    found.left_out.emplace_back("a pattern fixed to the detector");
    found.scale_doubt = placed.empty() ? 0 : layers.scale_doubt;
    return undone;
  }
  if (std::optional<Trial> blurred = search.without_fine_detail()) {
    found.left_out.emplace_back("fine detail that stands still");
    found.scale_doubt = 0.1;
    return blurred;
  }
  if (search.is_contradicted_by(layers)) {
    found.doubt =
        "one layer of the scene moves and another stands still, and they could not be parted; give a mask or a flat";
    found.is_undecided = true;
  }
  return std::nullopt;
}

}  // namespace

StillThings leave_out_still_things(Trial& trial, const std::vector<int64_t>& sample, std::optional<bool> pattern,
                                   const RegisterSample& register_sample) {
  // Frames that have moved, and agree this well, have nothing that stands still.
  const auto agrees = [&](int64_t index) {
    return trial.target.sample.at(index).ok && trial.target.sample.at(index).correlation > 0.97;
  };
  if (std::ranges::all_of(sample, agrees) && usual_motion_px(trial.target, trial.frames.extent()) > 4) return {};
  StillThings found;
  const StillSearch search(trial, sample, register_sample);
  if (search.is_explained()) return found;
  const StillEdges edges = find_still_edges(trial.frames, search.thumbnails());
  std::optional<Trial> moving = search.without_edges(edges);
  if (moving) found.left_out.emplace_back("edges that stand still");
  std::optional<Trial> further =
      moving ? past_pattern(StillSearch(*moving, sample, register_sample), found) : past_pattern(search, found);
  // A broad pattern has edges everywhere, and masking them leaves too little.
  if (moving && (!further || count_ok(further->target) < count_ok(trial.target)) &&
      count_ok(moving->target) < count_ok(trial.target)) {
    StillThings unmasked;
    std::optional<Trial> whole = past_pattern(search, unmasked);
    if (whole && count_ok(whole->target) > count_ok((further ? further : moving)->target)) {
      further = std::move(whole);
      found = unmasked;
    }
  }
  if (further) moving = std::move(further);
  if (!moving) return found;

  // Drift moves the whole scene. What moves in one small part of a scene that stands still is an object.
  const Extent extent = trial.frames.extent();
  const bool competes =
      pattern != true && usual_motion_px(trial.target, extent) < 0.5 * usual_motion_px(moving->target, extent);
  if (competes && edges.changing_spread < 0.45 && edges.changing_cover < edges.still_cover) {
    return {.doubt =
                "a small part of the scene moves, and the rest stands still. The frames were aligned on what stands "
                "still; if that belongs to the instrument, set fixed_pattern or give a mask",
            .is_undecided = edges.still_cover < 0.75};
  }
  if (competes && edges.still_cover > 0.75 && found.doubt.empty()) {
    found.doubt =
        "one layer of the scene moves, and another stands still. The still one was taken to belong to the "
        "detector; if it is the sample's background, turn fixed_pattern off";
  }
  trial = *std::move(moving);
  return found;
}

}  // namespace voxelmill
