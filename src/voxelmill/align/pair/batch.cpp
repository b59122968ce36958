#include "voxelmill/align/pair/batch.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/align/pair/descent.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/queue.hpp"

namespace voxelmill {
namespace {

/// As in batch.kernel.
constexpr int64_t kTableRow = 12;
/// In pixels of the level that is searched, which has at most 128 on a side.
constexpr int64_t kSearchRadius = 8;
constexpr int kMostRounds = 8;

/// A frame of the batch, and what is known of it so far.
struct Member {
  int64_t index;
  Matrix matrix;
  Brightness brightness;
  bool is_lost = false, is_final = false;
  std::optional<Refinement> best;
};

using Members = std::vector<Member*>;

/// One level of the reference, and of every frame.
class BatchLevel {
 public:
  BatchLevel(Queue& queue, const Refiner& refiner, Model model, Pyramid& frames, int level)
      : queue_(queue),
        extent_(refiner.extent()),
        model_(model),
        is_finest_(level == refiner.finest_level()),
        reference_(refiner.levels().at(level)),
        moving_(refiner.blurred(queue, frames, level, false)),
        layout_(tile_layout_of(reference_)),
        height_(reference_.pixels.shape(0)),
        width_(reference_.pixels.shape(1)) {}

  /// Moves each frame to its best whole shift. One whose best lies on the edge of the search is lost.
  void search(const Members& members) const {
    constexpr int64_t kSide = 2 * kSearchRadius + 1;
    const Array scores = queue_.empty(DType::kF32, {std::ssize(members), kSide * kSide});
    queue_.launch(queue_.kernel("align/pair/batch", "score_shifts"),
                  Grid::of_groups({kSide, kSide, scores.shape(0)}, {64}),
                  {reference_.pixels, warped(table_of(members)), height_, width_, scores});
    const std::vector<float> all = queue_.download<float>(scores);
    for (int64_t i = 0; i < std::ssize(members); ++i) {
      const float* own = all.data() + i * kSide * kSide;
      const int64_t peak = std::max_element(own, own + kSide * kSide) - own;
      const int64_t x = peak % kSide - kSearchRadius, y = peak / kSide - kSearchRadius;
      members[i]->is_lost = std::max(std::abs(x), std::abs(y)) == kSearchRadius;
      if (members[i]->is_lost) continue;
      const auto refined = [&](int64_t whole, int64_t stride) {
        const double before = own[peak - stride], after = own[peak + stride],
                     curvature = before - 2 * own[peak] + after;
        return (static_cast<double>(whole) + (curvature < 0 ? (before - after) / (2 * curvature) : 0)) *
               reference_.to_frame[0];
      };
      members[i]->matrix = tidied(model_, members[i]->matrix * Matrix::translation(refined(x, 1), refined(y, kSide)));
    }
  }

  void converge(Members going, bool is_first) const {
    std::map<const Member*, Descent> descents;
    for (const Member* member : going) {
      Descent& descent = descents.try_emplace(member, model_, extent_, reference_, is_first, is_finest_).first->second;
      descent.matrix = member->matrix, descent.brightness = member->brightness;
    }
    for (int round = 0; round < kMostRounds && !going.empty(); ++round) {
      measure(going, [&](Member*& member, TileFit&& fit) {
        Descent& descent = descents.at(member);
        const Descent::State state = descent.advance(fit);
        member->matrix = descent.matrix, member->brightness = descent.brightness;
        if (state == Descent::State::kDone) conclude(*member, std::move(fit));
        if (state == Descent::State::kFailed) member->is_lost = true;
        if (state != Descent::State::kGoing) member = nullptr;
      });
      std::erase(going, nullptr);
    }
    for (Member* member : going) member->is_lost = true;
  }

  /// Finds the significance of each frame's last measurement, which is of this level.
  void judge(const Members& members) const {
    std::vector<Member> wrong;
    for (const Member* member : members) wrong.push_back({member->index, {}, member->brightness});
    Members trials;
    for (Member& one : wrong) trials.push_back(&one);
    std::vector<Chance> chances(members.size());
    for (int trial = 0; trial < Chance::kTrials && !members.empty(); ++trial) {
      for (size_t i = 0; i < members.size(); ++i)
        wrong[i].matrix = Chance::wrong_transform(members[i]->matrix, extent_, trial);
      measure(trials, [&](Member*& one, TileFit&& fit) { chances[one - wrong.data()].add(fit); });
    }
    for (size_t i = 0; i < members.size(); ++i) {
      if (std::optional<Refinement>& best = members[i]->best)
        best->significance = best->tile_significance =
            std::max(best->significance, chances[i].significance_of(*best->fit, reference_.sigma));
    }
  }

