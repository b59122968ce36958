// Virtual datasets. The library reads a missing source as the fill value, and cannot use our decoders.
#include <set>
#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/parallel.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/hdf5/library.hpp"
#include "voxelmill/io/parts.hpp"
#include "voxelmill/io/unwritten.hpp"

namespace voxelmill::hdf5 {
namespace {

/// A box, but for gaps along the first axis: `block` frames are taken of every `stride`.
struct Selection {
  Box box;  ///< With the gaps closed.
  int64_t stride = 1;
  int64_t block = 1;
  bool unlimited = false;

  bool has_gaps() const { return stride != block && box.size[0] > block; }
  /// Where the selected frame of this number lies.
  int64_t place(int64_t number) const { return box.start[0] + number / block * stride + number % block; }
  /// How many selected frames lie before a place.
  int64_t count_before(int64_t end) const {
    const int64_t span = std::max<int64_t>(end - box.start[0], 0);
    return span / stride * block + std::min(span % stride, block);
  }
};

struct Mapping {
  std::string file;  ///< "" for the dataset's own.
  std::string dataset;
  Selection target;
  Selection source;
  std::vector<FileStamp> stamps;
};

std::optional<Selection> selection_of(const Id& space, const Shape& shape) {
  if (shape.empty()) return std::nullopt;
  if (H5Sget_select_type(space) == H5S_SEL_ALL) return Selection{Box::whole(shape)};
  if (H5Sget_simple_extent_ndims(space) != std::ssize(shape) || H5Sis_regular_hyperslab(space) <= 0)
    return std::nullopt;
  std::vector<hsize_t> start(shape.size()), stride = start, count = start, block = start;
  H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data());
  Selection selection{{{start.begin(), start.end()}, shape}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool unlimited = count[axis] == H5S_UNLIMITED || block[axis] == H5S_UNLIMITED;
    const bool gaps = count[axis] > 1 && stride[axis] != block[axis];
    const auto large = [](hsize_t number) { return number != H5S_UNLIMITED && number > 1U << 30; };
    if ((axis > 0 && (gaps || unlimited)) || large(start[axis]) || large(stride[axis]) || large(count[axis]) ||
        large(block[axis]) || block[axis] == 0 || (gaps && stride[axis] < block[axis])) {
      return std::nullopt;
    }
    if (gaps) {
      selection.stride = static_cast<int64_t>(stride[0]);
      selection.block = static_cast<int64_t>(block[0]);
    }
    selection.unlimited |= unlimited;
    selection.box.size[axis] =
        unlimited ? selection.count_before(shape[0]) : static_cast<int64_t>(count[axis] * block[axis]);
  }
  return selection;
}

bool lies_within(const Selection& selection, const Shape& shape) {
  for (int axis = 1; axis < selection.box.ndim(); ++axis) {
    if (selection.box.end(axis) > shape[axis]) return false;
  }
  return selection.box.size[0] <= selection.count_before(shape[0]);
}

bool passes_edge(const Id& space, const Shape& shape) {
  if (H5Sget_select_type(space) == H5S_SEL_ALL || H5Sget_simple_extent_ndims(space) != std::ssize(shape)) return false;
  std::vector<hsize_t> first(shape.size()), last(shape.size());
  H5Sget_select_bounds(space, first.data(), last.data());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (last[axis] != H5S_UNLIMITED && last[axis] >= static_cast<hsize_t>(shape[axis])) return true;
  }
  return false;
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

std::string mapping_text(ssize_t (*get)(hid_t, size_t, char*, size_t), const Id& creation, size_t index) {
  std::string text(std::max<ssize_t>(get(creation, index, nullptr, 0), 0), '\0');
  get(creation, index, text.data(), text.size() + 1);
  // %% is a percent sign, and %b the number of a block, of which the first must be there.
  for (size_t at = text.find('%'); at < text.size() - 1 && !text.empty(); at = text.find('%', at + 1)) {
    text.replace(at, 2, 1, text[at + 1] == 'b' ? '0' : '%');
  }
  return text;
}

Stored open_source(const Id& dataset, const Mapping& mapping, const std::string& what, bool salvage, int depth) {
  const Lock lock;
  if (depth > 4) fail(ErrorCode::kFormat, "{} nests virtual datasets too deeply", what);
  const Id file = mapping.file.empty() ? dataset : open_file(mapping.file), source = find(file, "/" + mapping.dataset);
  if (H5Iget_type(source) != H5I_DATASET) {
    fail(ErrorCode::kFormat, "{} needs {} in {}, which is missing", what, mapping.dataset, file_of(file));
  }
  return open_dataset(source, fmt::format("{} in {}", mapping.dataset, file_of(file)), salvage, depth + 1);
}

/// Reads the part of `box` that a mapping covers.
void read_mapping(const Mapping& mapping, const std::function<std::shared_ptr<const Stored>()>& source, const Box& box,
                  const Array& into) {
  const Selection &to = mapping.target, &from = mapping.source;
  Box part = Box::whole(to.box.size);
  part.set_range(0, to.count_before(box.start[0]), to.count_before(box.end(0)), to.box.size[0]);
  for (int axis = 1; axis < box.ndim(); ++axis) {
    part.set_range(axis, box.start[axis] - to.box.start[axis], box.end(axis) - to.box.start[axis], to.box.size[axis]);
  }
  if (part.count() == 0) return;
  const int64_t step = to.has_gaps() || from.has_gaps() ? 1 : part.size[0];
  const std::shared_ptr<const Stored> stored = source();
  parallel_for(part.size[0], step, [&](int64_t first, int64_t last) {
    Box target = part, origin = Box::whole(from.box.size);
    target.set_range(0, part.start[0] + first, part.start[0] + last, INT64_MAX);
    // Axes longer than 1 correspond in order.
    for (int axis = 0, other = 0; axis < box.ndim(); ++axis) {
      if (to.box.size[axis] == 1) continue;
      while (from.box.size[other] == 1) ++other;
      origin.start[other] = target.start[axis];
      origin.size[other++] = target.size[axis];
    }
    for (const auto& [piece, selection] : {std::pair{&target, &to}, {&origin, &from}}) {
      piece->start[0] = selection->place(piece->start[0]);
      for (int axis = 1; axis < piece->ndim(); ++axis) piece->start[axis] += selection->box.start[axis];
    }
    const Array view = into.view(target.within(box));
    const Array loaded = view.contiguous() ? view : Array::empty(into.dtype(), target.size);
    stored->read(origin, loaded.reshape(origin.size));
    if (!view.contiguous()) copy_on_host(loaded, view);
  });
}

}  // namespace

