#pragma once

#include "voxelmill/tomo/project/projector.hpp"

namespace voxelmill::tomo {

/// Consecutive SART updates of equally many views, recorded once and replayed on any views. The host launches small
/// updates more slowly than a GPU runs them.
class UpdateRun {
 public:
  static constexpr int kUpdates = 24;

  static bool pays(const Projector& projector, int views_per_update);

  /// The first views of `scratch` take the data, which each update turns into its correction.
  UpdateRun(const Projector& projector, int views_per_update, const PixelRule& rule, const Array& image,
            const Array& scratch);
  void replay(int first_view, const Array& data);

 private:
  const Projector& projector_;
  Projector recorded_;  ///< With a table of views of its own, whose first rows each replay fills.
  int views_;
  Array scratch_;
  Recording recording_;
};

}  // namespace voxelmill::tomo
