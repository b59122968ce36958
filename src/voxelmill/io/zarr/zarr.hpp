#pragma once
// Zarr 2 and 3, and the OME-Zarr images in them.

#include <filesystem>
#include <set>

#include "voxelmill/io/io.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill {

struct BloscSettings;

/// Whether a folder is an array or a group.
bool is_zarr(const std::string& folder);
/// An array; or in a group, the only array or the finest level of the only image.
Stored open_zarr(const std::string& folder, const ReadOptions& options);
/// A folder that is itself an array. If we wrote it, a chunk may be missing only with `salvage`.
Stored open_zarr_array(const std::string& folder, bool salvage = false);
/// An array of a store whose description is not among the files `read`, or "". The coarser levels of an image count
/// as read with its finest.
std::string unread_zarr_array(const std::filesystem::path& store, const std::set<std::filesystem::path>& read);

std::unique_ptr<Sink> create_zarr(const std::string& path, const Layout& layout, const WriteOptions& options);

/// Writes OME-Zarr 0.4 or 0.5, whose axes must be in the order T, C, Z, Y, X: others are stored so, and noted, so that
/// they are read back as they were. What has more or fewer axes than that allows is a plain array. It keeps no state,
/// so many processes may write one image.
class ZarrWriter {
 public:
  /// Stores a file under its name within `folder`. Called from several threads at once.
  using Put = std::function<void(const std::string& name, std::string_view content)>;

  ZarrWriter(std::string folder, Layout layout, WriteOptions options, Put put);

  /// Tiles start at multiples of this.
  Shape chunk() const;
  /// The files that hold a tile.
  std::vector<std::string> files_of(const Box& box) const;
  /// Also writes the chunks of coarser levels, down to 256 pixels a side, that lie wholly within the tile.
  void write(const Box& box, const Array& tile) const;
  /// Once every tile is there: writes the other chunks of those levels, and the metadata.
  void finish() const;

 private:
  struct Level {
    Shape shape, chunk;
  };

  /// In Zarr 3, where what is called a chunk here is a shard of inner chunks.
  bool is_sharded() const { return options_.zarr_version == 3 && layout_.ndim() > 0; }
  Shape inner_chunk_of(const Shape& shard) const;
  BloscSettings blosc() const;
  std::string encoded(const Array& elements) const;
  std::string encoded_shard(const Array& elements) const;
  Box stored_box(const Box& box) const;
  std::string prefix(int level) const;
  std::string chunk_name(int level, const Box& place, const Shape& chunk) const;
  /// What a box of a level is made from, in the level before.
  Box finer_box(int level, Box box) const;
  /// The whole chunks of a level that a box of the level before is enough for. It may be empty.
  Box chunks_made_by(int level, Box finer) const;
  void write_chunks(int level, const Box& box, const Array& tile) const;
  void write_from(int level, Box box, Array pixels) const;
  void complete_level(int level) const;
  void describe_array(int level, const Shape& shape, const Shape& chunk) const;
  void describe_image(int levels) const;

  std::string folder_;
  Layout layout_;
  WriteOptions options_;
  Put put_;
  std::string ome_axes_;    ///< As stored, or "" for a plain array.
  std::vector<int> order_;  ///< Stored axis i is the image's axis order_[i].
  Shape shape_;             ///< As stored.
  Shape chunk_, inner_chunk_;
  std::vector<Level> levels_;  ///< Of the pyramid, finest first.
};

/// An entry of a folder that is no part of a Zarr store, or "".
std::string zarr_stranger(const std::string& folder);

}  // namespace voxelmill
