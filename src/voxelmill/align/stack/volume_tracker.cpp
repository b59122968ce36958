#include "voxelmill/align/stack/volume_tracker.hpp"

#include "voxelmill/align/elastic/aligned_scene.hpp"
#include "voxelmill/align/volume/shared_patches.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/region.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {
namespace {

bool is_placed(const VolumeFinding& found) { return found.is_match && !found.is_ambiguous && !found.fit.is_depth_open; }

/// One transform with the shift along z of another.
Registration at_depth(Registration planar, double shift_z) {
  planar.shift_z = shift_z;
  return planar;
}

}  // namespace

VolumeTracker::VolumeTracker(StagePtr input, Tracker& tracker, const AlignOptions& options, const Execution& execution)
    : input_(std::move(input)), tracker_(tracker), options_(options), anchor_(tracker.survey().trial.target.anchor) {
  const Frames& frames = tracker.survey().trial.frames;
  const StagePtr reference =
      anchor_ < 0 ? gray_volume(stage_of(options.reference_frame), "reference") : volume_at(anchor_);
  like_ = reference->layout();
  if (!voxel_lengths(like_)) like_.voxel_size_um = input_->layout().voxel_size_um;
  const int64_t last = frames.length() - 1, furthest = 2 * anchor_ > last ? 0 : last;
  const auto load_reference = [&] {
    const VolumeLoader loader(tracker.queue(), like_, element_count(like_.shape), correct_, execution);
    std::array pair{loader.load(reference, options.registration.region), loader.load(volume_at(furthest))};
    if (furthest != anchor_) pair[0].pixels = without_shared_patches(tracker.queue(), pair[0].pixels, pair[1].pixels);
    return pair;
  };
  const CorrectPlane with_found = [&frames](Queue& queue, const Array& plane) {
    return frames.corrected(queue, plane);
  };
  if (frames.is_corrected()) correct_ = with_found;
  // What leaves a sinking volume can pass for something still in its projections. The volumes then match better as they
  // are.
  if (!tracker.survey().still.left_out.empty() && !options.fixed_pattern.value_or(false)) {
    const auto fit = [&] {
      const auto [still, moved] = load_reference();
      return VolumeReference(tracker.queue(), still, sizes_of(like_.shape), {.model = Model::kShift})
          .find(tracker.queue(), moved, in_plane(furthest))
          .fit;
    };
    const VolumeFit corrected = fit();
    const RegisterOptions& given = options.registration;
    const Correction own(tracker.queue(), frames.shape(), given.flat, given.dark, given.mask);
    correct_ =
        own ? CorrectPlane([own](Queue& queue, const Array& plane) { return own.apply(queue, plane); }) : nullptr;
    const VolumeFit plain = fit();
    const Point3 centre = VolumeExtent{sizes_of(like_.shape)}.centre();
    const auto travel_px = [&](const VolumeFit& one) {
      return std::hypot(one.matrix(centre)[0] - centre[0], one.matrix(centre)[1] - centre[1]);
    };
    // What is truly still would have held them back.
    if (travel_px(plain) < travel_px(corrected) - 0.25 || plain.correlation < corrected.correlation) {
      correct_ = with_found;
      scale_doubt_ = tracker.survey().still.scale_doubt;
    }
  }
  const elastic::Scene scene = load_reference()[0];
  link_to(links_[0], scene, {});
  if (!tracker.is_independent() && anchor_ > 0) link_to(links_[1], scene, {});
  if (anchor_ < 0) return;
  VolumeFinding& own =
      found_[anchor_] = {reference_finding(), {.uncertainty_px = 0, .depth_uncertainty_px = 0}, Model::kShift, true};
  own.volume_matrix = Matrix4();
  if (links_[0].bending) own.field = links_[0].bending->still_field(0);
  if (links_[0].global->is_blank()) own.ok = false, own.reason = "the reference is blank";
}

StagePtr VolumeTracker::volume_at(int64_t index) const {
  const Layout& layout = input_->layout();
  Box box = Box::whole(layout.shape);
  box.set_range(tracker_.series().axis(), index, index + 1, index + 1);
  if (options_.channel) box.set_range(layout.axis('C'), *options_.channel, *options_.channel + 1, INT64_MAX);
  return gray_volume(region(input_, box), "the stack", options_.projection == Projection::kMaximum);
}

Matrix4 VolumeTracker::in_plane(int64_t index) const {
  return is_full() ? Matrix4() : Matrix4::of_planes(tracker_.result(tracker_.queue(), index).matrix);
}

