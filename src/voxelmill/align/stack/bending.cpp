#include "voxelmill/align/stack/bending.hpp"

#include <algorithm>
#include <atomic>

#include "voxelmill/align/elastic/aligned_scene.hpp"
#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/host_memory.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/features/frame.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/transform/mapping.hpp"

namespace voxelmill {
namespace {

Array as_batch(const Array& frame) { return frame.reshape({1, 1, frame.shape(-2), frame.shape(-1)}); }

/// The two displacements of a plane's field, node after node.
std::span<float> displacements_of(const DisplacementField& field) {
  return {field.nodes.data<float>(), static_cast<size_t>(2 * field.nodes[0].count())};
}

/// In place.
DisplacementField made_still(DisplacementField field, float uncertainty_px) {
  std::ranges::fill(displacements_of(field), 0);
  std::fill_n(field.nodes[2].data<float>(), field.nodes[2].count(), uncertainty_px);
  return field;
}

/// The mean difference between two fields along x and y, and the root mean square of what is left.
struct FieldDifference {
  FieldDifference(const DisplacementField& one, const DisplacementField& other) {
    const std::span<float> a = displacements_of(one), b = displacements_of(other);
    const size_t nodes = a.size() / 2;
    double squares = 0;
    for (size_t i = 0; i < a.size(); ++i) {
      shift[i / nodes] += (a[i] - b[i]) / static_cast<double>(nodes);
      squares += std::pow(a[i] - b[i], 2) / static_cast<double>(nodes);
    }
    bend_px = std::sqrt(std::max(squares - shift[0] * shift[0] - shift[1] * shift[1], 0.0));
  }

