#pragma once
// Byte codecs of chunked formats. Every function may be called from any thread.

#include <string>
#include <string_view>

#include "voxelmill/core/array.hpp"

namespace voxelmill {

enum class Codec {
  kZlib,
  kGzip,
  kZstd,
  kBlosc,
  kLzf,
  kSizedLz4,    ///< One LZ4 block after its length, as numcodecs writes.
  kBlockedLz4,  ///< HDF5's filter 32004.
  kBitshuffle,  ///< HDF5's filter 32008, without compression.
  kBitshuffleLz4,
  kBitshuffleZstd,
  kShuffle,  ///< All first bytes of the elements, then all second bytes.
  kCrc32c,   ///< A checksum after the bytes.
  kFletcher32,
};

struct Decoder {
  Codec codec;
  int64_t element_bytes = 1;   ///< For the shuffles.
  int64_t block_elements = 0;  ///< For kBitshuffle; 0 is its default.
};

/// Undoes a codec on an array of bytes. Throws, naming `what`, if they are damaged or give more than `most_bytes`.
Array decode(const Decoder& decoder, const Array& stored, int64_t most_bytes, const std::string& what);

/// Undoes codecs that were applied in this order, and checks that a whole chunk comes out.
Array decode_chunk(const std::vector<Decoder>& decoders, Array stored, DType dtype, const Shape& chunk, bool big_endian,
                   const std::string& what);

struct BloscSettings {
  const char* compressor;
  int level;
  bool shuffles_bits;  ///< Or else bytes.
};
std::string encode_blosc(const BloscSettings& settings, std::string_view bytes, int element_bytes);

/// The most that so many bytes take once they are encoded.
constexpr int64_t encoded_bound(int64_t bytes) { return bytes + bytes / 64 + 1024; }
/// For kZlib, kGzip and kZstd, at a quick level, and for kShuffle.
std::string encode(Codec codec, std::string_view bytes, int element_bytes = 1);

}  // namespace voxelmill
