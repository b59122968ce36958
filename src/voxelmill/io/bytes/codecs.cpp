#include "voxelmill/io/bytes/codecs.hpp"

#include <blosc.h>
#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>
extern "C" {
#include <lzf.h>
}

#include <boost/crc.hpp>
#include <climits>
#include <cstring>
#include <memory>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/bytes/raw.hpp"

namespace voxelmill {
namespace {

// Each decoder returns the bytes that it put into `out`, or kDamaged.
constexpr int64_t kDamaged = -1;

int64_t inflate_bytes(std::string_view in, char* out, int64_t room, bool gzip) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  size_t size = 0;
  const auto run = gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress;
  const bool good = run(state.get(), in.data(), in.size(), out, room, &size) == LIBDEFLATE_SUCCESS;
  return good ? static_cast<int64_t>(size) : kDamaged;
}

int64_t unzstd(std::string_view in, char* out, int64_t room) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const size_t size = ZSTD_decompressDCtx(state.get(), out, room, in.data(), in.size());
  return ZSTD_isError(size) != 0 ? kDamaged : static_cast<int64_t>(size);
}

int64_t unlz4(std::string_view in, char* out, int64_t room) {
  if (in.size() > INT_MAX || room > INT_MAX) return kDamaged;
  return std::max<int64_t>(LZ4_decompress_safe(in.data(), out, static_cast<int>(in.size()), static_cast<int>(room)),
                           kDamaged);
}

int64_t unblosc(std::string_view in, char* out, int64_t room) {
  size_t size = 0;
  if (in.size() < BLOSC_MIN_HEADER_LENGTH) return kDamaged;
  const size_t stored = load<uint32_t>(in, 12);
  if (stored > in.size() || blosc_cbuffer_validate(in.data(), stored, &size) != 0) return kDamaged;
  if (size > static_cast<size_t>(room)) return kDamaged;
  return std::max<int64_t>(blosc_decompress_ctx(in.data(), out, size, 1), kDamaged);
}

int64_t unlzf(std::string_view in, char* out, int64_t room) {
  if (in.empty() || in.size() > UINT_MAX || room > UINT_MAX) return kDamaged;
  const unsigned size = lzf_decompress(in.data(), in.size(), out, room);
  return size == 0 ? kDamaged : int64_t{size};
}

template <int kWidth>
void interleave(const char* __restrict in, char* __restrict out, int64_t count) {
  // Whole groups let the compiler use vectors.
  constexpr int kGroup = 16;
  int64_t i = 0;
  for (; i + kGroup <= count; i += kGroup) {
    for (int j = 0; j < kGroup; ++j) {
#pragma GCC unroll 8
      for (int byte = 0; byte < kWidth; ++byte) out[(i + j) * kWidth + byte] = in[byte * count + i + j];
    }
  }
  for (; i < count; ++i) {
    for (int byte = 0; byte < kWidth; ++byte) out[i * kWidth + byte] = in[byte * count + i];
  }
}

int64_t unshuffle(std::string_view in, char* out, int64_t room, int64_t width) {
  if (std::ssize(in) > room) return kDamaged;
  const int64_t count = std::ssize(in) / width;
  if (width == 2) {
    interleave<2>(in.data(), out, count);
  } else if (width == 4) {
    interleave<4>(in.data(), out, count);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t byte = 0; byte < width; ++byte) out[i * width + byte] = in[byte * count + i];
    }
  }
  in.copy(out + count * width, std::string_view::npos, count * width);
  return std::ssize(in);
}

/// Turns one plane of `count` bits for each bit of an element into `count` elements. Overwrites `planes`.
void unshuffle_bits(char* planes, char* scratch, char* out, int64_t count, int64_t width) {
  for (int64_t byte = 0; byte < width; ++byte) interleave<8>(planes + byte * count, scratch + byte * count, count / 8);
  for (int64_t at = 0; at < count * width; at += 8) {
    // The transpose of an 8 by 8 matrix of bits, by swapping ever larger blocks.
    uint64_t bits = 0;
    std::memcpy(&bits, scratch + at, 8);
    const auto swap = [&bits](int shift, uint64_t mask) {
      const uint64_t differing = (bits ^ (bits >> shift)) & mask;
      bits ^= differing ^ (differing << shift);
    };
    swap(7, 0x00aa00aa00aa00aa);
    swap(14, 0x0000cccc0000cccc);
    swap(28, 0x00000000f0f0f0f0);
    std::memcpy(planes + at, &bits, 8);
  }
  unshuffle({planes, static_cast<size_t>(count * width)}, out, count * width, width);
}

