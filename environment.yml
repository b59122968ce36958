# Everything that ./run needs, without root:  conda env create -f environment.yml && conda activate voxelmill
name: voxelmill
channels: [conda-forge, nodefaults]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - python=3.12
  - nanobind
  - numpy
  - blosc
  - cli11
  - dlpack
  - eigen
  - fmt
  - hdf5
  - libdeflate
  - libhwy
  - libjpeg-turbo
  - libpng
  - libtiff
  - libzip
  - lz4-c
  - nlohmann_json
  - ocl-icd
  - opencl-headers
  - openexr
  - pugixml
  - tbb-devel
  - tomlplusplus
  - zlib
  - zstd
  - cuda-nvrtc
  # For the demo and the tests.
  - cuda-cudart-dev
  - gtest
  - h5py
  - hypothesis
  - imagecodecs
  - pocl
  - py-opencv
  - pytest
  - pytest-xdist
  - scikit-image
  - scipy
  - tifffile
