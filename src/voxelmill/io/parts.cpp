#include "voxelmill/io/parts.hpp"

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/header_fields.hpp"

namespace voxelmill {
namespace {

struct Survey {
  Layout layout;
  Shape chunk;
  std::vector<FileStamp> stamps;
  Shape unwritten;
  std::exception_ptr failure;
};

std::vector<Survey> survey(const std::vector<std::string>& names, const std::function<Stored(int64_t, bool)>& open,
                           bool salvage) {
  std::vector<Survey> parts(names.size());
  parallel_for(std::ssize(names), 1, [&](int64_t index, int64_t) {
    try {
      const Stored part = open(index, false);
      parts[index] = {part.layout, part.chunk, part.stamps, part.unwritten};
    } catch (const Error&) {
      parts[index].failure = std::current_exception();
    }
  });
  const auto bad = std::find_if(parts.begin(), parts.end(), [](const Survey& part) { return bool(part.failure); });
  if (bad == parts.end()) return parts;
  if (!salvage) std::rethrow_exception(bad->failure);
  const int64_t whole = bad - parts.begin();
  parts.resize(whole);
  try {
    const Stored part = open(whole, true);
    parts.push_back({part.layout, part.chunk, part.stamps, part.unwritten});
  } catch (const Error& error) {
    if (whole == 0 || error.code() == ErrorCode::kCancelled) throw;
    warn(fmt::format("{}; only the {} parts before it are read", error.what(), whole));
  }
  if (parts.size() < names.size() && std::ssize(parts) > whole)
    warn("the parts after " + names[whole] + " are left out");
  return parts;
}

}  // namespace

bool has_frame_axis(const Layout& layout) {
  return layout.ndim() > (layout.has_color() ? 3 : 2) && layout.axes.find_first_of("ITZ") == 0;
}

Stored joined_parts(const std::vector<std::string>& names, const std::function<Stored(int64_t, bool)>& open,
                    bool salvage, Shape* frames) {
  const std::vector<Survey> parts = survey(names, open, salvage);
  Layout layout = parts[0].layout;
  layout.scan.reset();
  Shape chunk = parts[0].chunk;
  if (!has_frame_axis(layout)) {
    layout.shape.insert(layout.shape.begin(), 1);
    layout.axes.insert(0, 1, 'I');
    if (!chunk.empty()) chunk.insert(chunk.begin(), 1);
  }
  const Shape frame(layout.shape.begin() + 1, layout.shape.end());
  std::vector<int64_t> starts{0};
  std::vector<Shape> shapes;
  std::vector<std::vector<FileStamp>> stamps;
  Stored joined;
  for (const Survey& part : parts) {
    const Shape& shape = shapes.emplace_back(part.layout.shape);
    const bool several =
        has_frame_axis(part.layout) && std::equal(shape.begin() + 1, shape.end(), frame.begin(), frame.end());
    if ((!several && shape != frame) || part.layout.dtype != layout.dtype) {
      fail(ErrorCode::kFormat, "{} has another size or type than {}: {} {}, not {} {}", names[shapes.size() - 1],
           names[0], to_text(shape), name_of(part.layout.dtype), to_text(shapes[0]), name_of(layout.dtype));
    }
    std::ranges::copy(stamps.emplace_back(part.stamps), std::back_inserter(joined.stamps));
    for (const int64_t index : part.unwritten) {
      if (several || index == part.unwritten[0]) joined.unwritten.push_back(starts.back() + (several ? index : 0));
    }
    if (frames != nullptr) frames->push_back(several ? shape[0] : 1);
    layout.shape[0] = starts.emplace_back(starts.back() + (several ? shape[0] : 1));
    check_shape(names[0], layout.shape, layout.dtype);
  }

  const auto cache = std::make_shared<PartCache<Stored>>([=](int64_t index) {
    for (const FileStamp& stamp : stamps[index]) stamp.check();
    Stored part = open(index, salvage && index + 1 == std::ssize(shapes));
    if (part.stamps != stamps[index] || part.layout.shape != shapes[index] || part.layout.dtype != layout.dtype)
      refuse_changed(names[index]);
    return part;
  });
  joined.read = [cache, starts](const Box& box, const Array& into) {
    const int64_t first = std::upper_bound(starts.begin(), starts.end(), box.start[0]) - starts.begin() - 1;
    const int64_t last = std::lower_bound(starts.begin(), starts.end(), box.end(0)) - starts.begin();
    parallel_for(last - first, 1, [&](int64_t offset, int64_t) {
      Box inner = box;
      inner.set_range(0, std::max(box.start[0], starts[first + offset]), starts[first + offset + 1], box.end(0));
      if (inner.count() == 0) return;
      const Array target = into.view(inner.within(box));
      inner.start[0] -= starts[first + offset];
      const std::shared_ptr<const Stored> part = (*cache)[first + offset];
      if (part->layout.ndim() < box.ndim()) {
        inner.start.erase(inner.start.begin());
        inner.size.erase(inner.size.begin());
      }
      part->read(inner, target.reshape(inner.size));
    });
  };
  joined.layout = layout;
  joined.chunk = chunk;
  return joined;
}

bool naturally_before(std::string_view first, std::string_view second) {
  // A number becomes its length and its digits, so that plain order is the right one.
  const auto key = [](std::string_view name) {
    const std::string lowered = lower_case(name);
    std::string text;
    for (size_t at = 0; at < lowered.size();) {
      const size_t end = std::min(lowered.find_first_not_of("0123456789", at), lowered.size());
      if (end == at) {
        // The dot before an ending comes first: a.tif, then a-2.tif.
        text += lowered[at] == '.' ? '\1' : lowered[at];
        ++at;
        continue;
      }
      const size_t start = std::min(lowered.find_first_not_of('0', at), end);
      text.append(1, '0').append(1, static_cast<char>(end - start)).append(lowered, start, end - start);
      at = end;
    }
    return text;
  };
  return std::pair(key(first), first) < std::pair(key(second), second);
}

}  // namespace voxelmill
