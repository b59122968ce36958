#include "voxelmill/device/cuda/compiler.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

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
  explicit Compiler(const SharedLibrary& library) {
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
    int minor = 0, count = 0;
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

  /// The newest architecture of the compiler that a card of `arch` runs, or 0.
  int target_for(int arch) const {
    int target = 0;
    for (const int known : archs) target = known <= arch ? std::max(target, known) : target;
    return target;
  }

  int major = 0;
  std::string version;
  std::vector<int> archs;
  int (*create)(Handle*, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  int (*destroy)(Handle*) = nullptr;
  int (*run)(Handle, int, const char* const*) = nullptr;
  Output log, cubin, ptx;
};

[[noreturn]] void refuse_compilers(int arch, const std::vector<std::string>& unfit) {
  // CUDA 13 dropped the cards before Turing.
  const bool needs_12 = newest_usable_major() <= 12 || arch < 75;
  fail(ErrorCode::kDevice,
       "no NVRTC was found that suits both sm_{} and a driver for CUDA {}{}; run pip install 'voxelmill[{}]', or "
       "install "
       "the CUDA toolkit, or set VOXELMILL_NVRTC to the path of libnvrtc.so",
       arch, newest_usable_major(), unfit.empty() ? "" : " (only " + join(unfit, ", ") + ")",
       needs_12 ? "cuda12" : "cuda");
}

/// The first that knows the card; or else the first that knows an older one, whose PTX the driver then translates.
Compiler choose_compiler(int arch) {
  std::optional<Compiler> older;
  std::vector<std::string> unfit;
  for (const std::string& place : places_to_look()) {
    for (const std::string& name : library_names(place)) {
      const SharedLibrary library({name});
      if (!library) continue;
      Compiler compiler(library);
      const int target = compiler.major <= newest_usable_major() ? compiler.target_for(arch) : 0;
      if (target == arch) return compiler;
      if (target == 0 && std::ranges::count(unfit, compiler.version) == 0) unfit.push_back(compiler.version);
      if (target > 0 && !older) older = compiler;
    }
  }
  if (!older) refuse_compilers(arch, unfit);
  return *older;
}

const Compiler& compiler_for(int arch) {
  static std::mutex mutex;
  static auto& chosen = *new std::map<int, Compiler>;
  const std::lock_guard lock(mutex);
  if (!chosen.contains(arch)) chosen.emplace(arch, choose_compiler(arch));
  return chosen.at(arch);
}

}  // namespace

std::string compiler_version(int arch) { return compiler_for(arch).version; }

std::string compile(const std::string& name, const std::string& text, int arch) {
  const Compiler& nvrtc = compiler_for(arch);
  const int target = nvrtc.target_for(arch);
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
