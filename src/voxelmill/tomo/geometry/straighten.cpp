#include "voxelmill/tomo/geometry/straighten.hpp"

#include "voxelmill/device/pointwise.hpp"
#include "voxelmill/stream/step.hpp"
#include "voxelmill/tomo/geometry/angles.hpp"
#include "voxelmill/tomo/geometry/scan_parts.hpp"

namespace voxelmill::tomo {
namespace {

struct Straightening : Pointwise {
  static constexpr const char* kFile = "tomo/geometry/straighten";
#include "voxelmill/tomo/geometry/straighten.kernel"
};

class Straighten : public Step {
 public:
  Straighten(const StagePtr& views, const Misplacement& how)
      : Step("straighten", views, views->layout()),
        lean_(radians(how.lean_deg)),
        center_(how.center),
        center_row_(how.center_row) {
    const Shape& shape = layout().shape;
    double farthest = 0;
    for (int64_t view = 0; view < shape[0]; ++view) {
      shifts_.push_back(how.bins.empty() ? 0 : static_cast<float>(how.bins[view]));
      shifts_.push_back(how.rows.empty() ? 0 : static_cast<float>(how.rows[view]));
      farthest = std::max<double>(farthest, std::abs(shifts_.back()));
    }
    const auto reach = [](double middle, int64_t length) {
      return std::max(std::abs(middle), std::abs(static_cast<double>(length) - middle));
    };
    farthest += std::abs(std::sin(lean_)) * reach(center_, shape.back()) +
                (1 - std::cos(lean_)) * reach(center_row_, rows_of(shape));
    halo_ = static_cast<int64_t>(farthest) + 3;
  }

 private:
  void set_up(Queue& queue, const Execution&) override { resident_shifts_ = queue.upload(shifts_).reshape({-1, 2}); }

  Box widen(const Box& box) const override {
    Box wide = box;
    wide.set_range(box.ndim() - 1, 0, INT64_MAX, layout().shape.back());
    return wide;
  }

  Box input_box(const Box& box) const override {
    Box needed = box;
    if (box.ndim() == 3) needed.set_range(1, box.start[1] - halo_, box.end(1) + halo_, layout().shape[1]);
    return needed;
  }

  Cost own_cost(const Box& box) const override { return {0, 2e-8 * static_cast<double>(box.count())}; }

  void run(Queue& queue, const Tile& in, const Tile& out) const override {
    const Straightening::Turning turning{
        static_cast<int>(in.box.size.back()),    static_cast<int>(first_row_of(in.box)),
        static_cast<int>(rows_of(in.box.size)),  static_cast<int>(first_row_of(out.box)),
        static_cast<int>(rows_of(out.box.size)), static_cast<float>(center_),
        static_cast<float>(center_row_),         static_cast<float>(std::cos(lean_) - 1),
        static_cast<float>(std::sin(lean_))};
    FOR_EACH_POINT(queue, Straightening, straighten_views, {turning.bins, turning.rows_out, out.box.size[0]}, in.data,
                   out.data, resident_shifts_.slice(0, out.box.start[0], out.box.end(0)), turning);
  }

  double lean_, center_, center_row_;
  int64_t halo_ = 0;
  std::vector<float> shifts_;
  Array resident_shifts_;
};

}  // namespace

StagePtr straightened(const StagePtr& views, const Misplacement& misplacement) {
  if (misplacement.lean_deg == 0 && misplacement.bins.empty() && misplacement.rows.empty()) return views;
  return std::make_shared<Straighten>(views, misplacement);
}

}  // namespace voxelmill::tomo