 private:
  Array table_of(const Members& members) const {
    std::vector<float> table;
    for (const Member* member : members) {
      const Brightness& light = member->brightness;
      const Matrix m = moving_.to_frame.inverse() * member->matrix * reference_.to_frame;
      for (const double value : {light.gain, light.offset, light.noise_at_zero, light.noise_slope, m[0], m[1], m[2],
                                 m[3], m[4], m[5], static_cast<double>(member->index), 0.0})
        table.push_back(static_cast<float>(value));
    }
    return queue_.upload(table);
  }

  Array warped(const Array& table) const {
    check_cancelled();
    Array out = queue_.empty(DType::kF32, {table.count() / kTableRow, height_, width_});
    queue_.launch(queue_.kernel("align/pair/batch", "warp_batch"),
                  Grid::cover({width_, height_, out.shape(0)}, {32, 8}),
                  {moving_.pixels, moving_.pixels.shape(1), moving_.pixels.shape(2), table, out, height_, width_});
    return out;
  }

  /// Calls `use` on several threads, with each member and its measurement.
  void measure(Members& members, const std::function<void(Member*&, TileFit&&)>& use) const {
    const int64_t count = std::ssize(members), down = ceil_div(height_ - 2, layout_.side),
                  tiles = down * layout_.across;
    const Array table = table_of(members), sums = queue_.empty(DType::kF32, {count, tiles, 16});
    queue_.launch(queue_.kernel("align/pair/tile_sums", "sum_tiles_of_batch"),
                  Grid::of_groups({layout_.across, down, count}, {128}),
                  {reference_.pixels, warped(table), height_, width_, table, kTableRow, layout_.side, sums});
    const Array on_host = queue_.staging(DType::kF32, sums.shape());
    queue_.copy(sums, on_host);
    parallel_for(count, ceil_div(512, tiles), [&](int64_t from, int64_t to) {
      for (int64_t i = from; i < to; ++i) {
        const TileSums* own = on_host[i].data<TileSums>();
        use(members[i], TileFit(model_, extent_, layout_, {own, own + tiles}));
      }
    });
  }

  void conclude(Member& member, TileFit fit) const {
    const std::optional<double> plain = plain_uncertainty_px(model_, extent_, layout_, fit);
    member.is_lost = !plain;
    if (!plain) return;
    const double uncertainty_px = std::hypot(*plain, kInterpolationErrorPx);
    // As in Refiner::refine, a finer level that only adds error is the last, and is not taken.
    member.is_final = member.best && uncertainty_px > 1.5 * member.best->uncertainty_px;
    if (member.is_final) return;
    const double significance = member.best ? member.best->significance : 0, residual_px = fit.residual_px();
    member.best = {member.matrix, uncertainty_px, residual_px,
                   significance,  model_,         std::make_shared<TileFit>(std::move(fit)),
                   significance};
  }

  Queue& queue_;
  const Extent& extent_;
  Model model_;
  bool is_finest_;
  const BlurredLevel& reference_;
  BlurredLevel moving_;
  TileLayout layout_;
  int64_t height_, width_;
};

}  // namespace

std::vector<std::optional<Refinement>> refine_batch(Queue& queue, const Refiner& refiner, Model model,
                                                    const Array& frames, const std::vector<Matrix>& starts) {
  std::vector<Member> all;
  for (const Matrix& start : starts) all.push_back({std::ssize(all), start});
  const auto those = [&](const auto& is_wanted) {
    Members members;
    for (Member& member : all) {
      if (!member.is_lost && !member.is_final && is_wanted(member)) members.push_back(&member);
    }
    return members;
  };
  const auto any = [](const Member&) { return true; };
  Pyramid pyramid(queue, frames);
  const int coarsest = std::max(pyramid.level_within(128), refiner.finest_level());
  for (int level = coarsest; level >= refiner.finest_level() && refiner.levels().contains(level) && !those(any).empty();
       --level) {
    const BatchLevel own(queue, refiner, model, pyramid, level);
    if (level == coarsest) own.search(those(any));
    own.converge(those(any), level == coarsest);
    own.judge(those(
        [](const Member& member) { return member.best && member.best->significance < kOverwhelmingSignificance; }));
  }
  std::vector<std::optional<Refinement>> found;
  found.reserve(all.size());
  for (const Member& member : all) found.push_back(member.is_lost ? std::nullopt : member.best);
  return found;
}

}  // namespace voxelmill
