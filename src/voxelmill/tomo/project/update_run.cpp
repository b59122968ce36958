#include "voxelmill/tomo/project/update_run.hpp"

namespace voxelmill::tomo {

bool UpdateRun::pays(const Projector& projector, int views_per_update) {
  return projector.shares_rays(views_per_update) && element_count(projector.image_shape()) <= 4 << 20;
}

UpdateRun::UpdateRun(const Projector& projector, int views_per_update, const PixelRule& rule, const Array& image,
                     const Array& scratch)
    : projector_(projector), recorded_(projector), views_(kUpdates * views_per_update), scratch_(scratch) {
  Queue& queue = projector.queue();
  recorded_.views_ = queue.empty(projector.views_.dtype(), projector.views_.shape());
  recording_ = queue.record([&] {
    for (int first = 0; first < views_; first += views_per_update) {
      recorded_.project(image, {first, views_per_update}, scratch, {.data = scratch, .per_length = true});
      recorded_.backproject(scratch, {first, views_per_update}, image, rule);
    }
  });
}

void UpdateRun::replay(int first_view, const Array& data) {
  constexpr int64_t kFloatsPerView = 4;
  Queue& queue = projector_.queue();
  queue.copy(projector_.views_.slice(0, kFloatsPerView * first_view, kFloatsPerView * (first_view + views_)),
             recorded_.views_.slice(0, 0, kFloatsPerView * views_));
  queue.copy(data.slice(1, first_view, first_view + views_), scratch_.slice(1, 0, views_));
  queue.replay(recording_);
}

}  // namespace voxelmill::tomo
