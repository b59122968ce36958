# Finds every library, or stops and names the packages that provide it.

macro(missing what debian conda)
  message(FATAL_ERROR "${what} was not found. Install ${debian} (Debian, Ubuntu) or ${conda} (conda-forge).")
endmacro()

# need(CMAKE_PACKAGE DEBIAN_PACKAGE CONDA_PACKAGE [arguments of find_package])
macro(need name debian conda)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    missing(${name} ${debian} ${conda})
  endif()
endmacro()

# need_files(TARGET HEADER LIBRARY DEBIAN_PACKAGE CONDA_PACKAGE [header folders]), for packages without CMake files.
# LIBRARY may be "".
function(need_files target header library debian conda)
  find_path(${target}_INCLUDE_DIR ${header} PATH_SUFFIXES ${library} lib${library} ${ARGN})
  if(library)
    find_library(${target}_LIBRARY NAMES ${library})
  endif()
  if(NOT ${target}_INCLUDE_DIR OR (library AND NOT ${target}_LIBRARY))
    missing(${header} ${debian} ${conda})
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${${target}_INCLUDE_DIR})
  target_link_libraries(${target} INTERFACE ${${target}_LIBRARY})
endfunction()

find_package(Threads REQUIRED)
need(fmt libfmt-dev fmt)
need(TBB libtbb-dev tbb-devel)
need(Eigen3 libeigen3-dev eigen)
need(CLI11 libcli11-dev cli11)
need(nlohmann_json nlohmann-json3-dev nlohmann_json)
need(Imath libimath-dev imath)
need_files(boost_headers boost/crc.hpp "" libboost-dev libboost-headers)
need_files(highway hwy/highway.h hwy libhwy-dev libhwy)
need_files(opencl_headers CL/cl.h "" opencl-c-headers opencl-headers)

need(TIFF "libtiff-dev 4.5 or later" libtiff 4.5)
need(PNG libpng-dev libpng)
need(JPEG libjpeg-dev libjpeg-turbo)
need(ZLIB zlib1g-dev zlib)
need(pugixml libpugixml-dev pugixml)
need(OpenEXR libopenexr-dev openexr)
need(HDF5 libhdf5-dev hdf5 COMPONENTS C)
need(tomlplusplus libtomlplusplus-dev tomlplusplus)
need_files(blosc_codec blosc.h blosc libblosc-dev blosc)
need_files(deflate_codec libdeflate.h deflate libdeflate-dev libdeflate)
need_files(jxr_glue JXRGlue.h jxrglue libjxr-dev jxrlib jxrlib)
need_files(jxr_codec windowsmediaphoto.h jpegxr libjxr-dev jxrlib jxrlib)
need_files(lz4_codec lz4.h lz4 liblz4-dev lz4-c)
need_files(lzf_codec lzf.h lzf liblzf-dev liblzf)
need_files(zip_reader unzip.h minizip libminizip-dev minizip)
need_files(zstd_codec zstd.h zstd libzstd-dev zstd)

need(Iconv libc6-dev libiconv)

set(VOXELMILL_TEXT_LIBRARIES fmt::fmt nlohmann_json::nlohmann_json boost_headers)
set(VOXELMILL_COMPUTE_LIBRARIES fmt::fmt TBB::tbb Eigen3::Eigen Imath::Imath highway opencl_headers Threads::Threads
    ${CMAKE_DL_LIBS})
set(VOXELMILL_IO_LIBRARIES Eigen3::Eigen ${VOXELMILL_TEXT_LIBRARIES} TIFF::TIFF PNG::PNG JPEG::JPEG ZLIB::ZLIB pugixml::pugixml
    OpenEXR::OpenEXR hdf5::hdf5 tomlplusplus::tomlplusplus Iconv::Iconv blosc_codec deflate_codec lz4_codec lzf_codec
    zstd_codec zip_reader jxr_glue jxr_codec)
set(VOXELMILL_CATALOG_LIBRARIES ${VOXELMILL_TEXT_LIBRARIES} PNG::PNG)
