# The extension module, and an importable package in BUILD/python made of links to the sources.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
need(nanobind "nanobind with pip" nanobind CONFIG)
need_files(dlpack_headers dlpack/dlpack.h "" libdlpack-dev dlpack)

set(package ${PROJECT_BINARY_DIR}/python/voxelmill)
file(GLOB binding_sources CONFIGURE_DEPENDS python/native/*.cpp)
nanobind_add_module(_native NB_STATIC NB_SUPPRESS_WARNINGS NOSTRIP ${binding_sources})
target_link_libraries(_native PRIVATE voxelmill_catalog fmt::fmt dlpack_headers)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_options(nanobind-static PRIVATE -w)

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/voxelmill python/voxelmill/*.py
     python/voxelmill/*.typed python/voxelmill/*.yaml)
foreach(file IN LISTS python_files)
  get_filename_component(folder ${package}/${file} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/voxelmill/${file} ${package}/${file} SYMBOLIC)
endforeach()

# napari finds a plugin through a distribution's entry points.
file(WRITE ${package}-0.dist-info/METADATA "Metadata-Version: 2.1\nName: voxelmill\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}-0.dist-info/entry_points.txt "[napari.manifest]\nvoxelmill = voxelmill.napari:napari.yaml\n")

add_custom_command(
  OUTPUT ${package}/_operations.py ${package}/_native.pyi
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/python/generate.py ${package}
  DEPENDS _native python/generate.py
  VERBATIM)
add_custom_target(python_package ALL DEPENDS ${package}/_operations.py)

if(SKBUILD)
  install(TARGETS _native DESTINATION voxelmill)
  install(FILES ${package}/_operations.py ${package}/_native.pyi DESTINATION voxelmill)
  install(TARGETS voxelmill DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