Stored open_virtual(const Id& dataset, Stored by_library, const std::string& what, bool salvage, int depth) {
  const Layout layout = by_library.layout;
  std::map<std::string, FileStamp> stamps;
  std::set<int64_t> unwritten;
  const Id creation(H5Dget_create_plist(dataset));
  size_t count = 0;
  H5Pget_virtual_count(creation, &count);
  const auto mappings = std::make_shared<std::vector<Mapping>>();
  bool regular = true;
  Shape chunk;
  for (size_t index = 0; index < count; ++index) {
    const std::string file = mapping_text(H5Pget_virtual_filename, creation, index);
    Mapping mapping{file == "." ? "" : locate(dataset, file), mapping_text(H5Pget_virtual_dsetname, creation, index)};
    const Stored source = open_source(dataset, mapping, what, salvage, depth);
    mapping.stamps = source.stamps;
    for (const FileStamp& stamp : source.stamps) stamps.emplace(stamp.path, stamp);
    const Id to_space(H5Pget_virtual_vspace(creation, index)), from_space(H5Pget_virtual_srcspace(creation, index));
    const auto to = selection_of(to_space, layout.shape), from = selection_of(from_space, source.layout.shape);
    const int64_t needed =
        to && from && to->unlimited == from->unlimited ? to->box.count() : H5Sget_select_npoints(to_space);
    if (passes_edge(from_space, source.layout.shape) || (from && from->box.count() < needed)) {
      fail(ErrorCode::kFormat, "{} is incomplete: part of its source {} in {} is missing, which has the shape {}", what,
           mapping.dataset, file, to_text(source.layout.shape));
    }
    regular = regular && to && from && source.layout.dtype == layout.dtype && lies_within(*to, layout.shape) &&
              lies_within(*from, source.layout.shape) && squeezed(to->box.size) == squeezed(from->box.size) &&
              (to->box.size[0] == from->box.size[0] || !from->has_gaps());
    if (regular && to->box.size[0] == from->box.size[0]) {
      for (const int64_t frame : source.unwritten) {
        const int64_t number = from->count_before(frame);
        if (number < from->box.size[0] && from->place(number) == frame) unwritten.insert(to->place(number));
      }
    } else if (!source.unwritten.empty()) {
      settle_unwritten(source, fmt::format("the source {} of {}", mapping.dataset, what), false);
    }
    if (!regular) continue;
    if (source.layout.ndim() == layout.ndim()) chunk = source.chunk;
    mapping.target = *to;
    mapping.source = *from;
    mappings->push_back(std::move(mapping));
  }
  Stored stored = std::move(by_library);
  for (const auto& [path, stamp] : stamps) stored.stamps.push_back(stamp);
  stored.unwritten.assign(unwritten.begin(), unwritten.end());
  if (!regular)
    return checked_after_reads(stored, [all = stored.stamps] { std::ranges::for_each(all, &FileStamp::check); });

  const Array fill = Array::zeros(layout.dtype, {});
  H5Pget_fill_value(creation, type_of(layout.dtype), fill.data());
  const auto sources = std::make_shared<PartCache<Stored>>([=](int64_t index) {
    const Mapping& mapping = (*mappings)[index];
    Stored source = open_source(dataset, mapping, what, salvage, depth);
    if (source.stamps != mapping.stamps) refuse_changed(mapping.stamps.back().path);
    return source;
  });
  stored.chunk = chunk;
  stored.read = [mappings, sources, fill](const Box& box, const Array& into) {
    copy_on_host(repeated(fill, box.size), into);
    for (int64_t index = 0; index < std::ssize(*mappings); ++index) {
      const Selection& target = (*mappings)[index].target;
      if (target.box.start[0] >= box.end(0) || target.place(target.box.size[0] - 1) < box.start[0]) continue;
      read_mapping((*mappings)[index], [&] { return (*sources)[index]; }, box, into);
    }
  };
  return stored;
}

}  // namespace voxelmill::hdf5
