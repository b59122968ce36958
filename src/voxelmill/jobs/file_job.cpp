#include "voxelmill/jobs/file_job.hpp"

#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/jobs/report_page.hpp"

namespace voxelmill {
namespace {

/// Passes tiles on, and shows them to the page, if there is one. It leaves the commit to its owner.
class HeldBack : public Sink {
 public:
  HeldBack(Sink& sink, const ReportPage* page) : sink_(sink), page_(page) {}

  bool ordered() const override { return sink_.ordered(); }
  Shape granule() const override { return sink_.granule(); }
  void write(const Box& box, const Array& tile) override { sink_.write(box, tile); }
  void write_in_turn(const Box& box, const Array& tile, const Turn& turn) override {
    if (page_ != nullptr) page_->add(box, tile);
    sink_.write_in_turn(box, tile, turn);
  }
  void commit() override {}

 private:
  Sink& sink_;
  const ReportPage* page_;
};

}  // namespace

Report write_outcome(const std::string& path, const Outcome& outcome, Context& context, const WriteOptions& options,
                     const Execution& execution, const std::vector<Replica>& replicas) {
  const Job job(execution);
  context.check_output(path, outcome);
  const std::unique_ptr<Sink> sink = create(path, outcome.stage->layout(), options);
  const auto page =
      context.page.path.empty() ? nullptr : std::make_unique<ReportPage>(outcome, path, context, execution);
  HeldBack tiles(*sink, page.get());
  const std::vector<std::string> devices = pump_spread(outcome.stage, replicas, tiles, execution);
  Report report = context.conclude(
      outcome, [&] { sink->commit(); },
      [&](Report& found) {
        if (page) page->write(found);
      });
  if (devices.size() > 1) {
    report.set("devices", join(devices, ","));
    report.notes.push_back("the tiles were shared among " + join(devices, ", "));
  }
  return report;
}

Report conclude_measurement(const Outcome& outcome, Context& context) {
  return context.conclude(outcome, {}, [&](Report& report) {
    if (!context.page.path.empty()) ReportPage(outcome, "", context, context.execution).write(report);
  });
}

}  // namespace voxelmill