void VolumeTracker::link_to(Link& link, const elastic::Scene& scene, const Transform& from_anchor) {
  Queue& queue = tracker_.queue();
  const elastic::Triple size = sizes_of(like_.shape);
  const bool is_elastic = is_full() && options_.registration.model == Model::kElastic;
  RegisterOptions global = options_.registration;
  if (!is_full()) global.model = Model::kShift;
  link.global.emplace(queue, scene, size, global);
  link.from_anchor = from_anchor;
  link.best_correlation = 0;
  if (!is_elastic) return;
  // Fields do not compose, so their reference is brought to the anchor.
  elastic::Scene aligned = scene;
  if (from_anchor.field) aligned.pixels = elastic::aligned_scene(queue, scene, from_anchor, scene.pixels.shape());
  link.bending.emplace(queue, aligned, size);
}

void VolumeTracker::measure(int64_t index, Link& link, const VolumeLoader& loader) {
  Queue& queue = tracker_.queue();
  const Course course = tracker_.survey().course;
  const elastic::Scene scene = loader.load(volume_at(index));
  const Matrix4 planar = in_plane(index);
  VolumeFinding found = link.global->find(queue, scene, planar * link.in_plane.inverse());
  found.fit.matrix = found.fit.matrix * link.from_anchor.matrix;
  found.volume_matrix = found.fit.matrix;
  found.matrix = found.fit.matrix.in_plane();
  const double moved_px = VolumeExtent{sizes_of(like_.shape)}.corner_distance(found.fit.matrix, {});
  found.uncertainty_px = std::hypot(found.uncertainty_px, link.uncertainty_px, scale_doubt_ * moved_px);
  found.fit.depth_uncertainty_px = std::hypot(found.fit.depth_uncertainty_px, link.uncertainty_px);
  double correlation = found.fit.correlation;
  if (link.bending && found.is_match) {
    elastic::FieldFinding bent =
        link.bending->find(queue, scene.pixels, elastic::conditioning_range(queue, scene.pixels),
                           {&found.fit.matrix, 1}, {&link.from_anchor.field, 1})[0];
    correlation = bent.correlation;
    elastic::inherit_uncertainty(bent, link.uncertainty_px);
    elastic::add_field(found, found.is_ambiguous || found.fit.is_depth_open, std::move(bent), options_.registration);
  }
  if (link.bending && !found.field) found.field = link.bending->still_field(INFINITY);
  if (found.ok && found.uncertainty_px > options_.registration.max_uncertainty_px) {
    found.ok = false;
    found.reason = "the errors of the volumes before it add up to more than max_uncertainty_px";
  }
  if (found.ok) model_ = std::max(model_, found.model);
  tells_depth_ = tells_depth_ || (found.is_match && !found.fit.is_depth_open);
  found_[index] = found;

  link.best_correlation = std::max(link.best_correlation, correlation);
  const bool has_changed = correlation < 0.8 * link.best_correlation || found.fit.overlap < 0.35;
  const bool is_chained = course == Course::kPrevious || course == Course::kSections;
  if (!found.ok || !(is_chained || (course == Course::kRenewed && has_changed))) return;
  renew(link, index, loader);
}

void VolumeTracker::renew(Link& link, int64_t index, const VolumeLoader& loader) {
  link_to(link, loader.load(volume_at(index), options_.registration.region), found_.at(index).transform());
  link.in_plane = in_plane(index);
  link.uncertainty_px = found_.at(index).uncertainty_px;
}

const VolumeFinding& VolumeTracker::first_try(int64_t index, const Execution& execution) {
  const VolumeLoader loader(tracker_.queue(), like_, element_count(like_.shape), correct_, execution);
  const bool is_before = !tracker_.is_independent() && index < anchor_;
  const int step = is_before ? -1 : 1;
  int64_t next = index;
  while (!tracker_.is_independent() && next - step != anchor_ && !found_.contains(next) &&
         !found_.contains(next - step))
    next -= step;
  for (; !found_.contains(index); next += step) measure(next, links_[is_before ? 1 : 0], loader);
  return found_.at(index);
}

