# What a wheel is built in. conda-forge's libtiff does not link the GPL libjbig, as Debian's does.
# GCC 12's runtime is the newest that Debian 12 and Ubuntu 22.04 have; it holds every library to builds for it.
channels: [conda-forge, nodefaults]
dependencies:
  - gcc_linux-64=12
  - gxx_linux-64=12
  - libstdcxx=12
  - libgcc=12
  - sysroot_linux-64=2.28
  - cmake
  - ninja
  - pip
  - blosc
  - cli11
  - dlpack
  - eigen=3.4
  - fmt
  - hdf5
  - imath
  - libboost-headers
  - jxrlib
  - libdeflate
  - libhwy
  - libjpeg-turbo
  - liblzf
  - libpng
  - libtiff>=4.5
  - lz4-c
  - minizip
  - nlohmann_json
  - openexr
  - pugixml
  - tbb-devel
  - tomlplusplus
  - zlib
  - zstd
