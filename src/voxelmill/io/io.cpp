#include "voxelmill/io/io.hpp"

#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/options.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/inflated.hpp"
#include "voxelmill/io/folder.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/in_place.hpp"
#include "voxelmill/io/name_axes.hpp"
#include "voxelmill/io/scan/scanners.hpp"
#include "voxelmill/io/text/tile_list.hpp"
#include "voxelmill/io/tile_files.hpp"
#include "voxelmill/io/zarr/zarr.hpp"
#include "voxelmill/stream/evaluate.hpp"

namespace voxelmill {
namespace {

const std::vector<Format>& formats() {
  static const std::vector<Format> kFormats = {tiff_format(), png_format(),  jpeg_format(), npy_format(), npz_format(),
                                               exr_format(),  hdf5_format(), edf_format(),  czi_format(), nd2_format(),
                                               lif_format(),  dm_format(),   txrm_format(), mrc_format()};
  return kFormats;
}

const Format* format_by_content(const Input& file) {
  const std::string head = file.head(1024);
  for (const Format& format : formats()) {
    if (format.recognises(head, file)) return &format;
  }
  return nullptr;
}

const Format* format_by_ending(const std::string& path) {
  const std::string lowered = lower_case(path);
  for (const Format& format : formats()) {
    for (const std::string_view ending : format.endings) {
      if (lowered.ends_with(ending)) return &format;
    }
  }
  return nullptr;
}

[[noreturn]] void refuse_content(const Input& file) {
  if (file.size() == 0) fail(ErrorCode::kFormat, "{} is empty", file.path());
  const std::string head = lower_case(file.head(256));
  if (head.find("<html") != std::string::npos || head.find("<!doctype html") != std::string::npos) {
    fail(ErrorCode::kFormat, "{} is a web page (HTML), not an image; download it again", file.path());
  }
  if (head.starts_with("\x0e\x03\x13\x01")) {
    fail(ErrorCode::kFormat, "{} is HDF4, which cannot be read; convert it with h4toh5", file.path());
  }
  if (head.starts_with("version https://git-lfs")) {
    fail(ErrorCode::kFormat, "{} is a Git LFS pointer, not an image; run git lfs pull", file.path());
  }
  std::vector<std::string> names;
  for (const Format& format : formats()) names.emplace_back(format.name);
  fail(ErrorCode::kFormat, "{} is {}in an unknown format; those that can be read are {} and Zarr", file.path(),
       format_by_ending(file.path()) != nullptr ? "truncated, damaged or " : "", join(names, ", "));
}

}  // namespace

void ReadOptions::describe(OptionList& list) {
  list.add("dataset", dataset, "Which array to read from a file that holds several");
  list.add("axes", axes, "What the axes mean, such as ZYX or YXS, where the file does not say or is wrong");
  list.add("salvage", salvage, "Read the whole frames of a truncated or unfinished file");
}

void WriteOptions::describe(OptionList& list) {
  list.add("overwrite", overwrite, "Replace an existing output");
  list.add("compression", compression, {"auto", "none", "deflate", "zstd"},
           "For TIFF, HDF5 and Zarr; auto compresses only Zarr");
  list.add("zarr_version", zarr_version, "2 writes OME-Zarr 0.4, and 3 writes OME-Zarr 0.5 with shards")
      .at_least(2)
      .at_most(3);
  list.add("quality", quality, "For JPEG").at_least(1).at_most(100);
}

Stored open_file(const std::string& path, const ReadOptions& options) {
  const auto on_disk = std::make_shared<const InputFile>(path);
  InputPtr file = on_disk;
  if (is_gzip(*file)) file = gunzipped(file, options.salvage);
  const Format* format = format_by_content(*file);
  if (format == nullptr && is_tile_list(file->head(4096))) return watched(open_tile_list(path, options), on_disk);
  if (format == nullptr && names_scanner_settings(path)) return watched(open_scanner_settings(path, options), on_disk);
  if (format == nullptr) refuse_content(*file);
  Stored stored = watched(format->open(file, options), on_disk);
  if (!stored.unread && !options.dataset.empty() && format->name != "PNG")
    stored.unread = [name = options.dataset](const Layout&) { return "what dataset " + name + " leaves out"; };
  return stored;
}

bool has_known_content(const std::string& path) {
  const Format* format = format_by_content(InputFile(path));
  // Spreadsheets and documents are ZIP archives too.
  return format != nullptr && format->name != "NPZ";
}

bool has_known_ending(const std::string& path) {
  return format_by_ending(path.ends_with(".gz") ? path.substr(0, path.size() - 3) : path) != nullptr;
}

StagePtr open(const std::string& path, const ReadOptions& options) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  const bool many =
      is_directory(status) || (!exists(status) && glob_of_pattern(path).find_first_of("*?[") != std::string::npos);
  Stored stored = (!many ? open_file : is_zarr(path) ? open_zarr : open_folder)(path, options);
  if (!options.axes.empty()) {
    const int views = stored.layout.view_axis();
    stored.layout.axes = options.axes;
    if (stored.layout.view_axis() != views) stored.layout.scan.reset();
  }
  return stage_of(std::move(stored));
}

Image read(const std::string& path, const ReadOptions& options, const Execution& execution) {
  const Job job(execution);
  return evaluate(open(path, options), execution);
}

std::unique_ptr<Sink> create(const std::string& path, const Layout& layout, const WriteOptions& options) {
  check_options(options);
  if (lower_case(without_slash(path)).ends_with(".zarr")) return create_zarr(path, layout, options);
  return (names_frames(path) ? create_frames : create_file)(path, layout, options);
}

std::unique_ptr<Sink> create_file(const std::string& path, const Layout& layout, const WriteOptions& options) {
  const Format* format = format_by_ending(path);
  if (format != nullptr && format->create != nullptr) return format->create(path, layout, options);
  std::vector<std::string> endings;
  for (const Format& known : formats()) {
    if (known.create != nullptr) endings.emplace_back(known.endings[0]);
  }
  fail(ErrorCode::kArgument,
       "cannot tell which format to write {} in; end its name with one of {} .zarr, or with / for a folder of frames",
       path, join(endings, " "));
}

void write(const std::string& path, const StagePtr& stage, const WriteOptions& options, const Execution& execution) {
  check_in_place(path, *stage, stage->layout());
  pump(stage, *create(path, stage->layout(), options), execution);
}

void write(const std::string& path, const Image& image, const WriteOptions& options, const Execution& execution) {
  write(path, stage_of(image), options, execution);
}

}  // namespace voxelmill
