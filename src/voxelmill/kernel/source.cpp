#include "voxelmill/kernel/source.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/device/dialect.hpp"

namespace voxelmill {
namespace {

constexpr size_t kNone = std::string::npos;
/// In the order of TextureKind.
constexpr std::array kKindWords{"1D", "2D", "3D", "LAYERED", "CUBE"};

std::string word_of(const TextureParameter& parameter) {
  return fmt::format("VM_{}_{}", parameter.surface ? "SURFACE" : "TEXTURE",
                     kKindWords[static_cast<size_t>(parameter.kind)]);
}

std::vector<TextureParameter> all_declarations() {
  std::vector<TextureParameter> all;
  for (size_t kind = 0; kind < 2 * kKindWords.size(); ++kind)
    all.push_back({static_cast<TextureKind>(kind / 2), kind % 2 == 1});
  return all;
}

/// Replaces each VM_TEXTURE_2D(name) and its like, keeping the line numbers.
std::string with_declarations(
    std::string text, const std::function<std::string(const std::string& word, const std::string& name)>& replacement) {
  for (const TextureParameter& declaration : all_declarations()) {
    const std::string word = word_of(declaration);
    for (size_t at = find_word(text, word); at != kNone; at = find_word(text, word, at + 1)) {
      const size_t open = text.find_first_not_of(" \t", at + word.size()), close = text.find_first_of(")\n", open);
      if (close == kNone || text[open] != '(' || text[close] != ')') {
        fail(ErrorCode::kCompile, "line {}: {} must be followed by a name in brackets",
             1 + std::count(text.data(), text.data() + at, '\n'), word);
      }
      text.replace(at, close + 1 - at,
                   replacement(word, std::string(trim(std::string_view(text).substr(open + 1, close - open - 1)))));
    }
  }
  return text;
}

std::optional<Backend> language_of(const std::string& text) {
  if (find_word(text, "VM_KERNEL") != kNone) return std::nullopt;
  if (find_word(text, "__global__") != kNone) return Backend::kCuda;
  if (find_word(text, "__kernel") != kNone || find_word(text, "kernel") != kNone) return Backend::kOpenCl;
  fail(ErrorCode::kCompile,
       "source has no kernel; begin one with VM_KERNEL void, or with __global__ or __kernel for one backend");
}

/// Not every compiler gives a line for a call of a function that does not exist, so such calls are found here.
void check_calls(const std::string& text, const std::string& file, const std::string& name,
                 const TextureParameter& texture) {
  // The first five are in the order of TextureKind.
  constexpr std::array kCalls{"vm_sample1", "vm_sample2",   "vm_sample3", "vm_sample_layer", "vm_sample_cube",
                              "vm_texel",   "vm_texel_int", "vm_write",   "vm_write_int"};
  for (size_t i = 0; i < kCalls.size(); ++i) {
    const std::string_view call = kCalls[i];
    if (texture.surface ? call.starts_with("vm_write")
                        : call.starts_with("vm_texel") || i == static_cast<size_t>(texture.kind))
      continue;
    for (size_t at = find_word(text, call); at != kNone; at = find_word(text, call, at + 1)) {
      if (find_word(text, name, at) != text.find_first_not_of("( \t\n", at + call.size())) continue;
      fail(ErrorCode::kCompile, "{}:{}: {} cannot take '{}', which is a {}", file,
           1 + std::count(text.data(), text.data() + at, '\n'), call, name, word_of(texture));
    }
  }
}

/// access.kernel and its other half for one texture, under that texture's name.
std::string access_to(const std::string& name, bool surface, const Defines& defines) {
  std::string text = fmt::format("#define TEX(name) {}_vm_##name\n", name), undo = "#undef TEX\n";
  for (const Define& define : defines) {
    text += fmt::format("#define {} {}\n", define.name, define.value);
    undo += fmt::format("#undef {}\n", define.name);
  }
  return fmt::format("{}{}{}{}", text, embedded_kernel("texture/access"),
                     embedded_kernel(surface ? "texture/write" : "texture/read"), undo);
}

}  // namespace

std::optional<VectorType> VectorType::named(std::string_view type) {
  static const std::map<std::string_view, DType> kParts{
      {"uchar", DType::kU8}, {"char", DType::kI8}, {"ushort", DType::kU16}, {"short", DType::kI16},
      {"uint", DType::kU32}, {"int", DType::kI32}, {"float", DType::kF32},  {"double", DType::kF64}};
  const auto part = kParts.find(type.substr(0, type.size() - 1));
  if (part == kParts.end() || (type.back() != '2' && type.back() != '4')) return std::nullopt;
  return VectorType{part->second, type.back() - '0'};
}

bool is_handle(std::string_view type) {
  return type.ends_with("Object_t") || type == "sampler_t" ||
         (type.find("image") != std::string_view::npos && type.ends_with("_t"));
}

KernelSource::KernelSource(std::string_view source, std::string_view entry, std::string label, Defines macros)
    : text(without_comments(source)), file(std::move(label)), defines(std::move(macros)), only(language_of(text)) {
  std::erase_if(file, [](char letter) { return letter == '"' || letter == '\\' || letter == '\n'; });
  if (only) defines.emplace_back(kPlainSource, 1);
  const std::string simple =
      with_declarations(text, [](const std::string& word, const std::string& name) { return word + " " + name; });
  std::vector<std::string> names;
  for (Signature& found : translate(only.value_or(Backend::kCuda), file, simple, defines).signatures) {
    names.push_back(found.name);
    if (entry.empty() || found.name == entry) signature = std::move(found);
  }
  require(!signature.name.empty() && (!entry.empty() || names.size() == 1),
          "name is '{}'; it must name one of the source's kernels: {}", entry, join(names, ", "));
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    for (const TextureParameter& declaration : all_declarations()) {
      if (signature.parameters[i].type == word_of(declaration)) textures[i] = declaration;
    }
  }
}

