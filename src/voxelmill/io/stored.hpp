#pragma once
// What every reader returns, and the pieces that readers are made of.

#include <functional>
#include <vector>

#include "voxelmill/io/bytes/stamp.hpp"
#include "voxelmill/stream/stage.hpp"

namespace voxelmill {

class InputFile;

/// An image in storage.
struct Stored {
  Layout layout;
  /// Fills a contiguous host array with a box that is not empty. Called from several threads at once.
  std::function<void(const Box& box, const Array& into)> read;
  /// The piece that must be decoded whole to get any of it. Empty if elements can be read one by one.
  Shape chunk;
  /// Every file that holds a part, if there are several.
  std::vector<std::string> files;
  /// Every file that it depends on, as that was on opening; for Zarr, only the array's description.
  std::vector<FileStamp> stamps;
  /// The positions along the first axis that lack a chunk, in order. See unwritten.hpp.
  Shape unwritten;
  /// Optional: names something in its files that is not read, nor kept in `result`; or gives "".
  std::function<std::string(const Layout& result)> unread;
};

StagePtr stage_of(Stored stored);
/// The images in storage that a stage and its flats and darks are computed from. They live as long as it does.
std::vector<const Stored*> sources_of(const Stage& stage);

/// Calls `check` after every read, also after one that failed, which a change would explain.
Stored checked_after_reads(Stored stored, const std::function<void()>& check);
/// Adds the file's stamp, and makes reads throw once the file has been written to.
Stored watched(Stored stored, const std::shared_ptr<const InputFile>& file);

/// Axis i of the result is axis order[i] of the input.
Stored permuted(Stored stored, const std::vector<int>& order);

/// Fills `into`, which may be strided, with `box` of a grid of chunks. `decode` gets a chunk's box, which may pass the
/// image's edge, and returns an array that starts where the chunk does. It is called from several threads at once.
void gather_chunks(const Box& box, const Array& into, const Shape& chunk,
                   const std::function<Array(const Box& chunk)>& decode);

/// Calls `store` on several threads for each chunk of a tile that starts on the grid, with the chunk's number within
/// the tile, its box in the image, and its elements: contiguous, and filled up with zeros past the image's edge.
void scatter_chunks(const Box& box, const Array& tile, const Shape& chunk,
                    const std::function<void(int64_t index, const Box& place, const Array& elements)>& store);
/// One element, seen at every place of a shape.
Array repeated(const Array& element, const Shape& shape);

using FrameReader = std::function<void(int64_t frame, const Box& box, const Array& into)>;
/// An image whose last `frame_axes` axes are read a frame at a time; frames count in C order.
Stored stack_of_frames(Layout layout, int frame_axes, FrameReader read, Shape frame_chunk = {});

/// For a file that holds only the first `present` frames of `layout`. Throws, saying that it is truncated, unless
/// `salvage` is set; then it warns and returns the layout of those frames.
Layout salvaged(Layout layout, int frame_axes, int64_t present, const std::string& path, bool salvage);

/// A contiguous host array as bytes.
inline std::string_view bytes_of(const Array& array) {
  return {array.data<char>(), static_cast<size_t>(array.bytes())};
}

}  // namespace voxelmill
