# Most of a file's compile time goes to the headers of libraries. A build from clean (-DCMAKE_UNITY_BUILD=ON) compiles
# each folder as one unit; any other precompiles those headers, so that a changed file is quick to compile again.

function(group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  # Highway includes a vector loop's file again for each instruction set, so it must stand alone.
  # The texture stores each use all the names of one driver, and the header of JPEG XR defines common ones.
  list(FILTER files EXCLUDE REGEX "(_simd|cuda_store|opencl_store|jpeg_xr|embedded_kernels)\\.cpp$")
  foreach(file IN LISTS files)
    get_filename_component(folder ${file} DIRECTORY)
    get_filename_component(group ${folder} NAME)
    if(file MATCHES "_test\\.cpp$")
      set(group tests)
    endif()
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

set(common_headers <algorithm> <array> <cmath> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional>
    <span> <string> <variant> <vector> <fmt/format.h>)
foreach(target voxelmill_compute voxelmill_io voxelmill_catalog voxelmill voxelmill_tests _native)
  if(NOT TARGET ${target})
    continue()
  elseif(CMAKE_UNITY_BUILD)
    group_by_folder(${target})
  else()
    target_precompile_headers(${target} PRIVATE ${common_headers})
  endif()
endforeach()
foreach(target nanobind-static voxelmill_lint_only)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  endif()
endforeach()
if(NOT CMAKE_UNITY_BUILD)
  target_precompile_headers(voxelmill_io PRIVATE <nlohmann/json.hpp>)
  target_precompile_headers(voxelmill PRIVATE <CLI/CLI.hpp> <nlohmann/json.hpp>)
endif()