std::vector<size_t> KernelSource::opaque_parameters() const {
  std::vector<size_t> positions;
  for (size_t i = 0; i < signature.parameters.size(); ++i) {
    const Signature::Parameter& parameter = signature.parameters[i];
    const bool known =
        parameter.dtype || VectorType::named(parameter.type) || textures.contains(i) || is_handle(parameter.type);
    if (parameter.kind == Signature::Kind::kValue && !known) positions.push_back(i);
  }
  return positions;
}

std::string KernelSource::expanded(const std::vector<Defines>& bindings) const {
  std::string probe;
  for (const size_t position : opaque_parameters()) {
    const std::string& type = signature.parameters[position].type;
    probe +=
        fmt::format(" *sizes++ = sizeof({}{});", find_word(text, "struct " + type) != kNone ? "struct " : "", type);
  }
  const char* start = !only                    ? "VM_KERNEL void vm_sizes(VM_GLOBAL"
                      : only == Backend::kCuda ? "__global__ void vm_sizes("
                                               : "__kernel void vm_sizes(__global";
  if (!probe.empty()) probe = fmt::format("\n{} int* sizes) {{{} }}\n", start, probe);
  if (only) return text + probe;
  std::string head = "#include \"voxelmill/texture/common.kernel\"\n";
  std::map<std::string, std::string> parameters;
  for (const auto& [position, texture] : textures) {
    const std::string& name = signature.parameters[position].name;
    check_calls(text, file, name, texture);
    const Defines& own = bindings[parameters.size()];
    const auto value = [&](std::string_view macro) { return std::ranges::find(own, macro, &Define::name)->value; };
    head += fmt::format("#define {}_vm_handle VM_IMAGE({}, {})\n", name, value("TEX_ACCESS"), value("TEX_IMAGE"));
    head += access_to(name, texture.surface, own);
    parameters[name] = fmt::format(
        "{0}_vm_handle {0}, VM_GLOBAL {1}* {0}_vm_texels, VM_GLOBAL const int* {0}_vm_sizes, VmTextureShape "
        "{0}_vm_shape",
        name, value("TEX_T"));
  }
  const std::string body = with_declarations(text, [&](const std::string&, const std::string& name) {
    if (parameters.contains(name)) return parameters[name];
    fail(ErrorCode::kCompile,
         "'{}' is no texture of kernel {}; a function takes a texture under the name that the kernel gives it, and "
         "kernels with different textures need sources of their own",
         name, signature.name);
  });
  return fmt::format("{}#line 1 \"{}\"\n{}{}", head, file, body, probe);
}

}  // namespace voxelmill
