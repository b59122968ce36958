// Writes the dataset /data. The library writes the metadata; pixels are compressed and written outside its lock.
#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/codecs.hpp"
#include "voxelmill/io/bytes/raw.hpp"
#include "voxelmill/io/hdf5/library.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/metadata_json.hpp"
#include "voxelmill/stream/evaluate.hpp"
#include "voxelmill/stream/region.hpp"

namespace voxelmill::hdf5 {
namespace {

constexpr int64_t kChunkBytes = 1 << 21;
constexpr H5Z_filter_t kZstdFilter = 32015;

bool is_compressed(const Layout& layout, const WriteOptions& options) {
  return options.compression > Compression::kNone && layout.ndim() > 0 && layout.bytes() > 0;
}

class Hdf5Sink : public Sink {
 public:
  Hdf5Sink(const std::string& path, const Layout& layout, const WriteOptions& options)
      : layout_(layout),
        codec_(options.compression == Compression::kZstd ? Codec::kZstd : Codec::kZlib),
        draft_(path, options.overwrite, is_compressed(layout, options) ? 0 : layout.bytes()) {
    start_file(options);
    if (layout.scan) {
      write_references("flats", layout.scan->flats);
      write_references("darks", layout.scan->darks);
    }
    if (!chunk_.empty()) return;
    // The library truncated the file, so ext4 writes all of it out when the library closes it: best while it is empty.
    close();
    draft_.will_reach(offset_ + layout.bytes());
  }

  Shape granule() const override { return chunk_; }

  void write(const Box& box, const Array& tile) override {
    write_in_turn(box, tile, [](const std::function<void()>& body) { body(); });
  }

  void write_in_turn(const Box& box, const Array& tile, const Turn& turn) override {
    if (chunk_.empty()) return write_raw(draft_, offset_, layout_, box, tile);
    std::vector<std::pair<Shape, std::string>> chunks(TileGrid(box.size, chunk_).count());
    scatter_chunks(box, tile, chunk_, [&](int64_t index, const Box& place, const Array& elements) {
      chunks[index] = {place.start,
                       encode(codec_, encode(Codec::kShuffle, bytes_of(elements), size_of(layout_.dtype)))};
    });
    turn([&] {
      const Lock lock;
      for (const auto& [start, bytes] : chunks)
        check(H5Dwrite_chunk(dataset_, H5P_DEFAULT, 0, sizes(start).data(), bytes.size(), bytes.data()));
    });
    draft_.start_flush();
  }

  void commit() override {
    if (file_.valid()) close();
    draft_.commit();
  }

