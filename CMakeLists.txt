cmake_minimum_required(VERSION 3.22)
project(voxelmill VERSION 0.1.0 LANGUAGES C CXX)

option(VOXELMILL_PYTHON "Build the Python package" OFF)
option(VOXELMILL_TESTS "Build the C++ tests" OFF)
option(VOXELMILL_SANITIZE "Build under ASan and UBSan, and with Clang build the fuzzer" OFF)
option(VOXELMILL_WERROR "Make warnings errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-math-errno $<$<BOOL:${VOXELMILL_WERROR}>:-Werror>)
# GCC 12 sees overlaps in std::string's own code.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # SSE4 is the floor, so Highway builds only SSE4, AVX2 and AVX-512.
  add_compile_options(-march=x86-64-v2)
  add_compile_definitions(HWY_DISABLE_PCLMUL_AES "HWY_DISABLED_TARGETS=(HWY_AVX3-1)")
endif()

if(VOXELMILL_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -D_GLIBCXX_ASSERTIONS")
  # Every instruction set compiles the same source, so one is enough to find its faults of memory.
  add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Dependencies.cmake)

# Every source file under src/voxelmill belongs to the target of its folder; NAME_test.cpp files go to the tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/voxelmill/*.cpp)
function(take_sources result pattern)
  set(taken ${sources})
  list(FILTER taken INCLUDE REGEX "${pattern}")
  list(FILTER sources EXCLUDE REGEX "${pattern}")
  set(${result} ${taken} PARENT_SCOPE)
  set(sources ${sources} PARENT_SCOPE)
endfunction()
take_sources(test_sources "_test\\.cpp$")
take_sources(cli_sources "/src/voxelmill/cli/")
take_sources(catalog_sources "/src/voxelmill/(catalog|jobs|report)/")
take_sources(io_sources "/src/voxelmill/io/")

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS src/voxelmill/*.kernel)
# A renamed file keeps its date, so the names are part of the command, which then reruns.
string(SHA1 kernel_names "${kernels}")
add_custom_command(
  OUTPUT embedded_kernels.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src/voxelmill -DOUTPUT=embedded_kernels.cpp
          -DNAMES=${kernel_names} -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  DEPENDS ${kernels} cmake/EmbedKernels.cmake
  VERBATIM)

add_library(voxelmill_compute STATIC ${sources} ${PROJECT_BINARY_DIR}/embedded_kernels.cpp)
target_compile_features(voxelmill_compute PUBLIC cxx_std_20)
target_include_directories(voxelmill_compute PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_link_libraries(voxelmill_compute PRIVATE "$<BUILD_INTERFACE:${VOXELMILL_COMPUTE_LIBRARIES}>")
set_property(SOURCE src/voxelmill/core/version.cpp PROPERTY COMPILE_DEFINITIONS VOXELMILL_VERSION="${PROJECT_VERSION}")

add_library(voxelmill_io STATIC ${io_sources})
target_link_libraries(voxelmill_io PUBLIC voxelmill_compute PRIVATE "$<BUILD_INTERFACE:${VOXELMILL_IO_LIBRARIES}>")

add_library(voxelmill_catalog STATIC ${catalog_sources})
target_link_libraries(voxelmill_catalog PUBLIC voxelmill_io PRIVATE "$<BUILD_INTERFACE:${VOXELMILL_CATALOG_LIBRARIES}>")

add_executable(voxelmill ${cli_sources})
target_link_libraries(voxelmill PRIVATE voxelmill_catalog CLI11::CLI11 ${VOXELMILL_TEXT_LIBRARIES})
# Text handling gains nothing from optimisation, and its templates are slow to optimise.
target_compile_options(voxelmill PRIVATE -O1)

include(cmake/Fuzz.cmake)
if(NOT SKBUILD)
  include(cmake/Install.cmake)
endif()
if(VOXELMILL_PYTHON)
  include(cmake/Python.cmake)
endif()
if(VOXELMILL_TESTS)
  include(cmake/Tests.cmake)
endif()
include(cmake/BuildSpeed.cmake)
