#pragma once
// What an operation found, besides its image. The terminal's summary, --json, Python's .report and the HTML page are
// all made from it, by report/.

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

/// A value, a series, or a matrix by rows. A number that is not known is NaN.
using Fact = std::variant<bool, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                          std::vector<std::vector<double>>>;

struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Fact>> rows;
};

/// Series against their index, or against `places`.
struct Chart {
  struct Line {
    std::string label;
    std::vector<double> values;
  };
  std::string heading;
  std::string index_label;  ///< Such as "frame".
  std::vector<Line> lines;
  std::vector<int64_t> marked;  ///< Indices to point out as doubtful.
  std::vector<double> places;   ///< Where each index lies along the horizontal axis; or empty.
};

/// Pictures that are shown side by side.
struct Figure {
  struct Picture {
    std::string caption;
    Array gray;  ///< uint8 (rows, columns), or (rows, columns, 3) for RGB; contiguous and on the host.
  };
  std::string heading;
  std::vector<Picture> pictures;
  bool is_series = false;  ///< Shows them one at a time instead, under a slider.
};

struct Report {
  struct Section;
  template <class T>
  using Named = std::vector<std::pair<std::string, T>>;

  // For programs, under names in snake_case that carry their units.
  Named<Fact> values;
  Named<Table> tables;
  std::vector<Section> sections;
  /// Too large for text, and perhaps on a device. Only C++ and Python get them.
  std::map<std::string, Array> arrays;

  // For people.
  std::vector<std::string> warnings;
  std::vector<std::string> notes;  ///< The summary: a line each, without a full stop.
  std::vector<Figure> figures;
  std::vector<Chart> charts;
  Named<Table> listings;  ///< By their headings.

  /// Replaces any value of that name.
  void set(const std::string& name, Fact value);
  /// Throws if there is no value of that name.
  const Fact& operator[](std::string_view name) const;
  /// Adds what a later step found. Where names are the same, that step's stands.
  void merge(Report later);
};

struct Report::Section {
  std::string name;
  Report report;
};

}  // namespace voxelmill
