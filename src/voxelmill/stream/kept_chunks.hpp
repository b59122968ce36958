#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "voxelmill/stream/scratch_file.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

/// The chunks of a stage, kept from the first read that needs them to the last. Small chunks are grouped into cells.
/// A cell for which there is no room is computed again, so results never depend on what is kept. Safe from any thread,
/// once it has been told of its reads and its room.
class KeptChunks {
 public:
  /// Cells have about `cell_bytes`, or one chunk if that is more. The stage must outlive every read.
  KeptChunks(const Stage& stage, int64_t cell_bytes);

  int64_t cell_bytes() const { return cell_bytes_; }
  int64_t cell_count() const { return grid_.count(); }
  Box box_of(int64_t cell) const { return grid_[cell]; }
  Shape cells_in(const Box& box) const;
  /// As Stage::cost: the box bears its share of the cells' time, and the memory to compute one.
  Cost cost(const Box& box) const;

  /// A cell is kept if this is above 1, and dropped after that many reads.
  void expect_reads(int64_t cell, int count) { cells_[cell].reads_left = count > 1 ? count : 0; }
  /// Makes room for `count` cells at a time: in up to `memory_bytes` of the host's memory, and beyond that on a disk.
  void make_room(int64_t count, int64_t memory_bytes);
  /// Makes room in the queue's memory for all cells of a box. They lie as in the image, so that a read is one copy.
  /// False if it has no such room.
  bool make_room_on(Queue& queue, const Box& box);
  /// The working memory that the cells take.
  int64_t memory_bytes() const;
  /// Drops the cells that are in memory, and keeps later ones on the disk.
  void give_up_memory();

  /// Computes a cell that will be read, unless another thread does so.
  void fill(Queue& queue, int64_t cell);
  /// As Stage::compute.
  void read(Queue& queue, const Box& box, const Array& out);

 private:
  /// A cell's elements: in memory, or else in the file.
  struct Content {
    Array array;
    int64_t offset = 0;
  };
  using ContentPtr = std::shared_ptr<const Content>;

  struct Cell {
    ContentPtr content;
    int reads_left = 0;
    bool is_busy = false;
  };

  /// Null if there is no room. Its slot is free again when the last pointer goes.
  std::shared_ptr<Content> new_content(const Box& box);
  void compute(Queue& queue, const Box& box, const Array& into) const;
  ContentPtr computed(Queue& queue, int64_t cell);
  /// Null if the cell is not to be kept, or if another thread computes it and `waits` is false.
  ContentPtr obtain(Queue& queue, int64_t cell, bool waits);
  /// False, with nothing done, unless all of these cells are there.
  bool read_from_device(Queue& queue, const Shape& cells, const Box& box, const Array& out);
  void read_part(Queue& queue, int64_t cell, const Box& box, const Array& into);

  const Stage& stage_;
  const Source* source_;  ///< The same, if it is one.
  Shape cell_;
  TileGrid grid_;
  int64_t cell_bytes_;
  Cost cell_cost_;

  mutable std::mutex slots_mutex_;
  Array arena_;
  Shape free_in_arena_, free_in_file_;  ///< Offsets in bytes.
  std::unique_ptr<ScratchFile> file_;
  int64_t file_bytes_ = 0, file_room_bytes_ = 0;
  std::optional<Box> on_device_;  ///< What the arena holds, if it is on a device.
  std::atomic<bool> has_warned_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Cell> cells_;
};

}  // namespace voxelmill
