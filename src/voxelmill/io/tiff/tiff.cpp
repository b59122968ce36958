// Puts a TIFF file's pages together into one image.
#include <algorithm>
#include <span>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/bytes/raw.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/tiff/dialects.hpp"
#include "voxelmill/io/tiff/pixels.hpp"
#include "voxelmill/io/tiff/series.hpp"
#include "voxelmill/io/tiff/write.hpp"

namespace voxelmill {
namespace {

bool alike(const TiffPage& first, const TiffPage& second) {
  const auto key = [](const TiffPage& page) {
    return std::tie(page.height, page.width, page.samples, page.bits, page.sample_format, page.mixed_samples);
  };
  return key(first) == key(second);
}

std::string page_text(const TiffPage& page, const std::string& path) {
  const Layout layout = page.layout(path);
  const std::string bits = page.bits == 8 * size_of(layout.dtype) ? "" : fmt::format(" of {} bits", page.bits);
  return fmt::format("{} {}{}", to_text(layout.shape), name_of(layout.dtype), bits);
}

Shape chunk_of(const TiffPage& page) {
  if (page.raw >= 0 || !page.raw_samples.empty()) return {};
  Shape chunk{page.chunk_height, page.chunk_width};
  if (page.samples > 1) chunk.push_back(page.planar ? 1 : page.samples);
  return chunk;
}

Stored stack_of_planes(OmeSeries series) {
  const TiffPage first = series.planes[0].page;
  for (size_t index = 0; index < series.planes.size(); ++index) {
    const auto& [file, page] = series.planes[index];
    const std::string& path = series.paths[file];
    check_codec(page, path);
    if (alike(page, first)) continue;
    fail(ErrorCode::kFormat, "plane {}, in {}, has another size or type than the first: {}, not {}", index + 1, path,
         page_text(page, path), page_text(first, path));
  }
  const TiffFile& opened = series.files[0];
  const auto pixels = std::make_shared<TiffPixels>(opened.input, opened.big_endian, opened.big);
  const auto shared = std::make_shared<const OmeSeries>(std::move(series));
  const auto read = [shared, pixels](int64_t frame, const Box& box, const Array& into) {
    const auto& [index, page] = shared->planes[frame];
    if (index == 0) return pixels->read(page, box, into);
    const TiffFile& file = shared->files[index];
    TiffPixels(std::make_shared<InputFile>(shared->paths[index]), file.big_endian, file.big).read(page, box, into);
    shared->stamps[index - 1].check();
  };
  Stored stored = stack_of_frames(shared->layout, first.samples > 1 ? 3 : 2, read, chunk_of(first));
  if (shared->paths.size() > 1) stored.files = shared->paths;
  stored.stamps = shared->stamps;
  return stored;
}

/// The frames, without thumbnails. Where they differ, `dataset` numbers the kinds in the order of their first page.
std::vector<TiffPage> choose_frames(const TiffFile& file, const std::string& dataset, bool& is_all) {
  const std::string& path = file.input->path();
  const bool any = std::any_of(file.pages.begin(), file.pages.end(), [](const TiffPage& p) { return p.is_frame; });
  constexpr size_t kMostKinds = 1000;
  std::vector<std::vector<TiffPage>> kinds;
  size_t odd = 0;
  for (size_t index = 0; index < file.pages.size(); ++index) {
    const TiffPage& page = file.pages[index];
    if (any && !page.is_frame) continue;
    const auto kind =
        std::find_if(kinds.begin(), kinds.end(), [&](const auto& pages) { return alike(pages[0], page); });
    if (kind == kinds.end() && kinds.size() == 1) odd = index;
    if (kind != kinds.end()) {
      kind->push_back(page);
    } else if (kinds.size() < kMostKinds) {
      kinds.push_back({page});
    }
  }
  is_all = kinds.size() == 1;
  if (!is_all && dataset.empty()) {
    fail(ErrorCode::kFormat,
         "page {} of {} has another size or type than the first: {}, not {}; --dataset (dataset=) 0 to {} reads the "
         "pages of one kind",
         odd + 1, path, page_text(kinds[1][0], path), page_text(kinds[0][0], path), kinds.size() - 1);
  }
  const int64_t chosen = dataset.empty() ? 0 : parse_count(dataset).value_or(-1);
  if (chosen < 0 || chosen >= std::ssize(kinds)) {
    fail(ErrorCode::kFormat, "{} holds no array '{}'; its kinds of page are numbered 0 to {}", path, dataset,
         kinds.size() - 1);
  }
  return kinds[chosen];
}

/// Printers' and screens' resolutions say nothing of the specimen.
void add_resolution(const TiffFile& file, Layout& layout) {
  constexpr double kInch = 25400, kFinestPrint = kInch / 1201;
  const double unit = file.resolution_unit == 2 ? kInch : file.resolution_unit == 3 ? 1e4 : 0;
  for (const auto& [axis, density] : file.pixels_per_unit) {
    if (density > 0 && unit / density < kFinestPrint) set_voxel_size(layout, axis, unit / density);
  }
}

/// `claimed` is the layout that a description gives the pages.
Stored stack_of_pages(TiffFile file, const std::vector<TiffPage>& pages, const std::optional<Layout>& claimed,
                      const ReadOptions& options) {
  const InputPtr input = file.input;
  const std::string& path = input->path();
  const TiffPage& first = pages[0];
  const Layout frame = first.layout(path);
  const int64_t count = std::ssize(pages), frame_bytes = frame.bytes();
  const bool described = claimed.has_value();
  Layout layout = claimed.value_or(frame);
  if (!described && (count > 1 || file.truncated)) {
    // Where all directories but the first follow the pixels, the second's place tells how many frames there were.
    const int64_t gap =
        count == 1 && first.raw > first.directory && first.next > first.raw ? first.next - first.raw : 0;
    const bool trailing = gap >= 2 * frame_bytes && gap % frame_bytes < 16 && !input->holds(first.next, 1);
    layout.shape.insert(layout.shape.begin(), trailing ? gap / frame_bytes : count);
    layout.axes.insert(0, 1, 'I');
  }
  check_shape(path, layout.shape, layout.dtype);
  if (layout.voxel_size_um.empty()) add_makers_pixel_size(file, layout);
  if (layout.voxel_size_um.empty()) add_resolution(file, layout);

  const int64_t frames = layout.bytes() / frame_bytes;
  bool joined = first.raw >= 0;
  for (int64_t i = 1; i < count; ++i) joined = joined && pages[i].raw == first.raw + i * frame_bytes;
  // Frames without a directory follow the first, unless a directory stands in their place.
  for (const TiffPage& page : file.pages) {
    for (const int64_t offset : {page.directory, page.next}) {
      joined = joined && (offset < first.raw || offset - first.raw >= layout.bytes());
    }
  }
  const bool complete = count >= frames || (joined && input->holds(first.raw, layout.bytes()));
  // ImageJ's offsets wrap past 4 GB, where it needs no directory but the first.
  if (file.truncated && complete && !(described && joined && input->size() > UINT32_MAX && !file.big)) {
    const std::string finding = fmt::format("{} is truncated after {} whole frames", path, frames);
    if (!options.salvage) {
      fail(ErrorCode::kFormat, "{}; copy it again, or pass --salvage (salvage=True) to read those", finding);
    }
    warn(finding + "; only those are read");
  }
  if (joined) return raw_source(input, first.raw, layout, file.big_endian, options.salvage);
  OmeSeries series{salvaged(layout, frame.ndim(), count, path, options.salvage), {}, {path}};
  for (const TiffPage& page : pages) series.planes.push_back({0, page});
  file.pages.clear();
  series.files.push_back(std::move(file));
  return stack_of_planes(std::move(series));
}

/// With its axes in the order of `axes`, if they are the same ones.
Stored in_own_order(Stored stored, const std::string& axes) {
  std::string unused = stored.layout.axes;
  if (!std::ranges::is_permutation(axes, unused)) return stored;
  std::vector<int> order;
  for (const char letter : axes) unused[order.emplace_back(static_cast<int>(unused.find(letter)))] = 0;
  return permuted(std::move(stored), order);
}

Stored shifted_to_signed(Stored stored) {
  stored.layout.dtype = DType::kI16;
  stored.read = [read = stored.read](const Box& box, const Array& into) {
    read(box, into.reinterpret(DType::kU16, into.shape()));
    for (uint16_t& value : std::span(into.data<uint16_t>(), into.count())) value ^= 0x8000;
  };
  return stored;
}

Stored open_tiff(const InputPtr& input, const ReadOptions& options) {
  TiffFile file = read_tiff_directories(input);
  std::optional<OmeSeries> series = ome_series(file, options);
  if (!series) series = micro_manager_series(file, options);
  if (series) return stack_of_planes(std::move(*series));

  bool is_all = false;
  const std::vector<TiffPage> pages = choose_frames(file, options.dataset, is_all);
  const std::optional<DescribedPages> described =
      is_all ? describe_pages(file, pages[0].layout(input->path()), std::ssize(pages)) : std::nullopt;
  if (!described) return stack_of_pages(std::move(file), pages, std::nullopt, options);
  Stored stored = in_own_order(stack_of_pages(std::move(file), pages, described->layout, options), described->axes);
  return described->is_shifted ? shifted_to_signed(std::move(stored)) : stored;
}

bool is_tiff(std::string_view head, const Input&) {
  using namespace std::string_view_literals;
  const std::string_view magic = head.substr(0, 4);
  return magic == "II*\0"sv || magic == "MM\0*"sv || magic == "II+\0"sv || magic == "MM\0+"sv;
}

}  // namespace

Format tiff_format() { return {"TIFF", {".tif", ".tiff", ".btf", ".lsm"}, is_tiff, open_tiff, create_tiff}; }

}  // namespace voxelmill
