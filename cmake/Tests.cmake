need(GTest libgtest-dev gtest)
add_executable(voxelmill_tests ${test_sources})
target_link_libraries(voxelmill_tests PRIVATE voxelmill_catalog GTest::gtest_main ${VOXELMILL_COMPUTE_LIBRARIES})
target_compile_options(voxelmill_tests PRIVATE -O1)

# Only to check our own declarations of the driver's functions.
find_path(CUDA_HEADER_DIR cuda.h HINTS ${VOXELMILL_CUDA_HEADERS} ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADER_DIR)
  target_include_directories(voxelmill_tests SYSTEM PRIVATE ${CUDA_HEADER_DIR})
endif()

# Never built here; this only gives clang-tidy their flags.
add_library(voxelmill_lint_only OBJECT EXCLUDE_FROM_ALL fuzz/parsers.cpp tests/outside/main.cpp)
target_link_libraries(voxelmill_lint_only PRIVATE voxelmill_catalog)