const VolumeFinding& VolumeTracker::measured(int64_t index, const Execution& execution) {
  const bool may_relay = options_.reference == "auto" && anchor_ >= 0 && index != anchor_ && tracker_.is_independent();
  if (first_try(index, execution).ok || !may_relay || relayed_.contains(index) || lacks_depth(execution))
    return found_.at(index);
  // A volume that has drifted out of the anchor's reach goes to the nearest good one on the way.
  const int step = index < anchor_ ? -1 : 1;
  int64_t good = index - step;
  while (good != anchor_ && !first_try(good, execution).ok) good -= step;
  const VolumeLoader loader(tracker_.queue(), like_, element_count(like_.shape), correct_, execution);
  for (int64_t next = good + step; next != index + step; next += step) {
    if (!relayed_.insert(next).second || good == anchor_) continue;
    const VolumeFinding before = found_.at(next);
    Link link;
    renew(link, good, loader);
    measure(next, link, loader);
    if (found_.at(next).ok) {
      good = next;
    } else {
      found_[next] = before;
    }
  }
  return found_.at(index);
}

Registration VolumeTracker::with_depth(Registration planar, const VolumeFinding& found) const {
  const VolumeFit& fit = found.fit;
  if (found.method == "reference") return planar;
  const double shift_z = fit.matrix.at(2, 3);
  if (!found.ok) {
    if (!planar.ok) return planar;
    if (!(fit.depth_uncertainty_px < options_.registration.max_uncertainty_px) || found.is_ambiguous ||
        fit.matched < 0.5) {
      planar.ok = false;
      planar.reason = "its depth is in doubt: " + found.reason;
    }
    return at_depth(planar, found.is_ambiguous ? 0 : shift_z);
  }
  // A volume that has not moved along Z is left as its projection placed it.
  if (planar.ok && std::abs(shift_z) < 3 * fit.depth_uncertainty_px) {
    planar.uncertainty_px = std::hypot(planar.uncertainty_px, shift_z, fit.depth_uncertainty_px);
    return planar;
  }
  const Matrix& plane = planar.matrix;
  const bool only_shifts = plane == Matrix::translation(plane[2], plane[5]);
  const bool is_in_doubt = !planar.ok && (!only_shifts || (planar.method != "neighbours" && planar.method != "none"));
  if (is_in_doubt) return at_depth(planar, shift_z);
  // What enters and leaves a sinking volume changes its projection, so the shift within the planes is better known
  // here.
  Registration deep = at_depth(found, shift_z);
  deep.volume_matrix.reset();
  deep.inliers = planar.inliers;
  if (planar.ok) deep.method = planar.method;
  if (!only_shifts) deep.uncertainty_px = std::hypot(deep.uncertainty_px, planar.uncertainty_px);
  return deep;
}

Matrix4 VolumeTracker::from_neighbours(int64_t index, const Execution& execution) {
  const int64_t length = tracker_.series().length();
  int64_t before = index, after = index;
  while (before >= 0 && !is_placed(measured(before, execution))) --before;
  while (after < length && !is_placed(measured(after, execution))) ++after;
  if (before < 0 && after == length) return {};
  const Matrix4 &earlier = found_.at(before < 0 ? after : before).fit.matrix,
                &later = found_.at(after == length ? before : after).fit.matrix;
  // The nearer one, moved so that the centre is in between.
  const double share = static_cast<double>(index - before) / static_cast<double>(after - before);
  const Point3 centre = VolumeExtent{sizes_of(like_.shape)}.centre(), from = earlier(centre), to = later(centre);
  const double rest = share < 0.5 ? share : share - 1;
  return Matrix4::translation({rest * (to[0] - from[0]), rest * (to[1] - from[1]), rest * (to[2] - from[2])}) *
         (share < 0.5 ? earlier : later);
}

bool VolumeTracker::lacks_depth(const Execution& execution) {
  for (const int64_t index : {anchor_ + 1, anchor_ - 1, anchor_ + 2}) {
    if (index >= 0 && index < tracker_.series().length() && first_try(index, execution).is_match)
      return found_.at(index).fit.is_depth_open;
  }
  return true;
}

Registration VolumeTracker::result(int64_t index, const Execution& execution) {
  const VolumeFinding& found = measured(index, execution);
  if (is_full()) {
    if (found.is_match) return found;
    const Matrix4 matrix = from_neighbours(index, execution);
    return {.matrix = matrix.in_plane(),
            .reason = found.reason,
            .method = "neighbours",
            .volume_matrix = matrix,
            .field = found.field};
  }
  Registration planar = tracker_.result(tracker_.queue(), index);
  if (found.is_match && !found.fit.is_depth_open) return with_depth(planar, found);
  if (found.is_match && lacks_depth(execution)) return planar;
  if (planar.ok) planar.reason = "its depth was not found: " + found.reason;
  planar.ok = false;
  return at_depth(planar, from_neighbours(index, execution).at(2, 3));
}

}  // namespace voxelmill
