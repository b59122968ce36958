// Finding the blocks that are most like a reference. Included as device/cpu/vector-inl.hpp is.
#if defined(VOXELMILL_GROUPS_MATCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXELMILL_GROUPS_MATCH_INL
#undef VOXELMILL_GROUPS_MATCH_INL
#else
#define VOXELMILL_GROUPS_MATCH_INL
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "voxelmill/denoise/group_plan.hpp"
#include "voxelmill/device/cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace voxelmill::HWY_NAMESPACE {

/// Along z, y and x.
using Place = std::array<int, 3>;
/// Where each block of a group starts in a Neighbourhood.
using Members = std::array<int, kGroupMembers>;

template <int kSide>
struct BlockSizes {
  static constexpr bool kCubic = kSide == 4;
  static constexpr Place kBlock{kCubic ? 4 : 1, kSide, kSide};
  static constexpr Place kStep = kCubic ? Place{3, 3, 3} : Place{1, 4, 4};
  static constexpr Place kSearch = kCubic ? Place{8, 8, 8} : Place{1, 24, 24};

  static int search_from(const GroupGrid& grid, int axis) { return kSearch[axis] > 1 ? grid.search_from : 0; }
};

template <int kSide>
Place reference_place(const GroupGrid& grid, const std::array<int64_t, 3>& index) {
  using Sizes = BlockSizes<kSide>;
  Place place;
  for (int axis = 0; axis < 3; ++axis) {
    const int start = grid.first[axis] + static_cast<int>(index[axis]) * Sizes::kStep[axis];
    place[axis] = std::clamp(start, 0, grid.size[axis] - Sizes::kBlock[axis]);
  }
  return place;
}

/// The box that a box of references searches. It may reach past the array.
struct Neighbourhood {
  Place start, size;

  template <int kSide>
  static Neighbourhood around(const GroupGrid& grid, const Box& references) {
    using Sizes = BlockSizes<kSide>;
    const Place first = reference_place<kSide>(grid, {references.start[0], references.start[1], references.start[2]});
    const Place last =
        reference_place<kSide>(grid, {references.end(0) - 1, references.end(1) - 1, references.end(2) - 1});
    Neighbourhood area;
    for (int axis = 0; axis < 3; ++axis) {
      area.start[axis] = first[axis] + Sizes::search_from(grid, axis);
      area.size[axis] = last[axis] - first[axis] + Sizes::kSearch[axis] + Sizes::kBlock[axis] - 1;
    }
    return area;
  }

  int count() const { return size[0] * size[1] * size[2]; }
  int offset(int z, int y, int x) const { return (z * size[1] + y) * size[2] + x; }
  template <int kSide>
  int row_offset(int row) const {
    return offset(row / kSide, row % kSide, 0);
  }

  /// Calls `visit` with the start of each row that lies in the array, there and here, and its length.
  template <class Visit>
  void for_each_row(const GroupGrid& grid, const Visit& visit) const {
    const auto end = [&](int axis) { return std::min(start[axis] + size[axis], grid.size[axis]); };
    const int x = std::max(start[2], 0);
    for (int z = std::max(start[0], 0); z < end(0); ++z) {
      for (int y = std::max(start[1], 0); y < end(1); ++y) {
        visit((int64_t{z} * grid.size[1] + y) * grid.size[2] + x, offset(z - start[0], y - start[1], x - start[2]),
              end(2) - x);
      }
    }
  }
};

// A key orders candidates: the leading bits of its squared distance, and then its number in the search window.
constexpr int32_t kNumberBits = 1023, kNoBlock = INT32_MAX;

