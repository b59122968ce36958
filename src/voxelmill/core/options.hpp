#pragma once

#include <array>
#include <deque>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "voxelmill/core/image.hpp"

namespace voxelmill {

struct Geometry;

/// Gets the number of an iteration, from 1, and its residual. True ends the iterations.
using IterationCallback = std::function<bool(int iteration, double residual)>;

/// What an option can be set to, from a flag, a recipe or Python. std::monostate is "none".
using Value = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<double>, Image,
                           std::shared_ptr<Stage>, std::shared_ptr<const Geometry>, IterationCallback>;

/// Where a recipe looks for a file, what a fingerprint covers and which side files are committed all follow from this.
enum class OptionKind {
  kFlag,
  kInteger,
  kNumber,
  kText,
  kNumbers,
  kImage,       ///< Held in memory. A path is read whole.
  kLazyImage,   ///< A path is opened, and read as far as it is needed.
  kInputPath,   ///< A file that the operation reads.
  kOutputPath,  ///< A file that it writes on the side.
  kGeometry,    ///< A Geometry, or the path of a geometry file.
  kCallback,    ///< Only C++ and Python can give one.
};

/// The field of an option of the kind kGeometry. At most one of the two is set.
struct GeometrySource {
  std::string path;
  std::shared_ptr<const Geometry> given;
};

/// One field of an options struct, with the rules that its value must meet. It refers to the field.
struct Option {
  std::string name;
  std::string help;
  OptionKind kind = OptionKind::kText;
  bool may_be_none = false;
  bool is_required = false;
  bool is_positional = false;  ///< Whether Python takes it by position too.
  bool is_like_input = false;  ///< Whether a bare array has colour if the operation's input has.
  bool whole_numbers = false;
  double minimum = -std::numeric_limits<double>::infinity();
  double maximum = std::numeric_limits<double>::infinity();
  bool minimum_excluded = false;
  bool maximum_excluded = false;
  bool must_be_finite = true;
  std::vector<int> lengths;          ///< The allowed lengths of a list; empty allows any.
  std::vector<std::string> choices;  ///< The allowed texts; empty allows any.
  std::vector<std::string> words;    ///< For an image: the texts that are no path. Numbers then are none either.
  std::function<Value()> get;
  std::function<void(const Value&)> store;  ///< Takes only checked values of the option's own kind.

  Option& at_least(double bound);
  Option& above(double bound);
  Option& at_most(double bound);
  Option& below(double bound);
  Option& allow_non_finite();
  Option& length(std::vector<int> allowed);
  Option& one_of(std::vector<std::string> allowed);
  /// For a field that can be none (a std::optional, or an empty list or image): the user must set it.
  Option& required();
  Option& positional();
  Option& like_input();
  /// For a text.
  Option& input_path();
  Option& output_path();

  /// Whether `value` would be the path of a file that the operation reads.
  bool names_input_file(const Value& value) const;
  /// Converts, checks and stores a value. Text is parsed, so a flag's argument can be given as it is.
  void set(const Value& value) const;
  /// Throws, with the name, the value and what is allowed, unless the field's value meets the rules.
  void check() const;
  /// The rules in words, such as "above 0 and at most 64", or "".
  std::string allowed() const;
};

/// The fields of an options struct. The struct's `void describe(OptionList&)` adds each field once; its default is the
/// field's initial value. Validation, flags, recipe keys, Python keywords and the manual all follow from that.
class OptionList {
 public:
  Option& add(std::string name, bool& field, std::string help);
  Option& add(std::string name, int& field, std::string help);
  Option& add(std::string name, int64_t& field, std::string help);
  Option& add(std::string name, double& field, std::string help);
  Option& add(std::string name, std::string& field, std::string help);
  Option& add(std::string name, std::optional<bool>& field, std::string help);
  Option& add(std::string name, std::optional<int>& field, std::string help);
  Option& add(std::string name, std::optional<int64_t>& field, std::string help);
  Option& add(std::string name, std::optional<double>& field, std::string help);
  Option& add(std::string name, std::optional<DType>& field, std::string help);
  /// A single number is taken as a list of one. An empty list is none.
  Option& add(std::string name, std::vector<double>& field, std::string help);
  Option& add(std::string name, Shape& field, std::string help);
  /// The command and recipes take the path of a file. An image without data is none.
  Option& add(std::string name, Image& field, std::string help);
  Option& add(std::string name, LazyImage& field, std::string help);
  /// An image, or else one of `words` or a number, which goes into `word`.
  Option& add(std::string name, std::string& word, Image& image, std::vector<std::string> words, std::string help);
  Option& add(std::string name, GeometrySource& field, std::string help);
  Option& add(std::string name, IterationCallback& field, std::string help);
  /// An option with the name, help and rules of another, whose value is kept as it is. It starts as none.
  Option& add_like(const Option& model, Value& field);

  template <size_t kLength>
  Option& add(std::string name, std::array<double, kLength>& field, std::string help) {
    return add_fixed(std::move(name), field.data(), kLength, std::move(help));
  }

  /// An enumeration whose values count up from 0, with a name for each.
  template <class Enum>
  Option& add(std::string name, Enum& field, std::vector<std::string> names, std::string help) {
    return add_choice(
        std::move(name), [&field] { return static_cast<int>(field); },
        [&field](int index) { field = static_cast<Enum>(index); }, std::move(names), std::move(help));
  }

  const std::deque<Option>& all() const { return options_; }
  /// Throws for an unknown name, suggesting the nearest.
  const Option& find(std::string_view name) const;
  void check() const;

 private:
  Option& append(std::string name, OptionKind kind, std::string help);
  Option& add_fixed(std::string name, double* numbers, int count, std::string help);
  Option& add_choice(std::string name, std::function<int()> get, std::function<void(int)> set,
                     std::vector<std::string> names, std::string help);
  template <class Stored, class Field>
  Option& add_plain(std::string name, OptionKind kind, Field& field, std::string help);
  template <class Stored, class Field>
  Option& add_optional(std::string name, OptionKind kind, std::optional<Field>& field, std::string help);

  std::deque<Option> options_;
};

/// A value as it would be typed after a flag.
std::string to_text(const Value& value);

/// Throws unless every field of `options` meets its rules.
template <class Options>
void check_options(Options options) {
  OptionList list;
  options.describe(list);
  list.check();
}

}  // namespace voxelmill
