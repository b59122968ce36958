#include "voxelmill/stream/cast.hpp"

#include <Imath/half.h>
#include <algorithm>
#include <cmath>
#include <limits>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/device/cpu/rows.hpp"
#include "voxelmill/device/queue.hpp"
#include "voxelmill/stream/references.hpp"
#include "voxelmill/stream/step.hpp"

namespace voxelmill {
namespace {

template <class Body>
void with_real_type(DType type, const Body& body) {
  const auto visit = [&]<class... T>(T... zeros) { (void)((dtype_of<T>() == type && (body(zeros), true)) || ...); };
  if (type == DType::kF16) return body(Imath::half{});
  visit(uint8_t{}, int8_t{}, uint16_t{}, int16_t{}, uint32_t{}, int32_t{}, uint64_t{}, int64_t{}, float{}, double{});
}

/// Wide is int64_t between integer types, and double otherwise.
template <class Wide, class T>
Wide widen(T value) {
  if constexpr (std::is_same_v<T, Imath::half>) {
    return static_cast<Wide>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<T, uint64_t> && std::is_integral_v<Wide>) {
    return static_cast<Wide>(std::min<uint64_t>(value, INT64_MAX));
  } else {
    return static_cast<Wide>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
  }
}

template <class T, class Wide>
T narrow(Wide value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_same_v<T, Imath::half>) {
    return Imath::half(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_integral_v<Wide>) {
    constexpr auto kMost = static_cast<int64_t>(std::min<uint64_t>(Limits::max(), INT64_MAX));
    return static_cast<T>(std::clamp<int64_t>(value, Limits::min(), kMost));
  } else {
    const double whole = std::isnan(value) ? 0 : std::nearbyint(value);
    if (whole >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<T>(std::max(whole, static_cast<double>(Limits::min())));
  }
}

template <class Wide>
void cast_through(const Array& from, const Array& to, int64_t first, int64_t end) {
  constexpr int64_t kBlock = 1024;
  std::array<Wide, kBlock> block;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (; first < end; first += kBlock) {
    const int64_t count = std::min(kBlock, end - first);
    with_real_type(from.dtype(), [&]<class T>(T) {
      std::transform(from.data<T>() + first, from.data<T>() + first + count, block.data(), widen<Wide, T>);
    });
    with_real_type(to.dtype(), [&]<class T>(T) {
      std::transform(block.data(), block.data() + count, to.data<T>() + first, narrow<T, Wide>);
    });
  }
}

void cast_on_cpu(const Array& from, const Array& to) {
  const DType source = from.dtype(), target = to.dtype();
  parallel_for(from.count(), 1 << 16, [&](int64_t first, int64_t end) {
    if (is_native(source) && target == DType::kF32) {
      load_row(from.data() + first * size_of(source), source, to.data<float>() + first, end - first);
    } else if (source == DType::kF32 && is_native(target)) {
      store_row(from.data<float>() + first, to.data() + first * size_of(target), target, end - first);
    } else if (is_integer(source) && is_integer(target)) {
      cast_through<int64_t>(from, to, first, end);
    } else {
      cast_through<double>(from, to, first, end);
    }
  });
}

void cast_on_gpu(Queue& queue, const Array& from, const Array& to) {
  const DType source = from.dtype(), target = to.dtype();
  const bool doubles = source == DType::kF64 || target == DType::kF64;
  require_support(queue, source);
  require_support(queue, target);
  int64_t low = 0, high = 0;
  with_real_type(target, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      low = std::numeric_limits<T>::min();  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
      high = static_cast<int64_t>(std::numeric_limits<T>::max());
    }
  });
  const Defines defines{{"FROM", source},
                        {"TO", target},
                        {"REAL", doubles ? DType::kF64 : DType::kF32},
                        {"FROM_INTEGER", is_integer(source)},
                        {"TO_INTEGER", is_integer(target)},
                        {"FROM_HALF", source == DType::kF16},
                        {"TO_HALF", target == DType::kF16}};
  queue.launch(queue.kernel("stream/cast", "cast", defines), Grid::cover({ceil_div(from.count(), 4)}, {256}),
               {from, to, from.count(), low, static_cast<uint64_t>(high)});
}

class Cast : public Step {
 public:
  Cast(const StagePtr& input, DType dtype) : Step("cast", input, input->layout().with_type(dtype)) {}

 private:
  Cost own_cost(const Box& box) const override { return {0, 5e-10 * static_cast<double>(box.count())}; }
  void run(Queue& queue, const Tile& in, const Tile& out) const override { cast(queue, in.data, out.data); }
};

void check_real(DType from, DType to) {
  require(from == to || (!is_complex(from) && !is_complex(to)),
          "{} cannot be converted to {}; take the real part or the magnitude first", name_of(from), name_of(to));
}

}  // namespace

void require_support(const Queue& queue, DType type) {
  const DeviceInfo& info = queue.device().info();
  require(type != DType::kF64 || info.has_double, "{} has no float64; convert to float32 first, or use the cpu",
          info.id);
}

void cast(Queue& queue, const Array& from, const Array& to) {
  check_real(from.dtype(), to.dtype());
  require(from.count() == to.count() && from.contiguous() && to.contiguous() && queue.holds(from) && queue.holds(to),
          "a cast needs contiguous arrays of equal size on one device");
  if (from.dtype() == to.dtype()) return queue.copy(from, to.reshape(from.shape()));
  queue.on_cpu() ? cast_on_cpu(from, to) : cast_on_gpu(queue, from, to);
}

Array resident_as(Queue& queue, const Array& array, DType dtype) {
  if (!array || array.dtype() == dtype) return queue.resident(array);
  Array converted = queue.empty(dtype, array.shape());
  cast(queue, queue.resident(array), converted);
  return converted;
}

StagePtr cast(StagePtr input, DType dtype) {
  check_real(input->layout().dtype, dtype);
  if (input->layout().dtype == dtype) return input;
  return with_references(std::move(input), [&](const StagePtr& frames) -> StagePtr {
    return frames->layout().dtype == dtype ? frames : std::make_shared<Cast>(frames, dtype);
  });
}

StagePtr to_native(StagePtr input, std::string_view operation) {
  const DType dtype = input->layout().dtype;
  require(!is_complex(dtype), "{} needs real numbers, but the image is {}", operation, name_of(dtype));
  return is_native(dtype) ? std::move(input) : cast(std::move(input), DType::kF32);
}

StagePtr in_native_type(StagePtr input, std::string_view operation, const Build& build) {
  const DType dtype = input->layout().dtype;
  StagePtr result = build(to_native(std::move(input), operation));
  return is_native(dtype) ? result : cast(std::move(result), dtype);
}

}  // namespace voxelmill
