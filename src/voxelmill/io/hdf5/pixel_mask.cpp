#include "voxelmill/io/hdf5/pixel_mask.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "voxelmill/core/text.hpp"

namespace voxelmill {

Stored with_pixel_mask(const Hdf5File& file, const std::string& name, Stored frames) {
  const Layout& layout = frames.layout;
  const std::vector<std::string> steps = split(name, "/");
  if (!is_integer(layout.dtype) || size_of(layout.dtype) > 4 || layout.ndim() < 2 || layout.has_color() ||
      steps.size() < 3)
    return frames;
  const std::string detector = "/" + steps[0] + "/instrument/detector";
  std::string mask = detector + "/detectorSpecific/pixel_mask";
  if (!file.is_dataset(mask)) mask = detector + "/pixel_mask";
  const Shape frame(layout.shape.end() - 2, layout.shape.end());
  const bool has_mask = file.shape(mask) == frame, is_data = steps.back().starts_with("data");
  if (!is_data || (!has_mask && !file.is_group(detector + "/detectorSpecific"))) return frames;

  const int size = size_of(layout.dtype);
  const uint64_t largest = (uint64_t{1} << (8 * size - (name_of(layout.dtype).starts_with('i') ? 1 : 0))) - 1;
  frames.layout.invalid_value = static_cast<double>(largest);
  if (!has_mask) return frames;
  const auto masked = std::make_shared<Shape>();
  const std::vector<double> flags = file.numbers(mask);
  // The low 16 bits reject a pixel. The others only describe it.
  for (int64_t pixel = 0; pixel < std::ssize(flags); ++pixel) {
    if (std::fmod(flags[pixel], 65536) != 0) masked->push_back(pixel);
  }
  frames.read = [read = frames.read, masked, width = frame[1], size, largest](const Box& box, const Array& into) {
    read(box, into);
    const int64_t top = box.start.end()[-2], left = box.start.back(), rows = box.size.end()[-2],
                  columns = box.size.back();
    for (int64_t row = 0; row < box.count() / columns; ++row) {
      const int64_t first = (top + row % rows) * width + left;
      for (auto pixel = std::ranges::lower_bound(*masked, first); pixel != masked->end() && *pixel < first + columns;
           ++pixel) {
        std::memcpy(into.data() + (row * columns + *pixel - first) * size, &largest, size);
      }
    }
  };
  return frames;
}

}  // namespace voxelmill