/// Takes a block that follows its big-endian length off the front of `in`.
bool take_block(std::string_view& in, std::string_view& block) {
  if (in.size() < 4 || load<uint32_t>(in, 0, true) > in.size() - 4) return false;
  block = in.substr(4, load<uint32_t>(in, 0, true));
  in.remove_prefix(4 + block.size());
  return true;
}

int64_t unbitshuffle(std::string_view in, char* out, int64_t room, const Decoder& decoder) {
  const int64_t width = decoder.element_bytes;
  int64_t total = std::ssize(in), block = decoder.block_elements;
  if (decoder.codec != Codec::kBitshuffle) {
    if (in.size() < 12) return kDamaged;
    total = load<int64_t>(in, 0, true);
    block = load<uint32_t>(in, 8, true) / width;
    in.remove_prefix(12);
  }
  if (block == 0) block = std::max<int64_t>(8192 / width / 8 * 8, 128);
  if (total < 0 || total > room || total % width != 0 || block % 8 != 0) return kDamaged;
  const int64_t grouped = total / width / 8 * 8, largest = std::min(block, grouped) * width;
  const Array scratch = Array::empty(DType::kU8, {2 * largest});
  char* planes = scratch.data<char>();
  for (int64_t done = 0; done < grouped; done += block) {
    const int64_t count = std::min(block, grouped - done), bytes = count * width;
    std::string_view packed;
    if (decoder.codec == Codec::kBitshuffle) {
      in.remove_prefix(in.copy(planes, bytes));
    } else if (!take_block(in, packed) ||
               (decoder.codec == Codec::kBitshuffleLz4 ? unlz4 : unzstd)(packed, planes, bytes) != bytes) {
      return kDamaged;
    }
    unshuffle_bits(planes, planes + largest, out + done * width, count, width);
  }
  const size_t rest = total - grouped * width;
  return in.copy(out + grouped * width, rest) == rest ? total : kDamaged;
}

int64_t unlz4_blocks(std::string_view in, char* out, int64_t room) {
  if (in.size() < 12) return kDamaged;
  const int64_t total = load<int64_t>(in, 0, true), block = load<uint32_t>(in, 8, true);
  if (total < 0 || total > room || block == 0) return kDamaged;
  in.remove_prefix(12);
  for (int64_t done = 0; done < total; done += block) {
    const int64_t bytes = std::min(block, total - done);
    std::string_view packed;
    if (!take_block(in, packed)) return kDamaged;
    if (std::ssize(packed) == bytes) {
      packed.copy(out + done, bytes);
    } else if (unlz4(packed, out + done, bytes) != bytes) {
      return kDamaged;
    }
  }
  return total;
}

uint32_t crc32c(std::string_view bytes) {
  return boost::crc<32, 0x1edc6f41, ~0U, ~0U, true, true>(bytes.data(), bytes.size());
}

/// HDF5 sums big-endian words modulo 65535, and may write a sum of zero as 65535.
bool fletcher32_matches(std::string_view bytes, uint32_t stored) {
  uint64_t low = 0, high = 0;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    low += static_cast<uint8_t>(bytes[at]) * 256U + (at + 1 < bytes.size() ? static_cast<uint8_t>(bytes[at + 1]) : 0U);
    high += low;
    if (at % (1 << 20) == 0) low %= 65535, high %= 65535;
  }
  return low % 65535 == (stored & 65535U) % 65535 && high % 65535 == (stored >> 16) % 65535;
}

int64_t decode_into(const Decoder& decoder, std::string_view in, char* out, int64_t room) {
  switch (decoder.codec) {
    case Codec::kZlib:
    case Codec::kGzip:
      return inflate_bytes(in, out, room, decoder.codec == Codec::kGzip);
    case Codec::kZstd:
      return unzstd(in, out, room);
    case Codec::kBlosc:
      return unblosc(in, out, room);
    case Codec::kLzf:
      return unlzf(in, out, room);
    case Codec::kSizedLz4:
      return in.size() < 4 ? kDamaged : unlz4(in.substr(4), out, room);
    case Codec::kBlockedLz4:
      return unlz4_blocks(in, out, room);
    case Codec::kShuffle:
      return unshuffle(in, out, room, decoder.element_bytes);
    default:
      return unbitshuffle(in, out, room, decoder);
  }
}

}  // namespace

