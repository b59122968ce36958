#pragma once
// The HTML page of a job.

#include "voxelmill/jobs/operation.hpp"
#include "voxelmill/report/html.hpp"
#include "voxelmill/report/illustrator.hpp"

namespace voxelmill {

/// Throws unless the name ends in .html.
void check_page_name(const std::string& path);

/// Makes the page that a context asks for, from the tiles that the job writes.
class ReportPage {
 public:
  /// For a job that writes `output`. If that is empty, the job only measures.
  ReportPage(const Outcome& outcome, const std::string& output, const Context& context, const Execution& execution);

  /// Gets each tile of the result, from any thread.
  void add(const Box& box, const Array& tile) const;
  /// Adds the pictures to what the job found, and writes the page as a side file.
  void write(Report& report) const;

 private:
  const Context& context_;
  std::string title_;
  Table files_;
  std::optional<Illustrator> illustrator_;
  Report of_input_;
};

}  // namespace voxelmill
