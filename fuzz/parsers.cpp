// A libFuzzer target for each family of parsers that we wrote. VOXELMILL_FUZZ names the family; see run.py.
#include <filesystem>
#include <fstream>
#include <map>

#include "voxelmill/core/error.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/text/angles.hpp"
#include "voxelmill/io/text/recipe.hpp"
#include "voxelmill/io/text/text_file.hpp"
#include "voxelmill/io/zarr/zarr.hpp"
#include "voxelmill/jobs/align/transforms.hpp"

namespace voxelmill {
namespace {

/// The fuzzer runs in a scratch folder.
std::string saved(const std::string& name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary).write(bytes.data(), std::ssize(bytes));
  return name;
}

/// Reads a box at each corner. Large chunks are allowed by the limits, but would only slow the search.
void read_corners(const Stored& stored) {
  const StagePtr stage = stage_of(stored);
  const Layout& layout = stage->layout();
  if (layout.bytes() == 0 || (!stored.chunk.empty() && element_count(stored.chunk) > 1 << 18)) return;
  Box box = Box::whole(contiguous_tile(layout.shape, 4096));
  for (int corner = 0; corner < 2; ++corner) {
    stored.read(box, Array::empty(layout.dtype, box.size));
    for (int axis = 0; axis < box.ndim(); ++axis) {
      box.size[axis] = ceil_div(box.size[axis], 2);
      box.start[axis] = layout.shape[axis] - box.size[axis];
    }
  }
}

void fuzz_file(std::string_view bytes) {
  // Those parsers are their libraries'.
  if (bytes.find("II\xbc") != std::string_view::npos) return;
  if (bytes.find("\x89HDF") != std::string_view::npos || bytes.starts_with("\x76\x2f")) return;
  read_corners(open_file(saved("input", bytes), {.salvage = bytes.size() % 2 == 0}));
}

/// A line for the group's metadata, a line for the array's, then the first chunk or shard.
void fuzz_zarr(std::string_view bytes) {
  const auto line = [&bytes] {
    const std::string_view first = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(bytes.size(), first.size() + 1));
    return first;
  };
  const std::string_view group = line(), array = line();
  const bool is_version_3 = array.find("node_type") != std::string_view::npos;
  const std::string root = is_version_3 ? "three" : "two";
  std::filesystem::create_directories(root + (is_version_3 ? "/0/c/0" : "/0"));
  if (!is_version_3) saved(root + "/.zgroup", "{}");
  saved(root + (is_version_3 ? "/zarr.json" : "/.zattrs"), group);
  saved(root + (is_version_3 ? "/0/zarr.json" : "/0/.zarray"), array);
  saved(root + (is_version_3 ? "/0/c/0/0" : "/0/0.0"), bytes);
  read_corners(open_zarr(root, {}));
}

/// A byte each for the codec, the element's size and the block's, then the stream.
void fuzz_codec(std::string_view bytes) {
  if (bytes.size() < 3) return;
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  const auto codec = static_cast<Codec>(data[0] % (static_cast<int>(Codec::kFletcher32) + 1));
  decode({codec, data[1], data[2]}, Array::borrow(data + 3, {std::ssize(bytes) - 3}), 4096, "the chunk");
}

void fuzz_text(std::string_view bytes) {
  if (bytes.find("frame") != std::string_view::npos) {
    read_transforms(saved("input", bytes));
  } else if (bytes.find("step") == std::string_view::npos) {
    read_angles(saved("input", bytes));
  } else {
    parse_recipe(decode_text(bytes, "the recipe"), "the recipe");
  }
}

}  // namespace
}  // namespace voxelmill

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace voxelmill;
  static const auto kFuzz =
      std::map<std::string, void (*)(std::string_view)>{{"tiff", fuzz_file},    {"arrays", fuzz_file},
                                                        {"vendors", fuzz_file}, {"zarr", fuzz_zarr},
                                                        {"codecs", fuzz_codec}, {"text", fuzz_text}}
          .at(environment("VOXELMILL_FUZZ"));
  const Execution execution{.threads = 1, .on_warning = [](const std::string&) {}};
  const Job job(execution);
  try {
    kFuzz({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is the right answer to bad input
  }
  return 0;
}
