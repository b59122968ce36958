#include "voxelmill/jobs/file_job.hpp"

#include "voxelmill/core/job.hpp"
#include "voxelmill/stream/evaluate.hpp"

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
                     const Execution& execution) {
  const Job job(execution);
  context.check_output(path, outcome);
  const std::unique_ptr<Sink> sink = create(path, outcome.stage->layout(), options);
  HeldBack tiles(*sink);
  pump(outcome.stage, tiles, execution);
  return context.conclude(outcome, [&] { sink->commit(); });
}

}  // namespace voxelmill