  std::array<double, 2> shift{};
  double bend_px = 0;
};

}  // namespace

/// A frame of the sample that the mean is made of.
struct Bending::Member {
  int64_t index;
  Matrix4 matrix;
  elastic::FieldFinding found;
};

Bending::Bending(Tracker& tracker, const AlignOptions& options, const Execution& execution)
    : tracker_(tracker), options_(options), budget_bytes_(execution.memory_bytes) {
  Queue& queue = tracker.queue();
  const TimedStage timed(queue, "elastic reference");
  if (budget_bytes_ == 0) budget_bytes_ = std::min(host_memory_bytes() / 4, queue.device().info().memory_bytes / 2);
  const Array first = frames().at(queue, std::max<int64_t>(anchor(), 0));
  range_ = elastic::conditioning_range(queue, first);
  const Survey& survey = tracker.survey();
  const bool has_one_reference = survey.course == Course::kEachAlone || survey.course == Course::kInOrder;
  const bool may_average = (options.reference == "auto" || options.reference == "mean") && has_one_reference &&
                           !survey.trial.target.expectations.other_contrast;
  Array reference = first;
  if (anchor() < 0) {
    reference =
        frames().corrected(queue, fetch_frame(queue, *single_frame(options.reference_frame, "reference"), execution));
  } else if (const Array mean = may_average ? elastic_mean() : Array()) {
    reference = mean;
  }
  reference_ = reference_of(queue, reference);
}

std::unique_ptr<elastic::ElasticReference> Bending::reference_of(Queue& queue, const Array& frame) const {
  const Array pixels = as_batch(elastic::within_region(queue, frame, options_.registration.region));
  return std::make_unique<elastic::ElasticReference>(queue, elastic::Scene{pixels}, sizes_of(pixels.shape()),
                                                     tracker_.survey().trial.target.expectations.least_sigma);
}

Array Bending::batch_of(Queue& queue, std::span<const int64_t> indices) const {
  const Series& series = tracker_.series();
  const int64_t count = std::ssize(indices);
  const Shape shape{count, 1, frames().shape()[0], frames().shape()[1]};
  if (count == 1) return frames().at(queue, indices[0]).reshape(shape);
  if (series.is_plain() && !frames().is_corrected() && indices.back() - indices.front() == count - 1) {
    Box box = Box::whole(series.stage().layout().shape);
    box.set_range(0, indices.front(), indices.back() + 1, series.length());
    return series.stage().fetch(queue, box).reshape(shape);
  }
  Array batch = queue.empty(DType::kF32, shape);
  for (int64_t i = 0; i < count; ++i) cast(queue, frames().at(queue, indices[i]), batch[i]);
  return batch;
}

Array Bending::aligned_frame(Queue& queue, int64_t index, const Transform& transform) const {
  const Array frame = elastic::conditioned(queue, as_batch(frames().at(queue, index)), range_);
  return elastic::aligned_scene(queue, {frame}, transform, frame.shape())[0][0];
}

Bending::Fields Bending::find_fields(const elastic::ElasticReference& reference, const std::vector<int64_t>& indices,
                                     const std::vector<Matrix4>& matrices,
                                     const std::function<void(int64_t)>& on_done) const {
  // Up to eight batches are in flight on a GPU. On the CPU a frame is a thread's work, and stays in its cache.
  const int64_t count = std::ssize(indices), room = std::min<int64_t>(budget_bytes_ / 16, 200 << 20);
  const int64_t at_once = tracker_.queue().on_cpu() ? 1 : std::clamp<int64_t>(room / reference.bytes_of_one(), 1, 64);
  Fields fields(count);
  // A movie's fields are large, and lie in one array, which the report then shares.
  Shape shape = reference.still_field(0).nodes.shape();
  shape.insert(shape.begin(), count);
  const Array nodes = Array::empty(DType::kF32, shape);
  std::atomic<int64_t> done = 0;
  const auto find_batch = [&](Queue& queue, int64_t batch) {
    const int64_t first = batch * at_once, length = std::min(at_once, count - first);
    Fields found = reference.find(queue, batch_of(queue, std::span(indices).subspan(first, length)), range_,
                                  std::span(matrices).subspan(first, length));
    for (int64_t i = 0; i < length; ++i) {
      copy_on_host(found[i].field.nodes, nodes[first + i]);
      found[i].field.nodes = nodes[first + i];
      fields[first + i] = std::move(found[i]);
    }
    done += length;
  };
  frames().in_parallel(ceil_div(count, at_once), find_batch, [&] {
    if (on_done) on_done(done);
  });
  return fields;
}

void Bending::bend_members(const Array& reference, std::vector<Member>& members) const {
  std::vector<int64_t> indices;
  std::vector<Matrix4> matrices;
  for (const Member& member : members) {
    indices.push_back(member.index);
    matrices.push_back(member.matrix);
  }
  Fields fields = find_fields(*reference_of(tracker_.queue(), reference), indices, matrices);
  for (size_t i = 0; i < members.size(); ++i) members[i].found = std::move(fields[i]);
}

Array Bending::mean_of(const std::vector<Member>& members) const {
  Queue& queue = tracker_.queue();
  Accumulator mean(queue, frames().shape(), Accumulator::Kind::kMean);
  const auto is_good = [](const Member& member) { return member.found.reason.empty(); };
  const bool most_are_good = 2 * std::ranges::count_if(members, is_good) > std::ssize(members);
  for (const Member& member : members) {
    check_cancelled();
    if (is_good(member) || !most_are_good)
      mean.add(aligned_frame(queue, member.index, {member.matrix, member.found.field}));
  }
  return mean.result();
}

Array Bending::in_anchors_shape(const Array& mean, const std::vector<Member>& members) {
  const Member& own = *std::ranges::find(members, anchor(), &Member::index);
  DisplacementField shape = own.found.field;
  shape.nodes = Array::zeros(DType::kF32, shape.nodes.shape());
  const std::span<float> usual = displacements_of(shape);
  for (const Member& member : members) {
    const std::span<float> one = displacements_of(member.found.field);
    for (size_t i = 0; i < usual.size(); ++i) usual[i] += one[i] / static_cast<float>(members.size());
  }
  const double usual_bend_px =
      quantile(members, 0.5, [&](const Member& member) { return FieldDifference(member.found.field, shape).bend_px; });
  const FieldDifference difference(own.found.field, shape);
  has_mean_shape_ = !own.found.reason.empty() || difference.bend_px > std::max(2.5 * usual_bend_px, 0.2);
  if (has_mean_shape_) {
    for (size_t i = 0; i < usual.size(); ++i) usual[i] += static_cast<float>(difference.shift[2 * i / usual.size()]);
  } else {
    shape = own.found.field;
    anchor_uncertainty_px_ = own.found.uncertainty_px;
  }
  const Array pixels = as_batch(mean);
  const Point last = frames().extent().corners[3];
  const Transform unbending = Transform{{}, shape}.inverse({}, {last.x, last.y, 0});
  return elastic::aligned_scene(tracker_.queue(), {pixels}, unbending, pixels.shape())[0][0];
}

Array Bending::elastic_mean() {
  Queue& queue = tracker_.queue();
  const bool is_dim = tracker_.survey().trial.target.is_mean;
  std::vector<int64_t> sample = spread_indices(frames().length(), is_dim ? 48 : 16);
  if (std::ranges::count(sample, anchor()) == 0) sample.insert(std::ranges::lower_bound(sample, anchor()), anchor());
  // A frame agrees with its own noise, so each half of the sample goes to the mean of the other.
  std::array<std::vector<Member>, 2> halves;
  size_t count = 0;
  for (const int64_t index : sample) {
    const Registration global = tracker_.result(queue, index);
    if (global.ok || index == anchor()) halves[count++ % 2].push_back({index, Matrix4::of_planes(global.matrix)});
  }
  if (count < 3) return {};
  // Where single frames match well, the anchor is a sharper start than a mean that is not yet bent.
  bend_members(frames().at(queue, anchor()), halves[0]);
  if (quantile(halves[0], 0.4, [](const Member& one) { return one.found.reason.empty() ? one.found.correlation : 0; }) <
      0.5) {
    for (Member& member : halves[0]) member.found = {};
  }
  for (const int half : {1, 0, 1}) bend_members(mean_of(halves[1 - half]), halves[half]);
  std::vector<Member> members = halves[0];
  members.insert(members.end(), halves[1].begin(), halves[1].end());
  return in_anchors_shape(mean_of(members), members);
}

void Bending::take(Registration& frame, int64_t index, elastic::FieldFinding found, double inherited_px) const {
  if (index == anchor() && frame.ok && !has_mean_shape_) {
    frame.field = made_still(found.field, 0);
    return;
  }
  elastic::inherit_uncertainty(found, inherited_px);
  // A frame whose own transform was kept is in doubt for a reason that a good match does not lift.
  const bool is_in_doubt =
      tracker_.survey().course == Course::kInOrder || (frame.method != "neighbours" && frame.method != "none");
  elastic::add_field(frame, is_in_doubt, found, options_.registration);
  if (!frame.field) frame.field = made_still(found.field, INFINITY);
}

void Bending::follow(std::span<Registration> all, int step, const std::function<void()>& on_frame) const {
  Queue& queue = tracker_.queue();
  std::unique_ptr<elastic::ElasticReference> renewed;
  double inherited_px = 0, best_correlation = 0;
  DisplacementField latest;
  for (int64_t index = anchor() + step; index >= 0 && index < std::ssize(all); index += step) {
    Registration& frame = all[index];
    const Matrix4 matrix = Matrix4::of_planes(frame.matrix);
    const elastic::FieldFinding found =
        (renewed ? renewed : reference_)
            ->find(queue, batch_of(queue, {&index, 1}), range_, {&matrix, 1}, {&latest, 1})[0];
    take(frame, index, found, inherited_px);
    on_frame();
    if (!frame.ok) continue;
    latest = frame.field;
    best_correlation = std::max(best_correlation, found.correlation);
    if (tracker_.survey().course == Course::kRenewed && found.correlation > 0.8 * best_correlation) continue;
    renewed = reference_of(queue, aligned_frame(queue, index, frame.transform()));
    inherited_px = frame.uncertainty_px;
    best_correlation = 0;
  }
}

void Bending::bend_sections(std::span<Registration> all, const std::function<void(int64_t)>& on_done) const {
  const int64_t length = std::ssize(all);
  Fields fields(length), earlier(length);
  std::atomic<int64_t> done = 0;
  const auto bend = [&](Queue& queue, int64_t index) {
    // Neighbours are taken in pairs, so that slanted structure cancels. A section at either end has none.
    Accumulator neighbours(queue, frames().shape(), Accumulator::Kind::kMean);
    bool has_pair = false;
    for (int64_t distance = 1; distance <= std::min<int64_t>({2, index, length - 1 - index}); ++distance) {
      if (!all[index - distance].ok || !all[index + distance].ok) continue;
      has_pair = true;
      for (const int64_t other : {index - distance, index + distance})
        neighbours.add(aligned_frame(queue, other, {all[other].transform().matrix, earlier[other].field}));
    }
    const Matrix4 matrix = Matrix4::of_planes(all[index].matrix);
    if (has_pair)
      fields[index] =
          reference_of(queue, neighbours.result())->find(queue, batch_of(queue, {&index, 1}), range_, {&matrix, 1})[0];
    ++done;
  };
  // A bent section pulls its neighbours in the first round, and is straight in the second.
  for (int round = 0; round < 2; ++round) {
    earlier = fields;
    frames().in_parallel(length, bend, [&] { on_done(done / 2); });
  }
  for (int64_t index = 0; index < length; ++index) {
    if (fields[index].field) elastic::add_field(all[index], true, std::move(fields[index]), options_.registration);
    if (!all[index].field) all[index].field = reference_->still_field(INFINITY);
  }
}

void Bending::add_fields(int64_t first, std::span<Registration> frames,
                         const std::function<void(int64_t)>& on_done) const {
  const Course course = tracker_.survey().course;
  if (course == Course::kSections) return bend_sections(frames, on_done);
  if (course == Course::kPrevious || course == Course::kRenewed) {
    int64_t done = 1;
    frames[anchor()].field = reference_->still_field(0);
    for (const int step : {1, -1}) follow(frames, step, [&] { on_done(++done); });
    return;
  }
  std::vector<Matrix4> matrices;
  for (const Registration& frame : frames) matrices.push_back(Matrix4::of_planes(frame.matrix));
  Fields fields = find_fields(*reference_, index_range(first, std::ssize(frames)), matrices, on_done);
  for (int64_t i = 0; i < std::ssize(frames); ++i)
    take(frames[i], first + i, std::move(fields[i]), anchor_uncertainty_px_);
}

}  // namespace voxelmill
