# The fuzzer, which is guided by the branches of the file formats and the jobs that read them.
if(VOXELMILL_SANITIZE AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  target_compile_options(voxelmill_io PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(voxelmill_catalog PRIVATE -fsanitize=fuzzer-no-link)
  # The fuzzer spends its time in the parsers, and the rest builds sooner as it is written.
  target_compile_options(voxelmill_compute PRIVATE -O0)
  add_executable(voxelmill_fuzz fuzz/parsers.cpp)
  target_link_libraries(voxelmill_fuzz PRIVATE voxelmill_catalog)
  target_link_options(voxelmill_fuzz PRIVATE -fsanitize=fuzzer)
endif()
