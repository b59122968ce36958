#include "voxelmill/resample/concatenate.hpp"

#include "voxelmill/core/job.hpp"

namespace voxelmill {
namespace {

Layout concatenated(const std::vector<StagePtr>& inputs) {
  Layout layout = inputs.front()->layout();
  layout.scan.reset();
  layout.origin_um.erase(layout.axes[0]);
  layout.axes[0] = 'I';
  layout.shape[0] = 0;
  for (const StagePtr& input : inputs) layout.shape[0] += input->layout().shape[0];
  layout.drop_what_does_not_fit();
  return layout;
}

class Concatenation : public Stage {
 public:
  explicit Concatenation(const std::vector<StagePtr>& inputs) : Stage(concatenated(inputs), inputs) {}

  std::vector<Need> needs(const Box& box) const override {
    std::vector<Need> all;
    int64_t start = 0;
    for (const StagePtr& input : inputs()) {
      const int64_t length = input->layout().shape[0];
      Box part = box;
      part.set_range(0, box.start[0] - start, box.end(0) - start, length);
      if (part.size[0] > 0) all.push_back({input.get(), part});
      start += length;
    }
    return all;
  }

  void compute(Queue& queue, const Box& box, const Array& out) const override {
    int64_t place = 0;
    for (const Need& need : needs(box)) {
      check_cancelled();
      need.input->compute(queue, need.box, out.slice(0, place, place + need.box.size[0]));
      place += need.box.size[0];
    }
  }
};

}  // namespace

StagePtr concatenate(std::vector<StagePtr> inputs) { return std::make_shared<Concatenation>(inputs); }

}  // namespace voxelmill
