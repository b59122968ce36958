# Writes every .kernel file under ROOT into OUTPUT, as C++ strings.
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/*.kernel)
set(rows "")
foreach(file IN LISTS files)
  file(READ ${ROOT}/${file} text)
  string(REGEX REPLACE "\\.kernel$" "" name ${file})
  string(APPEND rows "{\"${name}\", R\"voxelmill(${text})voxelmill\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"voxelmill/device/dialect.hpp\"
std::span<const voxelmill::EmbeddedKernel> voxelmill::embedded_kernels() {
  using std::string_view_literals::operator\"\"sv;
  static constexpr EmbeddedKernel kAll[] = {
${rows}};
  return kAll;
}
")
