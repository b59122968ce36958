#include "voxelmill/device/cuda/compiler.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/cuda/driver.hpp"
#include "voxelmill/device/disk_cache.hpp"
#include "voxelmill/device/shared_library.hpp"

namespace voxelmill::cuda {
namespace {

constexpr int kOldestMajor = 12;
constexpr int kNewestMajor = 14;

/// The newest NVRTC that the driver can load binaries of.
int newest_usable_major() {
  int version = 0;
  if (driver_installed()) driver().cuDriverGetVersion(&version);
  return version == 0 ? kNewestMajor : version / 1000;
}

std::vector<std::string> places_to_look() {
  if (const std::string chosen = environment("VOXELMILL_NVRTC"); !chosen.empty()) return {chosen};
  // The wheel's folders, seen from the Python module and from the command in the same environment.
  std::vector<std::string> folders{"", own_folder() + "/../nvidia/*/lib/",
                                   own_folder() + "/../lib/python3*/site-packages/nvidia/*/lib/"};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const std::string root = environment(variable); !root.empty()) folders.push_back(root + "/lib*/");
  }
  if (const std::string root = environment("VIRTUAL_ENV"); !root.empty()) {
    folders.push_back(root + "/lib/python3*/site-packages/nvidia/*/lib/");
  }
  folders.emplace_back("/usr/local/cuda*/lib64/");
  std::vector<std::string> places;
  for (int major = newest_usable_major(); major >= kOldestMajor; --major) {
    for (const std::string& folder : folders) places.push_back(fmt::format("{}libnvrtc.so.{}", folder, major));
  }
  return places;
}

struct Compiler {
  Compiler() {
    const SharedLibrary library(places_to_look());
    if (!library) {
      fail(ErrorCode::kDevice,
           "NVRTC for CUDA {} to {} was not found; install the CUDA toolkit, or run pip install {}, or set "
           "VOXELMILL_NVRTC to the path of libnvrtc.so",
           kOldestMajor, newest_usable_major(),
           newest_usable_major() <= 12 ? "nvidia-cuda-nvrtc-cu12" : "'voxelmill[cuda]'");
    }
    int (*get_version)(int*, int*) = nullptr;
    int (*count_archs)(int*) = nullptr;
    int (*list_archs)(int*) = nullptr;
    library.bind(get_version, "nvrtcVersion");
    library.bind(count_archs, "nvrtcGetNumSupportedArchs");
    library.bind(list_archs, "nvrtcGetSupportedArchs");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(run, "nvrtcCompileProgram");
    log.bind(library, "nvrtcGetProgramLog");
    cubin.bind(library, "nvrtcGetCUBIN");
    ptx.bind(library, "nvrtcGetPTX");
    int major = 0, minor = 0, count = 0;
    get_version(&major, &minor);
    version = fmt::format("NVRTC {}.{}", major, minor);
    count_archs(&count);
    archs.resize(count);
    list_archs(archs.data());
    // NVRTC opens its built-ins by bare name, which fails when its folder is not on the loader's path.
    const std::string folder = std::filesystem::path(library.path()).parent_path();
    const SharedLibrary builtins({fmt::format("{}/libnvrtc-builtins.so.{}.{}", folder, major, minor)});
  }

  struct Output {
    void bind(const SharedLibrary& library, const std::string& name) {
      library.bind(size, (name + "Size").c_str());
      library.bind(get, name.c_str());
    }
    std::string of(Handle program) const {
      size_t bytes = 0;
      size(program, &bytes);
      std::string text(bytes, '\0');
      get(program, text.data());
      return text;
    }
    int (*size)(Handle, size_t*) = nullptr;
    int (*get)(Handle, char*) = nullptr;
  };

  std::string version;
  std::vector<int> archs;
  int (*create)(Handle*, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  int (*destroy)(Handle*) = nullptr;
  int (*run)(Handle, int, const char* const*) = nullptr;
  Output log, cubin, ptx;
};

const Compiler& compiler() {
  static const auto* const loaded = new Compiler;
  return *loaded;
}

/// The newest architecture of the compiler that a card of `arch` runs.
int target_for(int arch) {
  int target = 0;
  for (const int known : compiler().archs) target = known <= arch ? std::max(target, known) : target;
  if (target == 0) {
    fail(ErrorCode::kDevice,
         "{} cannot compile for sm_{}; run pip install nvidia-cuda-nvrtc-cu12 and set "
         "VOXELMILL_NVRTC to its libnvrtc.so.12",
         compiler().version, arch);
  }
  return target;
}

}  // namespace

std::string compiler_version(int arch) {
  target_for(arch);
  return compiler().version;
}

std::string compile(const std::string& name, const std::string& text, int arch) {
  const Compiler& nvrtc = compiler();
  const int target = target_for(arch);
  const std::string arch_flag = fmt::format("--gpu-architecture={}_{}", target == arch ? "sm" : "compute", target);
  std::vector<const char*> flags{arch_flag.c_str(), "--std=c++17"};
  if (!environment("VOXELMILL_LINE_INFO").empty()) flags.push_back("--generate-line-info");
  const std::string key = fmt::format("{}\n{}\n{}", nvrtc.version, join({flags.begin(), flags.end()}, " "), text);
  const DiskCache cache = DiskCache::standard();
  if (auto binary = cache.load(key)) return *std::move(binary);

  Handle program = nullptr;
  if (nvrtc.create(&program, text.c_str(), "source", 0, nullptr, nullptr) != 0) {
    fail(ErrorCode::kCompile, "{} could not start on {}", nvrtc.version, name);
  }
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { nvrtc.destroy(&program); });
  if (nvrtc.run(program, static_cast<int>(flags.size()), flags.data()) != 0) {
    fail(ErrorCode::kCompile, "{} does not compile for CUDA:\n{}", name, nvrtc.log.of(program).c_str());
  }
  std::string binary = (target == arch ? nvrtc.cubin : nvrtc.ptx).of(program);
  cache.store(key, binary);
  return binary;
}

}  // namespace voxelmill::cuda
