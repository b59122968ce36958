#include "voxelmill/core/dtype.hpp"

#include <array>

#include "voxelmill/core/fail.hpp"

namespace voxelmill {
namespace {

struct TypeFacts {
  std::string_view name;
  std::string_view kernel_name;
  int bytes;
};

constexpr std::array<TypeFacts, 13> kTypes{{{"uint8", "u8", 1},
                                            {"int8", "i8", 1},
                                            {"uint16", "u16", 2},
                                            {"int16", "i16", 2},
                                            {"uint32", "u32", 4},
                                            {"int32", "i32", 4},
                                            {"uint64", "u64", 8},
                                            {"int64", "i64", 8},
                                            {"float16", "f16", 2},
                                            {"float32", "f32", 4},
                                            {"float64", "f64", 8},
                                            {"complex64", "float2", 8},
                                            {"complex128", "double2", 16}}};

}  // namespace

int size_of(DType type) { return kTypes[static_cast<size_t>(type)].bytes; }
std::string_view name_of(DType type) { return kTypes[static_cast<size_t>(type)].name; }
std::string_view kernel_name_of(DType type) { return kTypes[static_cast<size_t>(type)].kernel_name; }

DType parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<DType>(i);
  }
  fail(ErrorCode::kArgument, "type '{}' is not supported; use an integer or float type such as uint16 or float32",
       name);
}

}  // namespace voxelmill
