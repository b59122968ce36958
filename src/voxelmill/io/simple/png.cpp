// PNG through libpng. Gamma, transparency and significant bits are not applied: values come as stored.
#include <png.h>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/simple/picture.hpp"

namespace voxelmill {
namespace {

[[noreturn]] void on_error(png_structp png, png_const_charp message) {
  fail(ErrorCode::kFormat, "{} is damaged: {}", *static_cast<const std::string*>(png_get_error_ptr(png)), message);
}

void on_warning(png_structp, png_const_charp) {}

/// Owns libpng's state, for reading or writing.
struct Png {
  Png(std::string file, bool for_writing) : path(std::move(file)), writes(for_writing) {
    png =
        (writes ? png_create_write_struct : png_create_read_struct)(PNG_LIBPNG_VER_STRING, &path, on_error, on_warning);
    info = png_create_info_struct(png);
    if (info == nullptr) throw std::bad_alloc();
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  }
  ~Png() { writes ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr); }
  Png(const Png&) = delete;
  Png& operator=(const Png&) = delete;

  std::string path;
  bool writes;
  png_structp png;
  png_infop info;
};

class PngReader {
 public:
  PngReader(const Input& file, bool apply_palette) : file_(file), state_(file.path(), false) {
    png_set_read_fn(state_.png, this, [](png_structp png, png_bytep into, size_t bytes) {
      auto& self = *static_cast<PngReader*>(png_get_io_ptr(png));
      self.file_.read(self.position_, into, static_cast<int64_t>(bytes));
      self.position_ += static_cast<int64_t>(bytes);
    });
    // Text and profiles are of no use here, and may be large.
    png_set_keep_unknown_chunks(state_.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(state_.png, state_.info);
    expands_ = apply_palette && png_get_color_type(state_.png, state_.info) == PNG_COLOR_TYPE_PALETTE;
  }

  Layout layout() const {
    return picture_layout(png_get_bit_depth(state_.png, state_.info) == 16 ? DType::kU16 : DType::kU8,
                          png_get_image_height(state_.png, state_.info), png_get_image_width(state_.png, state_.info),
                          expands_ ? 3 : png_get_channels(state_.png, state_.info));
  }

  /// Whether the stored values are other than the greys that they stand for.
  bool has_colored_palette() const {
    png_colorp colors = nullptr;
    int count = 0;
    if (png_get_color_type(state_.png, state_.info) != PNG_COLOR_TYPE_PALETTE) return false;
    png_get_PLTE(state_.png, state_.info, &colors, &count);
    for (int i = 0; i < count; ++i) {
      if (colors[i].red != i || colors[i].green != i || colors[i].blue != i) return true;
    }
    return false;
  }

  Array decode() {
    const Layout wanted = layout();
    if (expands_) png_set_palette_to_rgb(state_.png);
    png_set_packing(state_.png);
    png_set_swap(state_.png);
    const int passes = png_set_interlace_handling(state_.png);
    png_read_update_info(state_.png, state_.info);
    Array pixels =
        Array::empty(wanted.dtype, {wanted.shape[0], wanted.shape[1], png_get_channels(state_.png, state_.info)});
    for (int64_t row = 0; row < passes * wanted.shape[0]; ++row) {
      png_read_row(state_.png, pixels.data<png_byte>() + row % wanted.shape[0] * pixels.strides()[0], nullptr);
    }
    png_read_end(state_.png, nullptr);
    return pixels;
  }

 private:
  const Input& file_;
  Png state_;
  int64_t position_ = 0;
  bool expands_ = false;
};

/// Throws if the file ends before its last chunk, or is an animation.
void check_chunks(const Input& file) {
  const bool ends_well = file.size() > 20 && file.text(file.size() - 8, 4) == "IEND";
  for (int64_t at = 8;;) {
    const std::string head = file.text(at, 8), name = head.substr(4);
    if (name == "acTL") fail(ErrorCode::kFormat, "{} is an animated PNG; save its frames as files", file.path());
    if (name == "IEND" || (name == "IDAT" && ends_well)) return;
    at += 12 + int64_t{load<uint32_t>(head, 0, true)};
  }
}

Stored open_png(const InputPtr& file, const ReadOptions& options) {
  check_chunks(*file);
  const bool colors = options.dataset == "colors";
  const PngReader header(*file, colors);
  if (options.dataset.empty() && header.has_colored_palette()) {
    warn(file->path() + " has a palette, and its indices are read; --dataset (dataset=) colors or indices chooses");
  }
  if (!options.dataset.empty() && !colors && options.dataset != "indices") {
    list_choices(file->path(), {{"indices", header.layout().shape}, {"colors", header.layout().shape}},
                 options.dataset);
  }
  return picture_source(*file, header.layout(), [file, colors] { return PngReader(*file, colors).decode(); });
}

std::string encode_png(const Array& pixels, const std::string& path, std::string software) {
  const Png state(path, true);
  std::string bytes;
  const auto append = [](png_structp png, png_bytep from, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(from), count);
  };
  png_set_write_fn(state.png, &bytes, append, [](png_structp) {});
  constexpr std::array kTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  png_set_IHDR(state.png, state.info, pixels.shape(1), pixels.shape(0), 8 * size_of(pixels.dtype()),
               kTypes[pixels.shape(2) - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  std::string key = "Software";
  const png_text text{.compression = PNG_TEXT_COMPRESSION_NONE, .key = key.data(), .text = software.data()};
  png_set_text(state.png, state.info, &text, 1);
  png_set_compression_level(state.png, 2);
  png_write_info(state.png, state.info);
  png_set_swap(state.png);
  for (int64_t row = 0; row < pixels.shape(0); ++row) png_write_row(state.png, pixels[row].data<png_byte>());
  png_write_end(state.png, nullptr);
  return bytes;
}

std::unique_ptr<Sink> create_png(const std::string& path, const Layout& layout, const WriteOptions& options) {
  return picture_sink(path, layout, options, {"PNG", {DType::kU8, DType::kU16}, {1, 2, 3, 4}, PNG_UINT_31_MAX},
                      [=](const Array& pixels) { return encode_png(pixels, path, provenance(options)); });
}

bool is_png(std::string_view head, const Input&) { return head.starts_with("\x89PNG\r\n\x1a\n"); }

}  // namespace

Format png_format() { return {"PNG", {".png"}, is_png, open_png, create_png}; }

}  // namespace voxelmill