/// The keys of eight rows of candidates, of which the first is `number` and lies at `first`.
template <int kSide>
HWY_INLINE void keys_of_rows(const Neighbourhood& area, const float* reference, const float* first, int number,
                             int32_t* keys) {
  const hn::CappedTag<float, 8> run;
  const hn::RebindToSigned<decltype(run)> whole;
  constexpr int kWidth = BlockSizes<kSide>::kSearch[2];
  const int64_t pitch = area.size[2];
  for (int x = 0; x < kWidth; x += static_cast<int>(hn::MaxLanes(run))) {
    hn::Vec<decltype(run)> sums[8];
    HWY_UNROLL(8)
    for (auto& sum : sums) sum = hn::Zero(run);
    for (int row = 0; row < kBlockValues / kSide; ++row) {
      for (int at = area.row_offset<kSide>(row), end = at + kSide; at < end; ++at) {
        const auto own = hn::Set(run, reference[at]);
        HWY_UNROLL(8)
        for (int y = 0; y < 8; ++y) {
          const auto difference = hn::Sub(hn::LoadU(run, first + y * pitch + at + x), own);
          sums[y] = hn::MulAdd(difference, difference, sums[y]);
        }
      }
    }
    HWY_UNROLL(8)
    for (int y = 0; y < 8; ++y) {
      const int index = number + y * kWidth + x;
      const auto leading = hn::Or(hn::BitCast(whole, sums[y]), hn::Set(whole, kNumberBits));
      hn::StoreU(hn::Add(leading, hn::Add(lane_numbers(whole), hn::Set(whole, index + 1))), whole, keys + index);
    }
  }
}

/// The reference comes first. It also stands in where too few blocks lie in the array.
template <int kSide>
Members match_blocks(const GroupGrid& grid, const Neighbourhood& area, const float* guide, const Place& place) {
  using Sizes = BlockSizes<kSide>;
  constexpr int kWidth = Sizes::kSearch[2], kPlane = kWidth * kWidth, kCount = Sizes::kSearch[0] * kPlane;
  const Place from{Sizes::search_from(grid, 0), grid.search_from, grid.search_from};
  const int reference = area.offset(place[0] - area.start[0], place[1] - area.start[1], place[2] - area.start[2]);
  const auto offset_of = [&](int number) {
    return reference +
           area.offset(from[0] + number / kPlane, from[1] + number / kWidth % kWidth, from[2] + number % kWidth);
  };
  std::array<int32_t, kCount> keys;
  for (int number = 0; number < kCount; number += 8 * kWidth) {
    keys_of_rows<kSide>(area, guide + reference, guide + offset_of(number), number, keys.data());
  }
  const int own = -(from[0] * kPlane + from[1] * kWidth + from[2]);
  keys[own] = own;
  for (int axis = 0, stride = kPlane; axis < 3; ++axis, stride /= kWidth) {
    const int first = -place[axis] - from[axis], last = first + grid.size[axis] - Sizes::kBlock[axis];
    if (first <= 0 && last >= Sizes::kSearch[axis] - 1) continue;
    for (int number = 0; number < kCount; ++number) {
      if (const int index = number / stride % kWidth; index < first || index > last) keys[number] = kNoBlock;
    }
  }

  // The best of each eight or nine candidates. The sixteenth of those bounds the sixteen best of all.
  std::array<int32_t, 64> best;
  best.fill(kNoBlock);
  for (int part = 0; part < kCount / 64; ++part) {
    for (int cell = 0; cell < 64; ++cell) {
      const int number =
          Sizes::kCubic ? 64 * part + cell : (cell / 8 * 3 + part / 3) * kWidth + cell % 8 * 3 + part % 3;
      best[cell] = std::min(best[cell], keys[number]);
    }
  }
  // Sorting by counting the lower keys has no branch to mispredict.
  const auto lowest_of = [](const int32_t* list, int count) HWY_ATTR {
    std::array<int32_t, kGroupMembers + 1> lowest;
    lowest.fill(kNoBlock);
    for (int i = 0; i < count; ++i) {
      size_t rank = 0;
      for (int j = 0; j < count; j += kLanes) {
        rank += hn::CountTrue(kInts, hn::Lt(hn::LoadU(kInts, list + j), hn::Set(kInts, list[i])));
      }
      lowest[std::min<size_t>(rank, kGroupMembers)] = list[i];
    }
    return lowest;
  };
  auto chosen = lowest_of(best.data(), 64);
  if (Sizes::kCubic) {
    std::array<int32_t, 8 * kGroupMembers + kLanes> near;
    const int32_t bound = std::min(chosen[kGroupMembers - 1], kNoBlock - 1);
    int count = 0;
    for (const int32_t key : keys) near[count] = key, count += key <= bound ? 1 : 0;
    std::fill_n(near.begin() + count, kLanes, kNoBlock);
    chosen = lowest_of(near.data(), count);
  }
  Members members;
  for (int m = 0; m < kGroupMembers; ++m)
    members[m] = chosen[m] == kNoBlock ? reference : offset_of(chosen[m] & kNumberBits);
  return members;
}

}  // namespace voxelmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
