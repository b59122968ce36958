#include "voxelmill/io/hdf5/hdf5.hpp"

#include <algorithm>
#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/hdf5/library.hpp"
#include "voxelmill/io/hdf5/search.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/metadata_json.hpp"
#include "voxelmill/io/parts.hpp"
#include "voxelmill/io/scan/scan_file.hpp"
#include "voxelmill/io/unwritten.hpp"
#include "voxelmill/stream/cast.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

using hdf5::Id;
using hdf5::Lock;

/// The signature may follow a user block of 512 bytes, or of twice that, and so on.
bool is_hdf5(std::string_view, const Input& file) {
  for (int64_t offset = 0; file.holds(offset, 8); offset = std::max<int64_t>(2 * offset, 512)) {
    if (file.text(offset, 8) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

Id attribute_of(const Id& object, const std::string& name) {
  return object.valid() && H5Aexists(object, name.c_str()) > 0 ? Id(H5Aopen(object, name.c_str(), H5P_DEFAULT)) : Id();
}

/// The strings of an attribute or a dataset, of fixed or of varying length.
std::vector<std::string> strings_of(const Id& holder) {
  const bool is_attribute = H5Iget_type(holder) == H5I_ATTR;
  if (!is_attribute && H5Iget_type(holder) != H5I_DATASET) return {};
  const Id type((is_attribute ? H5Aget_type : H5Dget_type)(holder)),
      space((is_attribute ? H5Aget_space : H5Dget_space)(holder));
  const hssize_t count = H5Sget_simple_extent_npoints(space);
  const bool varying = H5Tis_variable_str(type) > 0;
  const size_t size = varying ? sizeof(char*) : H5Tget_size(type);
  if (H5Tget_class(type) != H5T_STRING || count < 1 || size == 0 || static_cast<size_t>(count) > kLargestText / size)
    return {};
  std::string bytes(count * size, '\0');
  if ((is_attribute ? H5Aread(holder, type, bytes.data())
                    : H5Dread(holder, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data())) < 0)
    return {};
  std::vector<std::string> strings;
  for (size_t at = 0; at < bytes.size(); at += size) {
    char* pointer = varying ? load<char*>(bytes, at) : nullptr;
    const std::string text = pointer != nullptr ? pointer : bytes.substr(at, size);
    strings.emplace_back(trim(text.substr(0, text.find('\0'))));
    H5free_memory(pointer);
  }
  return strings;
}

/// The flats or darks that we wrote beside a scan, or null.
StagePtr own_references(const Hdf5File& file, const std::string& name, const Layout& views, bool salvage) {
  if (std::ssize(file.shape(name).value_or(Shape())) != views.ndim()) return nullptr;
  Stored frames =
      hdf5::open_dataset(hdf5::find(hdf5::open_file(file.path()), name), name + " in " + file.path(), salvage);
  frames.layout.axes = views.axes;
  return stage_of(std::move(frames));
}

}  // namespace

struct Hdf5File::Root {
  Id id;
};

Hdf5File::Hdf5File(std::string path, bool salvage) : path_(std::move(path)), salvage_(salvage) {
  if (!is_hdf5("", InputFile(path_)))
    fail(ErrorCode::kFormat, "{} is not an HDF5 file; if it is gzipped, unpack it", path_);
  const Lock lock;
  root_ = std::make_shared<const Root>(Root{hdf5::open_file(path_)});
}

bool Hdf5File::recognises(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && is_hdf5("", InputFile(path));
}

bool Hdf5File::is_group(const std::string& name) const {
  const Lock lock;
  return H5Iget_type(hdf5::find(root_->id, name)) == H5I_GROUP;
}

bool Hdf5File::is_dataset(const std::string& name) const {
  const Lock lock;
  return H5Iget_type(hdf5::find(root_->id, name)) == H5I_DATASET;
}

std::vector<std::string> Hdf5File::children(const std::string& group) const {
  const Lock lock;
  const Id id = hdf5::find(root_->id, group);
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return herr_t{0};
  };
  if (H5Iget_type(id) == H5I_GROUP && H5Literate(id, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &names) < 0) {
    fail(ErrorCode::kFormat, "{} is damaged at {}: {}", path_, group, hdf5::last_error());
  }
  std::sort(names.begin(), names.end(), naturally_before);
  for (std::string& name : names) name.insert(0, group.ends_with('/') ? group : group + "/");
  return names;
}

std::string Hdf5File::identity(const std::string& name) const {
  const Lock lock;
  const Id id = hdf5::find(root_->id, name);
  if (!id.valid()) return "";
  H5O_info_t info{};
#if H5_VERSION_GE(1, 12, 0)
  H5Oget_info3(id, &info, H5O_INFO_BASIC);
  const std::string address = packed(info.token);
#else
  H5Oget_info2(id, &info, H5O_INFO_BASIC);
  const std::string address = packed(info.addr);
#endif
  std::error_code ignored;
  return address + std::filesystem::canonical(hdf5::file_of(id), ignored).string();
}

std::string Hdf5File::text_attribute(const std::string& object, const std::string& name) const {
  const Lock lock;
  const std::vector<std::string> strings = strings_of(attribute_of(hdf5::find(root_->id, object), name));
  return strings.empty() ? "" : strings[0];
}

std::string Hdf5File::joined_text_attribute(const std::string& object, const std::string& name) const {
  const Lock lock;
  std::string text;
  // A space by itself has been trimmed away.
  for (const std::string& part : strings_of(attribute_of(hdf5::find(root_->id, object), name)))
    text += part.empty() ? " " : part;
  return std::string(trim(text));
}

std::vector<double> Hdf5File::number_attribute(const std::string& object, const std::string& name) const {
  const Lock lock;
  const Id attribute = attribute_of(hdf5::find(root_->id, object), name);
  const hssize_t count = attribute.valid() ? H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) : 0;
  if (count < 1 || count > kLargestText / 8) return {};
  std::vector<double> values(count);
  return H5Aread(attribute, H5T_NATIVE_DOUBLE, values.data()) < 0 ? std::vector<double>() : values;
}

