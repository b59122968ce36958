#include "voxelmill/align/volume/volume_reference.hpp"

#include <algorithm>
#include <numbers>

#include "voxelmill/align/volume/plane_patterns.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kMostSearchedVoxels = 1 << 19;
/// The best of the transforms that a search tries reaches about five by chance.
constexpr double kLeastVolumeSignificance = 8;

bool is_flat(const Array& on_host) {
  float low = INFINITY, high = -INFINITY;
  for (int64_t i = 0; i < on_host.count(); ++i) {
    low = std::fmin(low, on_host.data<float>()[i]);
    high = std::fmax(high, on_host.data<float>()[i]);
  }
  return !(high - low > 1e-5F * std::abs(high));
}

/// A few objects give little significance, however well they match.
bool is_match(const VolumeFit& fit) {
  return fit.significance > kLeastVolumeSignificance || (fit.correlation > 0.85 && fit.significance > 3);
}
bool is_convincing(const VolumeFit& fit) {
  return fit.correlation > 0.85
             ? is_match(fit)
             : fit.significance > 2 * kLeastVolumeSignificance && fit.matched > 0.8 && !(fit.uncertainty_px > 2);
}

std::vector<Point3> turns_to_try() {
  constexpr double kDegree = std::numbers::pi / 180;
  std::vector<Point3> turns;
  for (int line = 0; line < 27; ++line) {
    const std::array along{line % 3 - 1, line / 3 % 3 - 1, line / 9 - 1};
    const double length = std::hypot(along[0], along[1], along[2]);
    for (int degrees = 15; length > 0 && degrees <= (length == 1 ? 180 : 30); degrees += 15) {
      const double angle = degrees * kDegree / length;
      turns.push_back({angle * along[0], angle * along[1], angle * along[2]});
    }
  }
  return turns;
}

}  // namespace

struct VolumeReference::Pair {
  Queue& queue;
  std::vector<Array> moving;
  Point3 moving_centre;
};

VolumeReference::VolumeReference(Queue& queue, const elastic::Scene& reference, const elastic::Triple& size,
                                 const RegisterOptions& options)
    : options_(elastic::global_part_of(options)),
      is_under_field_(options.model == Model::kElastic),
      extent_{size, reference.aspect} {
  require(options.model != Model::kHomography,
          "model is homography, which is for planes; a volume takes affine at most");
  const Array pixels =
      elastic::conditioned(queue, reference.pixels, elastic::conditioning_range(queue, reference.pixels));
  ladder_ = elastic::ladder_for(sizes_of(pixels.shape()), reference.base, 3, reference.aspect,
                                elastic::blur_for(queue, pixels, 3));
  const auto voxels_of = [&](const elastic::Rung& rung) {
    return int64_t{size[0] / rung.factor[0]} * (size[1] / rung.factor[1]) * (size[2] / rung.factor[2]);
  };
  const int64_t most_voxels = is_under_field_ ? kMostSearchedVoxels : 1 << 24;
  while (ladder_.size() > 1 && voxels_of(ladder_[0]) > most_voxels) ladder_.erase(ladder_.begin());
  while (judging_rung_ + 1 < ladder_.size() && voxels_of(ladder_[judging_rung_]) > kMostSearchedVoxels) ++judging_rung_;
  rungs_ = elastic::on_rungs(queue, pixels, reference.base, ladder_);
  is_blank_ = is_flat(queue.to_host(rungs_.back()));
}

VolumeFit VolumeReference::refine(const Pair& pair, Model model, const Matrix4& start, size_t from, size_t to) const {
  VolumeFit fit{start};
  for (size_t rung = from + 1; rung-- > to;) {
    const Matrix4 before = fit.matrix;
    fit = fit_volume(pair.queue, extent_, ladder_[rung], rungs_[rung], pair.moving[rung], model, before, rung == 0);
    // A rung that is too coarse to show the detail leads nowhere.
    if (rung > to && !(fit.uncertainty_px < 2 * ladder_[rung].factor[0])) fit.matrix = before;
  }
  return fit;
}

bool VolumeReference::is_within_reach(const Matrix4& matrix) const {
  const Point3 from = extent_.centre(), to = matrix(from);
  return std::hypot(to[0] - from[0], to[1] - from[1], to[2] - from[2]) <= options_.max_shift_px.value_or(INFINITY);
}

