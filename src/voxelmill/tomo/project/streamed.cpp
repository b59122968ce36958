#include "voxelmill/tomo/project/streamed.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/tomo/project/projector.hpp"

namespace voxelmill::tomo {
namespace {

struct Finishing : Pointwise {
  static constexpr const char* kFile = "tomo/project/streamed";
#include "voxelmill/tomo/project/streamed.kernel"
};

/// A block and a patch each take this share of the memory, since each is there up to four times.
constexpr int64_t kShares = 8;

Array ones_in(Queue& queue, Array array) {
  FOR_EACH_POINT(queue, Finishing, finish_sums, {array.count()}, Array(), Array(), Array(), array, kPlainSum, 0.0F,
                 array.count());
  return array;
}

/// `queue`, and one for each other device like its own.
std::vector<Queue*> queues_beside(Queue& queue) {
  std::vector<Queue*> queues{&queue};
  if (queue.on_cpu() || Job::current() == nullptr || Job::current()->execution().device != "auto") return queues;
  const DeviceInfo& own = queue.device().info();
  for (const DeviceInfo& other : devices()) {
    const bool is_alike =
        other.backend == own.backend && other.is_gpu == own.is_gpu && other.is_integrated == own.is_integrated;
    try {
      if (is_alike && other.id != own.id) queues.push_back(&open_device(other.id).queue());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU that cannot be used is passed over
    }
  }
  return queues;
}

Array block_of(const Array& image, const Slab& block) {
  return image[0].view({{block.first_slice, block.first_line, 0}, {block.slices, block.lines, image.shape(3)}});
}

void require_room(int64_t needed_bytes, int64_t budget_bytes) {
  if (needed_bytes <= budget_bytes) return;
  fail(ErrorCode::kMemory, "even in parts, the iterations need {:.3g} MB of memory, but only {:.3g} MB are allowed",
       static_cast<double>(needed_bytes) / 1e6, static_cast<double>(budget_bytes) / 1e6);
}

}  // namespace

StreamedProjector::StreamedProjector(Queue& queue, const ScanGrid& scan_grid, std::vector<int> order,
                                     const Execution& execution)
    : scan_grid_(scan_grid),
      order_(std::move(order)),
      queues_(queues_beside(queue)),
      budget_bytes_(working_bytes(queue, execution)),
      store_(queue, execution) {
  // A GPU that others have nearly filled would make the parts small for all.
  std::erase_if(queues_, [&](const Queue* other) {
    return other != &queue && working_bytes(*other, execution) < budget_bytes_ / 2;
  });
  for (const Queue* each : queues_) budget_bytes_ = std::min(budget_bytes_, working_bytes(*each, execution));
  const int64_t line_bytes = 4 * scan_grid.width, row_bytes = int64_t{4} * scan_grid.geometry.bins;
  require_room(kShares * std::max(line_bytes, row_bytes * scan_grid.rows), budget_bytes_);
  // Whole slices load the fewest views, but the projectors are slow on short columns.
  constexpr int64_t kLongColumn = 128, kRun = 32;
  const int64_t lines = std::min(budget_bytes_ / kShares / line_bytes,
                                 ceil_div(scan_grid.slices * scan_grid.height, std::ssize(queues_)));
  const int64_t most = std::min(std::max(lines / scan_grid.height / kRun * kRun, kLongColumn), lines);
  const int64_t slices =
      std::min({round_up(ceil_div(scan_grid.slices, ceil_div(scan_grid.slices, most)), kRun), most, scan_grid.slices});
  block_ = {slices, std::min(lines / slices, scan_grid.height)};
  patch_rows_ = budget_bytes_ / kShares / row_bytes;
}

Array StreamedProjector::new_image(int64_t count) const {
  return store_.zeros({count, scan_grid_.slices, scan_grid_.height, scan_grid_.width});
}

Array StreamedProjector::new_sinogram() const {
  return store_.zeros({1, std::ssize(order_), scan_grid_.rows, scan_grid_.geometry.bins});
}

Array StreamedProjector::view_of(const Array& sinogram, int view) const {
  return loaded(open_device("cpu").queue(), sinogram[0][view]);
}

std::vector<int> StreamedProjector::views_in(Views views) const {
  return {order_.begin() + views.first, order_.begin() + views.first + views.count};
}

Slab StreamedProjector::with_its_rows(Slab block, Views views) const {
  const Slab seen = scan_grid_.slab_of_slices(block.first_slice, block.slices, views_in(views));
  block.first_row = seen.first_row, block.rows = seen.rows;
  return block;
}

void StreamedProjector::share_out(int64_t count, const std::function<void(Queue&, int64_t)>& work) const {
  const auto take = [&](int lane, int64_t item) {
    check_cancelled();
    work(*queues_[lane], item);
  };
  if (queues_.size() > 1) return run_lanes(static_cast<int>(queues_.size()), count, take);
  for (int64_t item = 0; item < count; ++item) take(0, item);
}

std::vector<StreamedProjector::Patch> StreamedProjector::patches_of(Views views) const {
  const auto cut = [&](int64_t views_each, int64_t rows_each) {
    std::vector<Patch> patches;
    const TileGrid tiles({views.count, scan_grid_.rows}, {views_each, rows_each});
    for (int64_t index = 0; index < tiles.count(); ++index) {
      const Box box = tiles[index];
      patches.push_back(
          {{views.first + static_cast<int>(box.start[0]), static_cast<int>(box.size[0])}, box.start[1], box.size[1]});
    }
    return patches;
  };
  // Bands of rows suit a circle, and runs of views a helix. The cut that loads the fewest slices is taken.
  const int64_t lines =
      std::min(patch_rows_, std::max(ceil_div(views.count * scan_grid_.rows, std::ssize(queues_)), scan_grid_.rows));
  std::vector<Patch> best;
  int64_t fewest = INT64_MAX;
  for (int64_t rows = scan_grid_.rows;; rows = round_up(rows / 2, 16)) {
    std::vector<Patch> patches = cut(std::min<int64_t>(lines / rows, views.count), rows);
    int64_t slices = 0;
    for (const Patch& patch : patches)
      slices += scan_grid_.slab_of_rows(patch.first_row, patch.rows, views_in(patch.views)).slices;
    if (slices < fewest) fewest = slices, best = std::move(patches);
    if (rows <= 32 || lines / rows >= views.count) return best;
  }
}

void StreamedProjector::project_patch(Queue& queue, const Array& image, const Patch& patch, const Array& sinogram,
                                      const RayRule& rule) const {
  const std::vector<int> views = views_in(patch.views);
  const Slab crossed = scan_grid_.slab_of_rows(patch.first_row, patch.rows, views);
  const Box box{{patch.views.first, patch.first_row, 0}, {patch.views.count, patch.rows, scan_grid_.geometry.bins}};
  const Projector of_patch(queue, scan_grid_, crossed, views, true);
  // Each block's sums are taken off what is left.
  const Array left =
      rule.data ? of_patch.pack_sinogram(loaded(queue, rule.data[0].view(box))) : of_patch.new_sinogram();
  if (!rule.data) queue.zero(left);
  const TileGrid blocks({crossed.slices, scan_grid_.height}, block_);
  for (int64_t index = 0; index < blocks.count(); ++index) {
    const Box place = blocks[index];
    const Slab block{crossed.first_slice + place.start[0],
                     place.size[0],
                     patch.first_row,
                     patch.rows,
                     place.start[1],
                     place.size[1]};
    const Projector projector(queue, scan_grid_, block, views, true);
    projector.project(
        image ? projector.pack_image(loaded(queue, block_of(image, block))) : ones_in(queue, projector.new_image()),
        projector.all(), left, {.data = left});
    check_cancelled();
  }
  const Array values = queue.empty(DType::kF32, box.size);
  of_patch.unpack_sinogram(left, values);
  const auto finish = [&](float gain, const Array& lengths) {
    const PixelRule scaling{.gain = gain, .lower = -kUnbounded, .upper = kUnbounded, .per_weight = lengths ? 1 : 0};
    FOR_EACH_POINT(queue, Finishing, finish_sums, {values.count()}, values, lengths, Array(), values, scaling,
                   scan_grid_.lattice({}).negligible, values.count());
  };
  if (!rule.data) finish(-1, {});
  if (rule.misfit) copy_stored(queue, values, rule.misfit[0].view(box));
  if (rule.per_length) finish(1, loaded(queue, lengths_[0].view(box)));
  copy_stored(queue, values, sinogram[0].view(box));
}

void StreamedProjector::project(const Array& image, Views views, const Array& sinogram, const RayRule& rule) const {
  if (rule.per_length && !lengths_) project({}, all(), lengths_ = new_sinogram());
  const std::vector<Patch> patches = patches_of(views);
  share_out(std::ssize(patches),
            [&](Queue& queue, int64_t item) { project_patch(queue, image, patches[item], sinogram, rule); });
}

void StreamedProjector::backproject_block(Queue& queue, const Array& sinogram, Views views, Slab block,
                                          const Array& image, const PixelRule& rule) const {
  const auto packed_views = [&](const Projector& projector, Views some, const Slab& seen) {
    return projector.pack_sinogram(
        loaded(queue, sinogram[0].view({{some.first, seen.first_row, 0}, {some.count, seen.rows, bins()}})));
  };
  const int views_each =
      static_cast<int>(std::min<int64_t>(patch_rows_ / std::max<int64_t>(block.rows, 1), views.count));
  const bool is_one_patch = views_each == views.count && block.rows > 0;
  const Projector of_block(queue, scan_grid_, block, views_in({views.first, is_one_patch ? views.count : 1}), true);
  const Array voxels =
      rule.adds != 0 ? of_block.pack_image(loaded(queue, block_of(image, block))) : of_block.new_image();
  if (is_one_patch) {
    of_block.backproject(packed_views(of_block, views, block), of_block.all(), voxels, rule);
  } else {
    constexpr PixelRule kAdding{.gain = 1, .lower = -kUnbounded, .upper = kUnbounded, .adds = 1};
    const Array sums = queue.zeros(DType::kF32, voxels.shape());
    const Array weights = rule.per_weight != 0 ? queue.zeros(DType::kF32, voxels.shape()) : Array();
    for (int first = views.first; first < views.first + views.count; first += views_each) {
      const Views some{first, std::min(views_each, views.first + views.count - first)};
      const Slab seen = with_its_rows(block, some);
      if (seen.rows == 0) continue;
      const Projector projector(queue, scan_grid_, seen, views_in(some), true);
      const Array values = packed_views(projector, some, seen);
      projector.backproject(values, projector.all(), sums, kAdding);
      if (weights) projector.backproject(ones_in(queue, values), projector.all(), weights, kAdding);
      check_cancelled();
    }
    FOR_EACH_POINT(queue, Finishing, finish_sums, {sums.count()}, sums, weights, voxels, voxels, rule,
                   scan_grid_.lattice({}).negligible, sums.count());
  }
  const Array plain = queue.empty(DType::kF32, {block.slices, block.lines, scan_grid_.width});
  of_block.unpack_image(voxels, plain);
  copy_stored(queue, plain, block_of(image, block));
}

void StreamedProjector::backproject(const Array& sinogram, Views views, const Array& image, const PixelRule& rule,
                                    const Array&) const {
  const TileGrid blocks({scan_grid_.slices, scan_grid_.height}, block_);
  share_out(blocks.count(), [&](Queue& queue, int64_t item) {
    const Box place = blocks[item];
    const Slab block{
        .first_slice = place.start[0], .slices = place.size[0], .first_line = place.start[1], .lines = place.size[1]};
    backproject_block(queue, sinogram, views, with_its_rows(block, views), image, rule);
  });
}

void StreamedProjector::for_each_part(const std::vector<Operand>& operands, int halo, const PartWork& work) const {
  const int64_t length = operands[0].array.shape(1);
  int64_t place_bytes = 0;
  for (const Operand& operand : operands) place_bytes += operand.array.bytes() / length;
  const int64_t margins = int64_t{3} * halo, least = std::min(margins + 1, 2 * length);
  require_room(least * place_bytes, budget_bytes_);
  const int64_t step = std::max<int64_t>(budget_bytes_ / 2 / place_bytes - margins, 1);
  // What earlier parts have changed within this one's halo, as it was before.
  std::vector<Array> unchanged(operands.size());
  for (int64_t first = 0; first < length; first += step) {
    check_cancelled();
    const int64_t end = std::min(first + step, length), from = std::max<int64_t>(first - halo, 0);
    std::vector<Array> parts;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Array stored = operands[i].array.slice(1, from, std::min(end + halo, length));
      const Array& part = parts.emplace_back(
          operands[i].use == Operand::kWritten ? queue().empty(DType::kF32, stored.shape()) : loaded(queue(), stored));
      if (halo == 0 || operands[i].use != Operand::kChanged) continue;
      if (first > 0) queue().copy(unchanged[i], part.slice(1, 0, first - from));
      unchanged[i] = loaded(queue(), part.slice(1, std::max<int64_t>(end - halo, 0) - from, end - from));
    }
    work(parts);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].use != Operand::kRead)
        copy_stored(queue(), parts[i].slice(1, first - from, end - from), operands[i].array.slice(1, first, end));
    }
  }
}

}  // namespace voxelmill::tomo