Array decode(const Decoder& decoder, const Array& stored, int64_t most_bytes, const std::string& what) {
  const std::string_view in = bytes_of(stored);
  if (decoder.codec == Codec::kCrc32c || decoder.codec == Codec::kFletcher32) {
    if (in.size() >= 4) {
      const std::string_view body = in.substr(0, in.size() - 4);
      const auto sum = load<uint32_t>(in, body.size());
      if (decoder.codec == Codec::kCrc32c ? crc32c(body) == sum : fletcher32_matches(body, sum)) {
        return stored.slice(0, 0, std::ssize(body));
      }
    }
    fail(ErrorCode::kFormat, "{} is truncated or damaged: its checksum is wrong", what);
  }
  const Array out = Array::empty(DType::kU8, {most_bytes});
  const bool sane = decoder.element_bytes > 0 && decoder.element_bytes < 1 << 16 && decoder.block_elements >= 0;
  const int64_t size = sane ? decode_into(decoder, in, out.data<char>(), most_bytes) : kDamaged;
  if (size == kDamaged) fail(ErrorCode::kFormat, "{} is truncated or damaged: it cannot be decompressed", what);
  return out.slice(0, 0, size);
}

Array decode_chunk(const std::vector<Decoder>& decoders, Array stored, DType dtype, const Shape& chunk, bool big_endian,
                   const std::string& what) {
  const int64_t bytes = element_count(chunk) * size_of(dtype);
  if (!decoders.empty()) check_claim(what, bytes, stored.bytes());
  for (auto decoder = decoders.rbegin(); decoder != decoders.rend(); ++decoder) {
    // What one codec hands to the next may be a little longer than the chunk.
    stored = decode(*decoder, stored, decoder + 1 == decoders.rend() ? bytes : encoded_bound(bytes), what);
  }
  if (stored.bytes() != bytes) {
    fail(ErrorCode::kFormat, "{} is truncated or damaged: it holds {} bytes, not {}", what, stored.bytes(), bytes);
  }
  Array elements = stored.reinterpret(dtype, chunk);
  if (big_endian) swap_bytes(elements);
  return elements;
}

std::string encode_blosc(const BloscSettings& settings, std::string_view bytes, int element_bytes) {
  std::string out(bytes.size() + BLOSC_MAX_OVERHEAD, '\0');
  const int size =
      blosc_compress_ctx(settings.level, settings.shuffles_bits ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE, element_bytes,
                         bytes.size(), bytes.data(), out.data(), out.size(), settings.compressor, 0, 1);
  if (size <= 0) fail(ErrorCode::kMemory, "a piece of {} bytes could not be compressed", bytes.size());
  out.resize(size);
  return out;
}

std::string encode(Codec codec, std::string_view bytes, int element_bytes) {
  std::string out(encoded_bound(std::ssize(bytes)), '\0');
  int64_t size = 0;
  if (codec == Codec::kZstd) {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> state(ZSTD_createCCtx(), ZSTD_freeCCtx);
    if (!state) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(state.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(state.get(), ZSTD_c_checksumFlag, 1);
    size = static_cast<int64_t>(ZSTD_compress2(state.get(), out.data(), out.size(), bytes.data(), bytes.size()));
  } else if (codec == Codec::kShuffle) {
    const size_t count = bytes.size() / element_bytes;
    for (int byte = 0; byte < element_bytes; ++byte) {
      for (size_t i = 0; i < count; ++i) out[byte * count + i] = bytes[i * element_bytes + byte];
    }
    size = std::ssize(bytes);
  } else {
    const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> state(
        libdeflate_alloc_compressor(1), libdeflate_free_compressor);
    if (!state) throw std::bad_alloc();
    const auto run = codec == Codec::kGzip ? libdeflate_gzip_compress : libdeflate_zlib_compress;
    size = static_cast<int64_t>(run(state.get(), bytes.data(), bytes.size(), out.data(), out.size()));
  }
  if (size <= 0) fail(ErrorCode::kMemory, "a piece of {} bytes could not be compressed", bytes.size());
  out.resize(size);
  return out;
}

}  // namespace voxelmill
