// outside IN OUT: blurs a file, with one step given by name and one as a function.
#include <cstdio>
#include <voxelmill/voxelmill.hpp>

int main(int argc, char** argv) {
  namespace vm = voxelmill;
  if (argc != 3) return 2;
  try {
    vm::Pipeline()
        .then("convert", {{"dtype", "float32"}})
        .then("blur", [](vm::StagePtr input) { return vm::gaussian(std::move(input), {.sigma = {2.0}}); })
        .run(argv[1], argv[2]);
  } catch (const vm::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
