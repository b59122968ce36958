#include "voxelmill/align/stack/target.hpp"

#include <algorithm>

#include "voxelmill/align/pair/accumulator.hpp"
#include "voxelmill/align/pair/quantile.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

constexpr size_t kFolds = 4;

/// Registers the frames of `indices`.
void register_into(Findings& findings, const Frames& frames, const Reference& reference,
                   const std::vector<int64_t>& indices) {
  std::vector<Finding> found(indices.size());
  frames.in_parallel(std::ssize(indices),
                     [&](Queue& queue, int64_t i) { found[i] = reference.find(queue, frames.at(queue, indices[i])); });
  for (size_t i = 0; i < indices.size(); ++i) findings[indices[i]] = std::move(found[i]);
}

/// A frame may join the mean on less evidence than a verdict needs: one that is wrong only adds a little noise.
bool may_join(const Finding& found) {
  return found.significance > kLeastSignificance - 1 && !found.is_ambiguous && found.uncertainty_px < 4;
}

/// The frames to begin with. If single frames hardly match, those next to the anchor have moved least.
std::vector<Placed> first_members(const Target& start, std::vector<int64_t> sample) {
  std::map<int64_t, Matrix> members;
  for (const auto& [index, found] : start.sample) {
    if (may_join(found)) members[index] = found.matrix;
  }
  std::ranges::stable_sort(sample, {}, [&](int64_t index) { return std::abs(index - start.anchor); });
  for (size_t i = 0; i < sample.size() && members.size() < kFolds; ++i) members.try_emplace(sample[i]);
  return {members.begin(), members.end()};
}

/// The members dealt into folds, and the mean of each.
class Folds {
 public:
  Folds(const Frames& frames, const std::vector<Placed>& members) : queue_(frames.queue()) {
    std::vector<std::vector<Placed>> dealt(std::min(kFolds, members.size()));
    for (size_t i = 0; i < members.size(); ++i) {
      dealt[i % dealt.size()].push_back(members[i]);
      fold_of_[members[i].first] = i % dealt.size();
    }
    for (const auto& fold : dealt)
      means_.push_back(aligned_mean(queue_, fold, [&](int64_t index) { return frames.at(queue_, index); }));
  }

  size_t count() const { return means_.size(); }
  /// count() for a frame that is no member.
  size_t fold_of(int64_t index) const { return fold_of_.contains(index) ? fold_of_.at(index) : count(); }
  Array mean_without(size_t fold) const {
    Accumulator mean(queue_, means_[0].shape(), Accumulator::Kind::kMean);
    for (size_t other = 0; other < count(); ++other) {
      if (other != fold) mean.add(means_[other]);
    }
    return mean.result();
  }

 private:
  Queue& queue_;
  std::vector<Array> means_;
  std::map<int64_t, size_t> fold_of_;
};

}  // namespace

Finding reference_finding() {
  Finding found{{{}, true, "", "reference", 0, 0, 0}};
  found.significance = INFINITY;
  found.correlation = 1;
  return found;
}

std::vector<Placed> placed_frames(const Findings& findings) {
  std::vector<Placed> placed;
  for (const auto& [index, found] : findings) {
    if (found.ok) placed.emplace_back(index, found.matrix);
  }
  return placed;
}

Finding Target::from_anchor(Finding found) const {
  if (!is_mean) return found;
  found.matrix = tidied(options.model, found.matrix * to_reference);
  found.uncertainty_px = std::hypot(found.uncertainty_px, anchor_uncertainty_px);
  found.keeps_matrix = found.ok;
  limit_uncertainty(found, options);
  return found;
}

Finding Target::find(Queue& queue, const Array& frame, const std::optional<Matrix>& expected) const {
  return from_anchor(
      reference->find(queue, frame, expected ? std::optional(*expected * to_reference.inverse()) : expected));
}

Target single_target(const Frames& frames, int64_t anchor, const Array& image, const std::vector<int64_t>& sample,
                     const RegisterOptions& options, const Expectations& expectations) {
  Queue& queue = frames.queue();
  const Array pixels = anchor < 0 ? frames.corrected(queue, image) : frames.at(queue, anchor);
  Target target{std::make_shared<Reference>(queue, pixels, options, expectations), options, expectations, anchor};
  std::vector<int64_t> others = sample;
  std::erase(others, anchor);
  register_into(target.sample, frames, *target.reference, others);
  const std::string& defect = target.reference->defect();
  if (anchor >= 0) target.sample[anchor] = defect.empty() ? reference_finding() : failed_finding(defect);
  return target;
}

std::optional<Target> mean_target(const Frames& frames, const Target& start, const std::vector<int64_t>& sample) {
  if (!start.reference->defect().empty() || sample.size() < 3) return std::nullopt;
  Target target{.options = start.options, .expectations = start.expectations, .anchor = start.anchor, .is_mean = true};
  if (!start.is_mean) target.expectations.frame_sigma = start.reference->sigma();
  std::vector<Placed> members = first_members(start, sample);
  Findings found;
  for (int round = 0; round < 6; ++round) {
    const Folds folds(frames, members);
    for (size_t fold = 0; fold <= folds.count(); ++fold) {
      std::vector<int64_t> own;
      std::ranges::copy_if(sample, std::back_inserter(own),
                           [&](int64_t index) { return folds.fold_of(index) == fold; });
      target.reference.reset();
      target.reference =
          std::make_shared<Reference>(frames.queue(), folds.mean_without(fold), target.options, target.expectations);
      register_into(found, frames, *target.reference, own);
    }
    // The mean is final once no frame joins it, and none has moved by enough to blur it.
    std::vector<Placed> next;
    std::vector<double> moves{0};
    for (const auto& [index, one] : found) {
      if (may_join(one)) next.emplace_back(index, one.matrix);
    }
    for (const auto& [index, matrix] : members) {
      if (found.contains(index) && may_join(found[index]))
        moves.push_back(frames.extent().corner_distance(matrix, found[index].matrix));
    }
    if (next.size() < 3) return std::nullopt;
    const bool is_final =
        10 * next.size() <= 11 * members.size() && quantile(moves, 0.8) < 0.3 * target.reference->sigma();
    if (is_final) break;
    members = std::move(next);
  }

  if (!found[target.anchor].ok) {
    const auto first = std::ranges::find_if(found, [](const auto& entry) { return entry.second.ok; });
    if (first == found.end()) return std::nullopt;
    target.anchor = first->first;
  }
  target.to_reference = found[target.anchor].matrix.inverse();
  target.anchor_uncertainty_px = found[target.anchor].uncertainty_px;
  for (const auto& [index, one] : found)
    target.sample[index] = index == target.anchor ? reference_finding() : target.from_anchor(one);
  return target;
}

}  // namespace voxelmill