 private:
  void start_file(const WriteOptions& options) {
    const Layout& layout = layout_;
    const Lock lock;
    const Id access = file_access(), making(H5Pcreate(H5P_FILE_CREATE)), creation(H5Pcreate(H5P_DATASET_CREATE));
    for (const hid_t properties : {hid_t{making}, hid_t{creation}}) H5Pset_obj_track_times(properties, false);
    file_ = Id(H5Fcreate(draft_.draft_path().c_str(), H5F_ACC_TRUNC, making, access));
    check(file_);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    if (is_compressed(layout, options)) {
      // One frame a chunk, or a band of a large one.
      const int frame_axes = std::min(layout.ndim(), layout.axes.ends_with('S') ? 3 : 2);
      const int64_t frame = element_count({layout.shape.end() - frame_axes, layout.shape.end()});
      chunk_ = contiguous_tile(layout.shape, std::clamp<int64_t>(frame, 4096, kChunkBytes / size_of(layout.dtype)));
      H5Pset_chunk(creation, layout.ndim(), sizes(chunk_).data());
      H5Pset_shuffle(creation);
      codec_ == Codec::kZstd ? H5Pset_filter(creation, kZstdFilter, H5Z_FLAG_OPTIONAL, 0, nullptr)
                             : H5Pset_deflate(creation, 1);
    } else {
      H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    }
    const Id type = type_of(layout.dtype), space(H5Screate_simple(layout.ndim(), sizes(layout.shape).data(), nullptr));
    dataset_ = Id(H5Dcreate2(file_, "data", type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    check(dataset_);
    describe(options);
    offset_ = static_cast<int64_t>(H5Dget_offset(dataset_));
  }

  /// The lock is not held while a frame is computed, since that may read HDF5 on other threads.
  void write_references(const std::string& name, const StagePtr& frames) const {
    if (!frames) return;
    const Shape& shape = frames->layout().shape;
    Id dataset;
    {
      const Lock lock;
      const Id links(H5Pcreate(H5P_LINK_CREATE)), space(H5Screate_simple(layout_.ndim(), sizes(shape).data(), nullptr));
      const Id creation(H5Pcreate(H5P_DATASET_CREATE));
      H5Pset_obj_track_times(creation, false);
      H5Pset_create_intermediate_group(links, 1);
      dataset = Id(H5Dcreate2(file_, ("scan/" + name).c_str(), type_of(frames->layout().dtype), space, links, creation,
                              H5P_DEFAULT));
      check(dataset);
    }
    const TileGrid tiles(shape, contiguous_tile(shape, kChunkBytes));
    for (int64_t index = 0; index < tiles.count(); ++index) {
      const Box box = tiles[index];
      const Array tile = evaluate(region(frames, box), {.device = "cpu"}).data;
      const Lock lock;
      const Id place(H5Dget_space(dataset)), own(H5Screate_simple(box.ndim(), sizes(box.size).data(), nullptr));
      check(H5Sselect_hyperslab(place, H5S_SELECT_SET, sizes(box.start).data(), nullptr, sizes(box.size).data(),
                                nullptr));
      check(H5Dwrite(dataset, type_of(tile.dtype()), own, place, H5P_DEFAULT, tile.data()));
    }
  }

  void close() {
    const Lock lock;
    dataset_ = {};
    check(H5Fflush(file_, H5F_SCOPE_LOCAL));
    file_ = {};
  }

  void check(int64_t status) const {
    if (status < 0) fail(ErrorCode::kFile, "cannot write {}: {}", draft_.path(), last_error());
  }

  void attach(const Id& object, const char* name, hid_t type, const Shape& shape, const void* values) const {
    const Id space(H5Screate_simple(static_cast<int>(shape.size()), sizes(shape).data(), nullptr));
    check(H5Awrite(Id(H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT)), type, values));
  }

  void describe(const WriteOptions& options) const {
    const Id text(H5Tcopy(H5T_C_S1));
    H5Tset_size(text, H5T_VARIABLE);
    const std::string creator = provenance(options);
    for (const auto& [name, value] : {std::pair{"creator", creator.c_str()}, {"signal", "data"}})
      attach(file_, name, text, {}, &value);
    const int format = 1;
    attach(file_, "voxelmill_format", H5T_NATIVE_INT, {}, &format);
    if (const std::string note = metadata_note(layout_, true); !note.empty()) {
      const char* value = note.c_str();
      attach(dataset_, "voxelmill_metadata", text, {}, static_cast<const void*>(&value));
    }
    if (layout_.ndim() == 0) return;
    std::vector<std::string> labels;
    std::vector<const char*> pointers;
    std::vector<double> own, spatial;
    for (const char axis : layout_.axes) {
      labels.push_back(lower_case({&axis, 1}));
      own.push_back(layout_.voxel_size_um.contains(axis) ? layout_.voxel_size_um.at(axis) : 0);
    }
    for (const std::string& label : labels) pointers.push_back(label.c_str());
    for (const char axis : {'Z', 'Y', 'X'}) {
      if (layout_.voxel_size_um.contains(axis)) spatial.push_back(layout_.voxel_size_um.at(axis));
    }
    attach(dataset_, "DIMENSION_LABELS", text, {layout_.ndim()}, pointers.data());
    if (!layout_.voxel_size_um.empty())
      attach(dataset_, "voxel_size_um", H5T_NATIVE_DOUBLE, {layout_.ndim()}, own.data());
    if (spatial.size() == 3) attach(dataset_, "element_size_um", H5T_NATIVE_DOUBLE, {3}, spatial.data());
  }

  Layout layout_;
  Codec codec_;
  PendingFile draft_;
  Id file_;
  Id dataset_;
  Shape chunk_;  ///< Empty if the pixels lie in one stretch, from offset_.
  int64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<Sink> create(const std::string& path, const Layout& layout, const WriteOptions& options) {
  return std::make_unique<Hdf5Sink>(path, layout, options);
}

}  // namespace voxelmill::hdf5
