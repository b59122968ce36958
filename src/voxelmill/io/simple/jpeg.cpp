// JPEG through libjpeg-turbo, turned upright as its EXIF orientation says.
#include <cstdio>
// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
// clang-format off
#include <jerror.h>
// clang-format on

#include <cstdlib>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/simple/picture.hpp"

namespace voxelmill {
namespace {

[[noreturn]] void on_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  fail(ErrorCode::kFormat, "{} is {}: {}", *static_cast<const std::string*>(state->client_data),
       state->err->msg_code == JWRN_JPEG_EOF ? "truncated" : "damaged or of a kind that cannot be read",
       message.data());
}

/// After most warnings libjpeg makes up pixels.
void on_message(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  const bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL || code == JWRN_ADOBE_XFORM;
  if (level < 0 && !harmless) on_error(state);
}

/// Owns libjpeg's state for reading or writing.
template <class State>
struct Jpeg {
  explicit Jpeg(std::string file) : path(std::move(file)) {
    state.err = jpeg_std_error(&errors);
    errors.error_exit = on_error;
    errors.emit_message = on_message;
    state.client_data = &path;
  }
  ~Jpeg() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }
  Jpeg(const Jpeg&) = delete;
  Jpeg& operator=(const Jpeg&) = delete;

  std::string path;
  jpeg_error_mgr errors{};
  State state{};
};

/// From 1 to 8. EXIF is a small TIFF file, whose first directory may hold tag 274.
int exif_orientation(std::string_view marker) {
  if (marker.size() < 14 || !marker.starts_with("Exif")) return 1;
  const std::string_view tiff = marker.substr(6);
  const bool big_endian = tiff[0] == 'M';
  const size_t directory = load<uint32_t>(tiff, 4, big_endian);
  const size_t count = directory + 2 <= tiff.size() ? load<uint16_t>(tiff, directory, big_endian) : 0;
  for (size_t at = directory + 2; at < directory + 2 + 12 * count && at + 12 <= tiff.size(); at += 12) {
    if (load<uint16_t>(tiff, at, big_endian) != 274) continue;
    const bool wide = load<uint16_t>(tiff, at + 2, big_endian) == 4;
    const uint32_t value = wide ? load<uint32_t>(tiff, at + 8, big_endian) : load<uint16_t>(tiff, at + 8, big_endian);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

class JpegReader {
 public:
  explicit JpegReader(const Input& file) : bytes_(file.head(kLargestChunk)), jpeg_(file.path()) {
    jpeg_decompress_struct& state = jpeg_.state;
    jpeg_create_decompress(&state);
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
    jpeg_save_markers(&state, JPEG_APP0 + 1, 65535);
    jpeg_read_header(&state, TRUE);
    const size_t end = bytes_.rfind("\xff\xd9");
    if (end == std::string::npos || end < bytes_.size() - state.src->bytes_in_buffer) {
      fail(ErrorCode::kFormat, "{} is truncated: it has no end marker; copy it again", file.path());
    }
    for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr && turn_ == 1; marker = marker->next) {
      turn_ = exif_orientation({reinterpret_cast<const char*>(marker->data), marker->data_length});
    }
  }

  Layout layout() const {
    const int64_t height = jpeg_.state.image_height, width = jpeg_.state.image_width;
    return picture_layout(DType::kU8, turn_ > 4 ? width : height, turn_ > 4 ? height : width,
                          jpeg_.state.num_components);
  }

  Array decode() {
    jpeg_decompress_struct& state = jpeg_.state;
    jpeg_start_decompress(&state);
    Array pixels = Array::empty(DType::kU8, {state.output_height, state.output_width, state.output_components});
    while (state.output_scanline < state.output_height) {
      auto* row = pixels.data<JSAMPLE>() + state.output_scanline * pixels.strides()[0];
      jpeg_read_scanlines(&state, &row, 1);
    }
    if (turn_ > 4) pixels = pixels.transpose({1, 0, 2});
    if (turn_ % 4 == 2 || turn_ % 4 == 3) pixels = pixels.flip(1);
    if (turn_ % 4 == 3 || turn_ % 4 == 0) pixels = pixels.flip(0);
    return pixels;
  }

 private:
  std::string bytes_;
  Jpeg<jpeg_decompress_struct> jpeg_;
  int turn_ = 1;
};

Stored open_jpeg(const InputPtr& file, const ReadOptions&) {
  return picture_source(*file, JpegReader(*file).layout(), [file] { return JpegReader(*file).decode(); });
}

std::string encode_jpeg(const Array& pixels, const std::string& path, const WriteOptions& options) {
  unsigned char* bytes = nullptr;
  unsigned long size = 0;  // NOLINT(google-runtime-int): libjpeg's type
  Jpeg<jpeg_compress_struct> jpeg(path);
  jpeg_compress_struct& state = jpeg.state;
  jpeg_create_compress(&state);
  jpeg_mem_dest(&state, &bytes, &size);
  state.image_height = pixels.shape(0);
  state.image_width = pixels.shape(1);
  state.input_components = static_cast<int>(pixels.shape(2));
  state.in_color_space = pixels.shape(2) == 3 ? JCS_RGB : JCS_GRAYSCALE;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, options.quality, TRUE);
  // Colour at full resolution: stains are often a pixel wide.
  state.comp_info[0].h_samp_factor = state.comp_info[0].v_samp_factor = 1;
  jpeg_start_compress(&state, TRUE);
  const std::string comment = provenance(options).substr(0, 65000);
  jpeg_write_marker(&state, JPEG_COM, reinterpret_cast<const JOCTET*>(comment.data()), comment.size());
  while (state.next_scanline < state.image_height) {
    auto* row = pixels[state.next_scanline].data<JSAMPLE>();
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  const std::unique_ptr<unsigned char, void (*)(void*)> owner(bytes, std::free);
  return {reinterpret_cast<const char*>(bytes), size};
}

std::unique_ptr<Sink> create_jpeg(const std::string& path, const Layout& layout, const WriteOptions& options) {
  return picture_sink(path, layout, options, {"JPEG", {DType::kU8}, {1, 3}, JPEG_MAX_DIMENSION},
                      [=](const Array& pixels) { return encode_jpeg(pixels, path, options); });
}

bool is_jpeg(std::string_view head, const Input&) { return head.starts_with("\xff\xd8\xff"); }

}  // namespace

Format jpeg_format() { return {"JPEG", {".jpg", ".jpeg"}, is_jpeg, open_jpeg, create_jpeg}; }

}  // namespace voxelmill
