#pragma once
// The index page of a batch, with a page for each input in a folder beside it.

#include <map>

#include "voxelmill/report/html.hpp"

namespace voxelmill {

class BatchIndex {
 public:
  /// For R.html, the pages go to R_pages/. Reports of an earlier run are replaced, and other files only if `overwrite`.
  BatchIndex(std::string path, const std::vector<std::string>& inputs, bool overwrite);

  /// Makes room for the page of an input, and gives its path.
  std::string clear_page(const std::string& input) const;

  /// `fingerprint` is the output's, by which a later run knows that the page is of that output.
  void add_done(const std::string& input, const Report& report, const std::string& fingerprint);
  /// With what the run that made the output found, if that left a page.
  void add_skipped(const std::string& input, const std::string& fingerprint);
  void add_failed(const std::string& input, const std::string& error);

  void write(const std::string& title, const Verbatim& appendix) const;

 private:
  std::string path_of(const std::string& input, std::string_view ending) const;
  void check_replaceable(const std::string& path) const;

  std::string path_;
  bool overwrite_;
  std::map<std::string, std::string> pages_;  // For each input: from the index, and without an ending.
  std::vector<IndexEntry> entries_;
};

}  // namespace voxelmill
