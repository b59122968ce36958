#include "voxelmill/jobs/file_job.hpp"

#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

/// Passes tiles on, but leaves the commit to its owner.
class HeldBack : public Sink {
 public:
  explicit HeldBack(Sink& sink) : sink_(sink) {}

  bool ordered() const override { return sink_.ordered(); }
  Shape granule() const override { return sink_.granule(); }
  void write(const Box& box, const Array& tile) override { sink_.write(box, tile); }
  void write_in_turn(const Box& box, const Array& tile, const Turn& turn) override {
    sink_.write_in_turn(box, tile, turn);
  }
  void commit() override {}

 private:
  Sink& sink_;
};

}  // namespace

Report write_outcome(const std::string& path, const Outcome& outcome, Context& context, const WriteOptions& options,
                     const Execution& execution, const std::vector<Replica>& replicas) {
  const Job job(execution);
  context.check_output(path, outcome);
  const std::unique_ptr<Sink> sink = create(path, outcome.stage->layout(), options);
  HeldBack tiles(*sink);
  const std::vector<std::string> devices = pump_spread(outcome.stage, replicas, tiles, execution);
  Report report = context.conclude(outcome, [&] { sink->commit(); });
  if (devices.size() > 1) {
    report.set("devices", join(devices, ","));
    report.notes.push_back("the tiles were shared among " + join(devices, ", "));
  }
  return report;
}

}  // namespace voxelmill
