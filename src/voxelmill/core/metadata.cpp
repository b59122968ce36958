#include "voxelmill/core/metadata.hpp"

#include <algorithm>

namespace voxelmill {

bool Scan::has_references() const {
  const auto is_reference = [](int key) { return key == kFlat || key == kDark; };
  return flats || darks || std::ranges::any_of(keys, is_reference);
}

void Scan::lose_references(std::string reason) {
  if (!has_references()) return;
  references_lost = std::move(reason);
  flats = darks = nullptr;
  flat_at.clear();
  flat_exposures.clear();
  for (int& key : keys) key = key == kView ? key : -1;
}

int Metadata::axis(char letter) const {
  const size_t position = axes.rfind(letter);
  return position == std::string::npos ? -1 : static_cast<int>(position);
}

int Metadata::view_axis() const { return axes.size() == 3 && axes[0] == 'Y' && axes[2] == 'X' ? 1 : 0; }

}  // namespace voxelmill
