#include "voxelmill/filter/window/extreme_rows.hpp"

#include <algorithm>

#include "voxelmill/core/parallel.hpp"

namespace voxelmill {
namespace {

/// Rows whose windows overlap most, so that what they share is merged once for all of them.
constexpr int64_t kGroup = 4;

/// One thread's scratch rows, and its work on them.
template <class T>
class RowMerger {
 public:
  RowMerger(int64_t width, int64_t reach, Merge merge)
      : width_(width),
        margin_(round_up(reach, kCacheLine)),
        pitch_(round_up(width, kCacheLine) + 2 * margin_),
        merge_(merge),
        scratch_(Array::empty(dtype_of<T>(), {3 * pitch_})) {}

  /// Rows [top, bottom) of a plane of `height`, which are at most kGroup.
  void merge_group(const T* in, T* out, int64_t height, int64_t top, int64_t bottom, const Footprint& down,
                   const std::vector<Footprint>& across) {
    const auto add_row = [&](int64_t y) { rows_.push_back({in + std::clamp<int64_t>(y, 0, height - 1) * width_, 1}); };
    const bool shares = std::ssize(down) > kGroup && down.back().dy - down.front().dy + 1 == std::ssize(down);
    const int64_t shared_first = bottom - 1 + down.front().dy, shared_last = top + down.back().dy;
    if (shares) {
      for (int64_t y = shared_first; y <= shared_last; ++y) add_row(y);
      merge_into(line(2));
    }
    for (int64_t y = top; y < bottom; ++y) {
      if (shares) rows_.push_back({line(2), 1});
      for (const Neighbour& tap : down) {
        if (!shares || y + tap.dy < shared_first || y + tap.dy > shared_last) add_row(y + tap.dy);
      }
      merge_into(line(0));
      merge_across(across, out + y * width_);
    }
  }

 private:
  static constexpr int64_t kCacheLine = 64 / sizeof(T);

  T* line(size_t index) const { return scratch_.data<T>() + index * pitch_ + margin_; }

  void merge_into(T* to) {
    merge_rows(merge_, rows_, dtype_of<T>(), to, dtype_of<T>(), width_);
    rows_.clear();
  }

  /// From line 0, back and forth between it and line 1.
  void merge_across(const std::vector<Footprint>& across, T* out) {
    for (size_t i = 0; i < across.size(); ++i) {
      T* from = line(i % 2);
      std::fill_n(from - margin_, margin_, from[0]);
      std::fill_n(from + width_, margin_, from[width_ - 1]);
      for (const Neighbour& tap : across[i]) rows_.push_back({from + tap.dx, 1});
      merge_into(i + 1 == across.size() ? out : line(1 - i % 2));
    }
  }

  int64_t width_, margin_, pitch_;
  Merge merge_;
  Array scratch_;
  std::vector<WeightedRow> rows_;
};

}  // namespace

void extreme_by_rows(const Array& in, const Array& out, const Footprint& down, const std::vector<Footprint>& across,
                     Merge merge) {
  const int64_t height = in.shape(2), width = in.shape(3), groups = ceil_div(height, kGroup);
  int reach = 0;
  for (const Footprint& taps : across) {
    for (const Neighbour& tap : taps) reach = std::max(reach, std::abs(tap.dx));
  }
  with_native_type(in.dtype(), [&]<class T>(T) {
    parallel_for(in.shape(0) * in.shape(1) * groups, ceil_div(1 << 14, width + 64), [&](int64_t first, int64_t end) {
      RowMerger<T> merger(width, reach, merge);
      for (int64_t i = first; i < end; ++i) {
        const int64_t plane = i / groups * height * width, top = i % groups * kGroup;
        merger.merge_group(in.data<T>() + plane, out.data<T>() + plane, height, top, std::min(top + kGroup, height),
                           down, across);
      }
    });
  });
}

}  // namespace voxelmill
