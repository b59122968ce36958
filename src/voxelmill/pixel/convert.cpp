#include "voxelmill/pixel/convert.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/device/registry.hpp"
#include "voxelmill/pixel/arithmetic.hpp"
#include "voxelmill/pixel/extent.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/gaps.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

constexpr double kFewestLevels = 8;

/// What a real type can hold.
struct Capacity {
  explicit Capacity(DType type) {
    if (is_integer(type)) {
      high = white_of(type);
      low = is_unsigned(type) ? 0 : -high - 1;
      digits = 8 * size_of(type);
      return;
    }
    high = type == DType::kF16 ? 65504 : type == DType::kF32 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
    low = -high;
    digits = type == DType::kF16 ? 11 : type == DType::kF32 ? 24 : 53;
    finest = type == DType::kF16 ? 0x1p-24 : type == DType::kF32 ? 0x1p-149 : 0x1p-1074;
  }

  /// From one value to the next, around `size`.
  double step_at(double size) const {
    return size == 0 ? finest : std::max(finest, std::ldexp(1, std::ilogb(size) + 1 - digits));
  }
  bool holds_all(const Capacity& other) const {
    return low <= other.low && high >= other.high && digits >= other.digits && finest <= other.finest;
  }

  double low = 0, high = 0, finest = 1;
  int digits = 0;
};

/// Looks at each tile as it converts it. Only if one would be ruined does it look at the others beforehand.
class CheckedCast : public Step {
 public:
  CheckedCast(const StagePtr& input, DType dtype)
      : Step("convert", input, input->layout().with_type(dtype)), capacity_(dtype) {}

 private:
  Cost own_cost(const Box& box) const override {
    return {box.count() * size_of(input()->layout().dtype), 1e-9 * static_cast<double>(box.count())};
  }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const ValueExtent extent = extent_of(queue, in.data);
    check_range(extent);
    cast(queue, in.data, out.data);
    if (!is_narrow(extent)) spreads_ = true;
    if (!spreads_ && !is_unchanged(queue, in.data, out.data)) check_spread(queue, in.box, extent);
  }

  [[noreturn]] void refuse(const std::string& finding) const {
    fail(ErrorCode::kArgument,
         "{}; use rescale to map the values onto {}, or pass --clip (clip=True) to accept the loss", finding,
         name_of(layout().dtype));
  }

  void check_range(const ValueExtent& extent) const {
    const bool whole = is_integer(layout().dtype);
    const std::string_view type = name_of(layout().dtype);
    if (whole && extent.has_non_finite) refuse(fmt::format("the image holds NaN or infinity, which {} cannot", type));
    if (extent.low > extent.high) return;
    for (const double value : {extent.low, extent.high}) {
      const double stored = whole ? std::nearbyint(value) : value;
      if (stored < capacity_.low || stored > capacity_.high)
        refuse(fmt::format("the image holds {:g}, which {} would clip", value, type));
    }
  }

  /// One value throughout has no levels to lose, unless it is itself near 0.
  bool is_narrow(const ValueExtent& extent) const {
    if (extent.low > extent.high) return true;
    const double size = std::max(std::abs(extent.low), std::abs(extent.high));
    const double span = extent.high > extent.low ? extent.high - extent.low : size;
    return span < kFewestLevels * capacity_.step_at(size);
  }

  static bool is_unchanged(Queue& queue, const Array& before, const Array& after) {
    Queue& cpu = open_device("cpu").queue();
    const Array first = queue.to_host(before), back = resident_as(cpu, queue.to_host(after), before.dtype());
    if (is_integer(first.dtype())) return std::equal(first.data(), first.data() + first.bytes(), back.data());
    // As numbers, for the sake of -0 and NaN.
    const Array a = resident_as(cpu, first, DType::kF64), b = resident_as(cpu, back, DType::kF64);
    return std::equal(a.data<double>(), a.data<double>() + a.count(), b.data<double>(),
                      [](double one, double other) { return one == other || std::isnan(one); });
  }

  /// Goes through the image, from its middle on, until the values have spread.
  void check_spread(Queue& queue, const Box& seen, ValueExtent extent) const {
    const std::lock_guard lock(mutex_);
    const Shape& shape = layout().shape;
    const TileGrid tiles(shape, seen.count() < 1 << 16 ? contiguous_tile(shape, 1 << 16) : seen.size);
    for (int64_t i = 0; i < tiles.count() && !spreads_; ++i) {
      const Box box = tiles[(i + tiles.count() / 2) % tiles.count()];
      if (box != seen) extent.include(extent_of(queue, input()->fetch(queue, box)));
      if (!is_narrow(extent)) spreads_ = true;
    }
    if (spreads_) return;
    refuse(fmt::format("the values lie from {:.9g} to {:.9g}, which {} would round to a few levels", extent.low,
                       extent.high, name_of(layout().dtype)));
  }

  Capacity capacity_;
  mutable std::mutex mutex_;
  mutable std::atomic<bool> spreads_ = false;
};

}  // namespace

void ConvertOptions::describe(OptionList& list) {
  list.add("dtype", dtype, "The type to store, without scaling; the input's if not given");
  list.add("clip", clip, "Saturate values that the type cannot hold, and round however few levels that leaves");
}

StagePtr convert(StagePtr input, const ConvertOptions& options) {
  if (!options.dtype) return input;
  const DType dtype = *options.dtype;
  if (has_marked_gaps(input->layout()) && dtype != input->layout().dtype && !is_complex(dtype)) {
    return with_references(std::move(input), [&](const StagePtr& frames) {
      const auto converted = [&](StagePtr filled) { return convert(std::move(filled), options); };
      return has_marked_gaps(frames->layout()) ? around_gaps(frames, dtype, converted) : converted(frames);
    });
  }
  if (options.clip || is_complex(dtype) || is_complex(input->layout().dtype)) return cast(std::move(input), dtype);
  return with_references(std::move(input), [&](const StagePtr& frames) -> StagePtr {
    if (Capacity(dtype).holds_all(Capacity(frames->layout().dtype))) return cast(frames, dtype);
    return std::make_shared<CheckedCast>(frames, dtype);
  });
}

}  // namespace voxelmill