std::array<VolumeSearch::Match, 2> VolumeReference::search(size_t rung, const Array& faded,
                                                           const Matrix4& start) const {
  const Matrix4 to_frame = ladder_[rung].to_frame(), to_rung = to_frame.inverse(), on_rung = to_rung * start * to_frame;
  // Only the shift is taken from the rung, so that the rest of the start stays exactly as it is.
  const auto shifted = [&](const Matrix4& found) {
    const Point3 shift = (on_rung.inverse() * found)({});
    const elastic::Triple& factor = ladder_[rung].factor;
    return start * Matrix4::translation({shift[0] * factor[0], shift[1] * factor[1], shift[2] * factor[2]});
  };
  auto matches =
      searches_.at(rung).peaks(faded, on_rung, [&](const Matrix4& found) { return is_within_reach(shifted(found)); });
  for (VolumeSearch::Match& match : matches) match.matrix = shifted(match.matrix);
  return matches;
}

std::vector<Matrix4> VolumeReference::promising_turns(const Pair& pair, const Matrix4& start) const {
  const Array faded = VolumeSearch::faded(pair.queue.to_host(pair.moving.back()));
  const Point3 from = start(extent_.centre()), to = pair.moving_centre;
  const Matrix4 centred = Matrix4::translation({to[0] - from[0], to[1] - from[1], to[2] - from[2]}) * start;
  const std::vector<Point3> turns = turns_to_try();
  std::vector<VolumeSearch::Match> matches(turns.size());
  parallel_for(std::ssize(turns), 1, [&](int64_t i, int64_t) {
    matches[i] = search(ladder_.size() - 1, faded, centred * extent_.rotation(turns[i]))[0];
  });
  std::ranges::stable_sort(matches, std::greater(), &VolumeSearch::Match::height);
  return {matches[0].matrix, matches[1].matrix, matches[2].matrix};
}

VolumeFinding VolumeReference::best_match(const Pair& pair, Model model, const Matrix4& start) {
  std::vector<VolumeFit> fits;
  const auto consider = [&](const Matrix4& matrix, size_t rung) {
    fits.push_back(refine(pair, model, matrix, rung, judging_rung_));
    std::ranges::stable_sort(fits, std::greater(), &VolumeFit::significance);
  };
  for (size_t rung = ladder_.size(); rung-- > judging_rung_ && (fits.empty() || !is_convincing(fits[0]));) {
    if (!searches_.contains(rung)) searches_.try_emplace(rung, pair.queue.to_host(rungs_[rung]));
    const auto [first, second] = search(rung, VolumeSearch::faded(pair.queue.to_host(pair.moving[rung])), start);
    consider(first.matrix, rung);
    if (second.height > 0.6 * first.height) consider(second.matrix, rung);
  }
  if (model != Model::kShift && !is_convincing(fits[0])) {
    for (const Matrix4& turned : promising_turns(pair, start)) {
      if (!is_convincing(fits[0])) consider(turned, ladder_.size() - 1);
    }
  }
  VolumeFinding found{.fit = fits[0], .model = model, .is_match = is_match(fits[0])};
  if (found.fit.is_depth_open || found.fit.is_other_open) return found;
  for (const VolumeFit& rival : fits) {
    const double distance = extent_.corner_distance(rival.matrix, found.fit.matrix);
    // What is left unexplained is compared, so that a perfect match beats one that is only good.
    const bool fits_as_well = rival.correlation > 0.9 * found.fit.correlation &&
                              1 - rival.correlation < 1.5 * (1 - found.fit.correlation) + 0.002;
    if (!fits_as_well || !is_match(rival) || !is_within_reach(rival.matrix) ||
        distance < 2 * ladder_[judging_rung_].factor[0])
      continue;
    // A repeat matches everywhere. In a volume that is bent, each of the two matches another part, and a field joins
    // them.
    const bool is_repeat =
        std::min(rival.matched, found.fit.matched) > 0.9 || distance > 8 * ladder_[judging_rung_].factor[0];
    found.is_ambiguous = found.is_ambiguous || is_repeat;
    found.rival_px = std::max(found.rival_px, distance);
  }
  return found;
}