std::string Hdf5File::text(const std::string& dataset) const {
  const Lock lock;
  const std::vector<std::string> strings = strings_of(hdf5::find(root_->id, dataset));
  return strings.empty() ? "" : strings[0];
}

std::optional<Shape> Hdf5File::shape(const std::string& dataset) const {
  const Lock lock;
  const Id id = hdf5::find(root_->id, dataset);
  if (H5Iget_type(id) != H5I_DATASET || !hdf5::dtype_of(Id(H5Dget_type(id)))) return std::nullopt;
  return hdf5::shape_of(Id(H5Dget_space(id)));
}

std::vector<double> Hdf5File::numbers(const std::string& dataset) const {
  if (!shape(dataset)) fail(ErrorCode::kFormat, "{} holds no numbers at {}", path_, dataset);
  const StagePtr stage = open(dataset);
  if (stage->layout().bytes() > kLargestText)
    fail(ErrorCode::kFormat, "{} in {} is too large for a list", dataset, path_);
  const Array values = evaluate(cast(stage, DType::kF64), {.device = "cpu"}).data;
  return {values.data<double>(), values.data<double>() + values.count()};
}

Stored Hdf5File::stored(const std::string& name, bool salvage) const {
  const std::vector<std::string> parts = find_stack(*this, name);
  std::vector<std::string> names;
  for (const std::string& part : parts) names.push_back(fmt::format("{} in {}", part, path_));
  const auto open_part = [file = *this, parts, names, salvage](int64_t index, bool) {
    const Lock lock;
    const Id id = hdf5::find(file.root_->id, parts[index]);
    Stored stored = hdf5::open_dataset(id, names[index], salvage);
    Layout& layout = stored.layout;
    std::string letters;
    for (const std::string& label : strings_of(attribute_of(id, "DIMENSION_LABELS"))) {
      const char letter = label.size() == 1 ? lower_case(label)[0] : 'i';
      letters += letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : 'I';
    }
    if (letters.find('X') != std::string::npos) set_axes(layout, letters);
    // Fiji's and ilastik's convention, for the last axes.
    const std::vector<double> sizes = file.number_attribute(parts[index], "element_size_um");
    if (sizes.size() == 3 && letters.empty() && layout.ndim() == 3) layout.axes = "ZYX";
    for (size_t i = 0; i < sizes.size() && sizes.size() <= 3; ++i)
      set_voxel_size(layout, "ZYX"[3 - sizes.size() + i], sizes[i]);
    const std::vector<double> own = file.number_attribute(parts[index], "voxel_size_um");
    for (size_t i = 0; i < own.size() && own.size() == letters.size() && letters == layout.axes; ++i)
      set_voxel_size(layout, letters[i], own[i]);
    const std::string note = file.text_attribute(parts[index], "voxelmill_metadata");
    read_metadata_note(note, file.path(), layout);
    if (layout.scan) {
      layout.scan->flats = own_references(file, "/scan/flats", layout, salvage);
      layout.scan->darks = own_references(file, "/scan/darks", layout, salvage);
    }
    return stored;
  };
  Stored stack = parts.size() == 1 ? open_part(0, false) : joined_parts(names, open_part, salvage);
  stack.unread = [file = *this, parts](const Layout& result) {
    std::vector<std::string> kept = parts;
    if (result.scan && result.scan->flats) kept.emplace_back("/scan/flats");
    if (result.scan && result.scan->darks) kept.emplace_back("/scan/darks");
    return dataset_beside(file, kept);
  };
  return stack;
}

StagePtr Hdf5File::open(const std::string& name) const {
  return stage_of(settle_unwritten(stored(name, salvage_), name + " in " + path_, false));
}

Format hdf5_format() {
  const auto open = [](const InputPtr& file, const ReadOptions& options) {
    const Hdf5File whole(file->path(), options.salvage);
    return settle_unwritten(open_with_scan(whole, options.dataset.empty() ? "/" : options.dataset, options.salvage),
                            file->path(), options.salvage);
  };
  return {"HDF5", {".h5", ".hdf5", ".hdf", ".nxs", ".nx", ".ims"}, is_hdf5, open, hdf5::create};
}

}  // namespace voxelmill
