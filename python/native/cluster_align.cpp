// An alignment whose frames Python supplies on demand, so that each worker can measure the frames that it holds.
#include "lazy.hpp"
#include "voxelmill/align/stack/canvas.hpp"
#include "voxelmill/align/stack/motion.hpp"
#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/error.hpp"
#include "voxelmill/io/stored.hpp"
#include "voxelmill/jobs/align/transforms.hpp"

namespace voxelmill::python {
namespace {

class Measurer {
 public:
  /// `supply(start, size)` returns an Image of that box. `like` has the stack's type and metadata.
  Measurer(const Image& like, const Shape& shape, nb::callable supply, const nb::dict& keywords,
           const std::optional<Image>& reference)
      : supply_(std::move(supply)), options_(options_from<AlignOptions>(keywords)) {
    if (reference) options_.reference_frame = *reference;
    const auto read = [this](const Box& box, const Array& into) {
      const nb::gil_scoped_acquire gil;
      copy_on_host(nb::cast<Image>(supply_(box.start, box.size)).data, into);
    };
    motion_.emplace(stage_of(Stored{{like.data.dtype(), shape, like}, read}), options_);
    if (!motion_->tracker().is_independent()) {
      throw Error(ErrorCode::kArgument,
                  "reference is '" + options_.reference +
                      "', which ties the frames together; many workers need auto, first, an index or an image");
    }
  }

  int axis() { return motion_->tracker().series().axis(); }
  /// After the first measurement: false if the frames turned out to need each other.
  bool is_independent() { return motion_->tracker().is_independent(); }

  /// The frames of [from, to) as JSON. The first call prepares the reference.
  std::string measure(int64_t from, int64_t to, const Call& call) {
    Alignment part = motion_->outline();
    call.run([&](const Execution& execution) { part.frames = motion_->measure(from, to, execution); });
    return to_json(part);
  }

  std::string with_canvas(const std::string& json) const {
    Alignment alignment = parse_transforms(json, "the alignment");
    fit_canvas(alignment, options_.canvas);
    return to_json(alignment);
  }

 private:
  nb::callable supply_;
  AlignOptions options_;
  std::optional<StackMotion> motion_;
};

const Bindings kClusterAlignBindings([](nb::module_& module) {
  nb::class_<Measurer>(module, "Measurer")
      .def(nb::init<const Image&, const Shape&, nb::callable, const nb::dict&, const std::optional<Image>&>(), "like"_a,
           "shape"_a, "supply"_a, "options"_a, "reference"_a.none())
      .def_prop_ro("axis", &Measurer::axis)
      .def_prop_ro("is_independent", &Measurer::is_independent)
      .def("measure", &Measurer::measure)
      .def("with_canvas", &Measurer::with_canvas);
  module.def("then_transforms", [](Pipeline& pipeline, const std::string& json, const nb::dict& keywords) {
    pipeline.then("warp",
                  [alignment = parse_transforms(json, "the alignment"), sampling = options_from<Sampling>(keywords)](
                      StagePtr input) { return apply_alignment(std::move(input), alignment, sampling); });
  });
});

}  // namespace
}  // namespace voxelmill::python