void VolumeReference::correct_depth(const Pair& pair, VolumeFit& fit) const {
  const std::optional<DepthCorrection> correction =
      depth_by_patterns(ladder_[judging_rung_], pair.queue.to_host(rungs_[judging_rung_]),
                        pair.queue.to_host(pair.moving[judging_rung_]), fit.matrix);
  if (!correction) return;
  fit.matrix = fit.matrix * Matrix4::translation({0, 0, correction->shift_z});
  fit.uncertainty_px = std::hypot(fit.uncertainty_px, correction->uncertainty_px);
  fit.depth_uncertainty_px = correction->uncertainty_px;
}

VolumeFinding VolumeReference::judged(VolumeFinding found) const {
  const VolumeFit& fit = found.fit;
  const char* simpler = found.model == Model::kShift ? "" : "; try a simpler model";
  found.volume_matrix = fit.matrix;
  found.matrix = fit.matrix.in_plane();
  found.method = options_.refine ? "correlation+pixels" : "correlation";
  found.uncertainty_px = std::hypot(fit.uncertainty_px, found.rival_px / 2);
  found.residual_px = fit.residual_px;
  if (!found.is_match) {
    found.reason = "the volumes agree no better than chance under any transform that was tried";
  } else if (fit.is_depth_open || fit.is_other_open || !std::isfinite(fit.uncertainty_px)) {
    found.reason = fmt::format("the detail does not fix the motion in every direction{}", simpler);
  } else if (found.is_ambiguous) {
    found.reason = "the scene repeats, and several transforms fit it; set max_shift_px if the motion is small";
  } else if (!is_within_reach(fit.matrix)) {
    found.reason = "the volume has moved further than max_shift_px";
  } else if (fit.matched < 0.5 && !is_under_field_) {
    found.reason = fmt::format("only {:.0f}% of the detail matches; the motion may be more than the model allows",
                               100 * fit.matched);
  } else if (found.uncertainty_px > options_.max_uncertainty_px) {
    found.reason = fmt::format("the corners are uncertain by {:.2g} voxels, more than max_uncertainty_px{}",
                               found.uncertainty_px, simpler);
  }
  found.ok = found.reason.empty();
  return found;
}

VolumeFinding VolumeReference::find(Queue& queue, const elastic::Scene& moving, const Matrix4& start) {
  const TimedStage timed(queue, "register volume");
  if (is_blank_) return {{.reason = "the reference is blank"}};
  const elastic::Triple size = sizes_of(moving.pixels.shape());
  Pair pair{queue};
  for (int axis = 0; axis < 3; ++axis) {
    if (size[axis] * moving.base[axis] < 2 * ladder_.back().factor[axis])
      return {{.reason = "the volume is too small"}};
    pair.moving_centre[axis] = (size[axis] * moving.base[axis] - 1) / 2.0;
  }
  pair.moving = elastic::on_rungs(
      queue, elastic::conditioned(queue, moving.pixels, elastic::conditioning_range(queue, moving.pixels)), moving.base,
      ladder_);
  if (is_flat(queue.to_host(pair.moving.back()))) return {{.reason = "the volume is blank"}};

  const Model model = options_.model == Model::kAuto ? Model::kRigid : options_.model;
  VolumeFinding found = best_match(pair, model, start);
  if (!found.is_match) return judged(found);
  if (options_.model == Model::kAuto) {
    const Point3 from = start(extent_.centre()), to = found.fit.matrix(extent_.centre());
    const Matrix4 unturned = Matrix4::translation({to[0] - from[0], to[1] - from[1], to[2] - from[2]}) * start;
    if (!(extent_.corner_distance(unturned, found.fit.matrix) > 3 * found.fit.uncertainty_px)) {
      found.model = Model::kShift;
      found.fit = refine(pair, found.model, unturned, judging_rung_, judging_rung_);
    }
  }
  if (options_.refine && judging_rung_ > 0)
    found.fit = refine(pair, found.model, found.fit.matrix, judging_rung_ - 1, 0);
  if (!is_under_field_ && !found.fit.is_depth_open) correct_depth(pair, found.fit);
  return judged(found);
}

}  // namespace voxelmill
