#pragma once
// Pages that need no outside resource. All texts are shown as text.

#include "voxelmill/core/report.hpp"

namespace voxelmill {

/// Texts that are shown as they stand, such as a command, by their headings.
using Verbatim = Report::Named<std::string>;

/// The warnings, the summary, the figures, charts and listings, the values, and last the `appendix`.
std::string to_html(const std::string& title, const Report& report, const Verbatim& appendix = {});
/// The same without a title, for a place within another page, such as a notebook.
std::string to_html_fragment(const Report& report);

/// One input of a batch.
struct IndexEntry {
  std::string input;
  std::string page;  ///< A path from the index; empty if there is none.
  std::string error;
  std::vector<std::string> warnings, notes;
  std::string thumbnail;  ///< From png_address, or empty.
};

/// Failures come first, then results with warnings, and then the rest, each in the order given.
std::string index_html(const std::string& title, std::vector<IndexEntry> entries, const Verbatim& appendix = {});

/// Whether a file that starts so is one of these pages.
bool is_report_page(std::string_view head);

}  // namespace voxelmill
