#include "voxelmill/device/dialect.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

constexpr size_t kNone = std::string::npos;

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

std::optional<DType> number_type(const std::string& type) {
  for (int i = 0; i <= static_cast<int>(DType::kF64); ++i) {
    if (type == kernel_name_of(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  static const std::map<std::string, DType> kSpellings{
      {"uchar", DType::kU8},          {"unsigned char", DType::kU8}, {"char", DType::kI8},
      {"signed char", DType::kI8},    {"ushort", DType::kU16},       {"unsigned short", DType::kU16},
      {"short", DType::kI16},         {"uint", DType::kU32},         {"unsigned", DType::kU32},
      {"unsigned int", DType::kU32},  {"int", DType::kI32},          {"ulong", DType::kU64},
      {"unsigned long", DType::kU64}, {"long", DType::kI64},         {"float", DType::kF32},
      {"double", DType::kF64},        {"long long", DType::kI64},    {"unsigned long long", DType::kU64},
      {"size_t", DType::kU64}};
  const auto known = kSpellings.find(type);
  return known == kSpellings.end() ? std::nullopt : std::optional(known->second);
}

class Translator {
 public:
  Translator(Backend backend, const Defines& defines) : opencl_(backend == Backend::kOpenCl), defines_(defines) {
    for (const Define& define : defines) result.text += fmt::format("#define {} {}\n", define.name, define.value);
    include(opencl_ ? "device/opencl/prelude" : "device/cuda/prelude");
    include("device/prelude");
  }

  void add_file(std::string_view name, std::string_view source) {
    constexpr std::string_view kInclude = "#include \"voxelmill/";
    const std::string text = rebind_kernels(name, without_comments(source));
    result.text += fmt::format("#line 1 \"{}\"\n", name);
    int number = 1;
    for (size_t start = 0; start < text.size(); ++number) {
      const size_t end = std::min(text.find('\n', start), text.size());
      const std::string_view line = std::string_view(text).substr(start, end - start);
      if (line.starts_with(kInclude)) {
        include(line.substr(kInclude.size(), line.find(".kernel\"") - kInclude.size()));
        result.text += fmt::format("#line {} \"{}\"\n", number + 1, name);
      } else {
        result.text.append(line.substr(0, line.find_last_not_of(' ') + 1)).append("\n");
      }
      start = end + 1;
    }
  }

  Translation result;

 private:
  void include(std::string_view name) {
    if (included_.emplace(name).second) add_file(std::string(name) + ".kernel", embedded_kernel(name));
  }

  Signature::Parameter parse_parameter(const std::string& declaration) const {
    Signature::Parameter parameter;
    std::vector<std::string> words = split(declaration, " \t\r\n*");
    const auto drop = [&](std::string_view word) { return std::erase(words, word) > 0; };
    const bool local = drop("VM_LOCAL");
    // In "float* const p" it is the pointer that is const.
    parameter.is_const = drop("const") && find_word(declaration, "const") < declaration.find('*');
    for (const char* qualifier : {"VM_GLOBAL", "VM_RESTRICT", "volatile", "struct"}) drop(qualifier);
    if (declaration.find('*') != kNone) parameter.kind = local ? Signature::Kind::kLocal : Signature::Kind::kArray;
    if (words.empty()) return parameter;
    parameter.name = words.back();
    words.pop_back();
    parameter.type = join(words, " ");
    for (const Define& define : defines_) {
      if (define.name == parameter.type) parameter.type = define.value;
    }
    parameter.dtype = number_type(parameter.type);
    return parameter;
  }

  /// Appends what stands for one parameter to `list`, and what binds its name to `bindings`.
  void rebind(const std::string& declaration, const Signature::Parameter& parameter, std::string& list,
              std::string& bindings) const {
    const bool offset_array = opencl_ && parameter.kind == Signature::Kind::kArray;
    const bool offset_local = !opencl_ && parameter.kind == Signature::Kind::kLocal;
    if (!offset_array && !offset_local) {
      list += declaration;
      return;
    }
    const std::string type = join(split(declaration.substr(0, declaration.find('*') + 1), " \t\r\n"), " ");
    const char* restricted = declaration.find("VM_RESTRICT") != kNone ? "VM_RESTRICT" : "";
    list.append(std::count(declaration.begin(), declaration.end(), '\n'), '\n');
    if (offset_array) {
      list += fmt::format("{0} {1} {2}_vm_base, long {2}_vm_offset", type, restricted, parameter.name);
      bindings += fmt::format(" {0} {1} = ({0})((__global char*){1}_vm_base + {1}_vm_offset);", type, parameter.name);
    } else {
      list += fmt::format("int {}_vm_offset", parameter.name);
      bindings += fmt::format(" {0} {1} = ({0})(vm_local_memory + {1}_vm_offset);", type, parameter.name);
    }
  }

  std::string rebind_kernels(std::string_view name, std::string text) {
    for (size_t at = find_word(text, "VM_KERNEL", 0); at != kNone; at = find_word(text, "VM_KERNEL", at + 1)) {
      const size_t line = text.rfind('\n', at) + 1;
      if (text[text.find_first_not_of(" \t", line)] == '#') continue;
      const size_t body = text.find('{', at), close = text.rfind(')', body), open = text.rfind('(', close);
      if (body == kNone || open == kNone || open < at) {
        fail(ErrorCode::kCompile, "{}, line {}: VM_KERNEL must be followed by 'void name(parameters) {{'", name,
             1 + std::count(text.data(), text.data() + at, '\n'));
      }
      Signature& signature = result.signatures.emplace_back();
      signature.name = split(std::string_view(text).substr(at, open - at), " \t\r\n)").back();
      std::string list, bindings;
      for (const std::string& declaration : split(std::string_view(text).substr(open + 1, close - open - 1), ",")) {
        if (trim(declaration).empty() || trim(declaration) == "void") continue;
        if (!signature.parameters.empty()) list += ",";
        rebind(declaration, signature.parameters.emplace_back(parse_parameter(declaration)), list, bindings);
      }
      text.insert(body + 1, bindings);
      text.replace(open + 1, close - open - 1, list);
    }
    return text;
  }

  bool opencl_;
  const Defines& defines_;
  std::set<std::string, std::less<>> included_;
};

/// Plain source in the dialect's words, only so that its signatures can be read.
std::string respelled(std::string text) {
  const std::map<std::string_view, std::string_view> words{{"__kernel", "VM_KERNEL"}, {"__global__", "VM_KERNEL"},
                                                           {"__local", "VM_LOCAL"},   {"local", "VM_LOCAL"},
                                                           {"__global", ""},          {"global", ""},
                                                           {"__constant", "const"},   {"constant", "const"},
                                                           {"__restrict__", ""},      {"__restrict", ""},
                                                           {"restrict", ""},          {"kernel", "VM_KERNEL"}};
  const bool cuda = find_word(text, "__global__") != kNone;
  for (const auto& [plain, ours] : words) {
    for (size_t at = find_word(text, plain); at != kNone; at = find_word(text, plain, at + 1)) {
      if (!cuda || plain.starts_with("__")) text.replace(at, plain.size(), ours);
    }
  }
  return text;
}

Translation pass_through(Backend backend, std::string_view name, std::string_view source, const Defines& defines) {
  std::string text = without_comments(source);
  Translator reader(backend, defines);
  reader.add_file(name, respelled(text));
  // Without C linkage a kernel cannot be found by its name.
  for (size_t at = find_word(text, "__global__"); at != kNone; at = find_word(text, "__global__", at + 1)) {
    const size_t start = text.find_last_of(";{}\n", at) + 1, end_before = text.find_last_of(";{}", at) + 1;
    constexpr std::string_view kLinkage = "extern \"C\" ";
    if (text.find(kLinkage.substr(0, 10), end_before) < at) continue;
    text.insert(start, kLinkage);
    at += kLinkage.size();
  }
  std::string head;
  for (const Define& define : defines) head += fmt::format("#define {} {}\n", define.name, define.value);
  return {fmt::format("{}#line 1 \"{}\"\n{}", head, name, text), std::move(reader.result.signatures)};
}

}  // namespace

std::string without_comments(std::string_view source) {
  std::string text(source);
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    size_t end = i;
    if (text[i] == '"') {
      i = std::min(text.find_first_of("\"\n", i + 1), text.size());
    } else if (text.compare(i, 2, "//") == 0) {
      end = std::min(text.find('\n', i), text.size());
    } else if (text.compare(i, 2, "/*") == 0) {
      end = std::min(text.find("*/", i + 2), text.size() - 2) + 2;
    }
    for (size_t j = i; j < end; ++j) text[j] = text[j] == '\n' ? '\n' : ' ';
  }
  return text;
}

size_t find_word(const std::string& text, std::string_view word, size_t from) {
  for (size_t at = text.find(word, from); at != kNone; at = text.find(word, at + 1)) {
    if ((at == 0 || !is_word_letter(text[at - 1])) && !is_word_letter(text[at + word.size()])) return at;
  }
  return kNone;
}

std::string_view embedded_kernel(std::string_view name) {
  for (const EmbeddedKernel& kernel : embedded_kernels()) {
    if (kernel.name == name) return kernel.text;
  }
  fail(ErrorCode::kCompile, "there is no kernel file {}.kernel", name);
}

std::string with_source_lines(std::string log, std::string_view text) {
  constexpr std::string_view kUnit = "<kernel>:", kDirective = "\n#line ";
  for (size_t at = log.find(kUnit); at != kNone; at = log.find(kUnit, at + 1)) {
    const size_t digits = at + kUnit.size(), end = std::min(log.find_first_not_of("0123456789", digits), log.size());
    size_t start = 0;
    for (double line = parse_number(log.substr(digits, end - digits)).value_or(1); line > 1 && start < text.size();
         --line) {
      start = std::min(text.find('\n', start), text.size() - 1) + 1;
    }
    const size_t directive = text.substr(0, start).rfind(kDirective);
    if (directive == kNone) continue;
    const std::string_view since = text.substr(directive + kDirective.size(), start - directive - kDirective.size());
    const std::vector<std::string> words = split(since.substr(0, since.find('\n')), "\"");
    const auto first = static_cast<int64_t>(parse_number(trim(words.front())).value_or(1));
    log.replace(at, end - at, fmt::format("{}:{}", words.back(), first + std::ranges::count(since, '\n') - 1));
  }
  return log;
}

Translation translate(Backend backend, std::string_view name, std::string_view source, const Defines& defines) {
  if (std::ranges::count(defines, kPlainSource, &Define::name) > 0) return pass_through(backend, name, source, defines);
  Translator translator(backend, defines);
  translator.add_file(name, source);
  return std::move(translator.result);
}

}  // namespace voxelmill
