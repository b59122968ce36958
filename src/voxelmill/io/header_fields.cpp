#include "voxelmill/io/header_fields.hpp"

#include <algorithm>
#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/core/version.hpp"

namespace voxelmill {
namespace {

using Units = std::vector<std::pair<double, std::vector<std::string>>>;

double size_of_unit(std::string_view unit, const Units& units) {
  std::string name = lower_case(trim(unit));
  if (name.size() > 3 && name.back() == 's') name.pop_back();
  for (const auto& [size, names] : units) {
    if (std::find(names.begin(), names.end(), name) != names.end()) return size;
  }
  return 0;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lowered;
}

std::optional<int64_t> parse_count(std::string_view text) {
  const double number = parse_number(trim(text)).value_or(-1);
  if (!(number >= 0 && number <= 0x1p53 && number == std::floor(number))) return std::nullopt;
  return static_cast<int64_t>(number);
}

double micrometres_in(std::string_view unit) {
  static const Units kUnits = {
      {1e-6, {"pm", "picometer", "picometre"}},
      {1e-4, {"Å", "\u212b", "\xc5", "\\u00c5", "\\u212b", "angstrom"}},
      {1e-3, {"nm", "nanometer", "nanometre"}},
      {1, {"um", "µm", "μm", "\xb5m", "\\u00b5m", "\\u03bcm", "micron", "micrometer", "micrometre"}},
      {1e3, {"mm", "millimeter", "millimetre"}},
      {1e4, {"cm", "centimeter", "centimetre"}},
      {1e6, {"m", "meter", "metre"}},
  };
  return size_of_unit(unit, kUnits);
}

double seconds_in(std::string_view unit) {
  static const Units kUnits = {
      {1e-9, {"ns", "nanosecond"}},
      {1e-6, {"us", "µs", "μs", "usec", "\\u00b5s", "microsecond"}},
      {1e-3, {"ms", "msec", "millisecond"}},
      {1, {"s", "sec", "second"}},
      {60, {"min", "minute"}},
      {3600, {"h", "hr", "hour"}},
      {86400, {"d", "day"}},
  };
  return size_of_unit(unit, kUnits);
}

std::string color_text(uint32_t rgb) { return fmt::format("#{:06x}", rgb); }

std::optional<uint32_t> color_of(const Metadata& metadata, int64_t channel) {
  if (channel >= std::ssize(metadata.channel_colors) || metadata.channel_colors[channel].empty()) return std::nullopt;
  return std::stoul(metadata.channel_colors[channel].substr(1), nullptr, 16);
}

void set_voxel_size(Layout& layout, char axis, double size_um) {
  if (std::isfinite(size_um) && size_um > 0) layout.voxel_size_um[axis] = size_um;
}

void set_axes(Layout& layout, const std::string& letters) {
  const auto fits = [&](char letter) {
    return letter == 'I' || (letter >= 'A' && letter <= 'Z' && std::count(letters.begin(), letters.end(), letter) == 1);
  };
  if (letters.size() == layout.shape.size() && std::all_of(letters.begin(), letters.end(), fits)) layout.axes = letters;
}

std::string provenance(const WriteOptions& options) {
  std::string line = fmt::format("voxelmill {}{}{}{}", version(), options.fingerprint.empty() ? "" : " ",
                                 options.fingerprint, options.history.empty() ? "" : ": ");
  for (const unsigned char letter : trim(options.history)) {
    line +=
        letter >= ' ' && letter <= '~' ? std::string(1, static_cast<char>(letter)) : fmt::format("\\x{:02x}", letter);
  }
  return line;
}

size_t only_image(const std::string& path, const std::vector<Choice>& choices) {
  if (choices.size() == 1) return 0;
  const auto rank = [](const Choice& choice) {
    return std::count_if(choice.shape.begin(), choice.shape.end(), [](int64_t length) { return length > 1; });
  };
  // A matrix or a table of positions is no image, unless there is nothing larger.
  const auto wide = [](const Choice& choice) {
    return std::count_if(choice.shape.begin(), choice.shape.end(), [](int64_t length) { return length > 4; }) >= 2;
  };
  const bool any_wide = std::any_of(choices.begin(), choices.end(), wide);
  std::vector<Choice> images;
  size_t found = 0;
  for (size_t index = 0; index < choices.size(); ++index) {
    if (any_wide ? !wide(choices[index]) : rank(choices[index]) < 2) continue;
    images.push_back(choices[index]);
    found = index;
  }
  if (images.size() != 1) list_choices(path, images.empty() ? choices : images, "");
  return found;
}

void list_choices(const std::string& path, const std::vector<Choice>& choices, const std::string& wanted) {
  if (choices.empty()) fail(ErrorCode::kFormat, "{} holds no image", path);
  constexpr size_t kMostListed = 30;
  std::vector<std::string> words;
  for (size_t index = 0; index < std::min(choices.size(), kMostListed); ++index) {
    words.push_back(fmt::format("{} ({})", choices[index].name, to_text(choices[index].shape)));
  }
  if (choices.size() > kMostListed) words.push_back(fmt::format("and {} more", choices.size() - kMostListed));
  fail(ErrorCode::kFormat, "{} holds {}; choose with --dataset (dataset=) among {}", path,
       wanted.empty() ? "several arrays" : fmt::format("no array '{}'", wanted), join(words, ", "));
}

}  // namespace voxelmill
