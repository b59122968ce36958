#pragma once
// What microscopes' own software says of a TIFF file's pages.

#include "voxelmill/io/stored.hpp"
#include "voxelmill/io/tiff/series.hpp"

namespace voxelmill {

/// Zeiss's LSM. The channels of a page are its samples, which stay last, as the axis C.
std::optional<Layout> lsm_layout(const TiffFile& file, const Layout& frame, int64_t pages);
/// ScanImage, whose channels are interleaved, and whose volumes end with the frames of the focus's flyback.
std::optional<Layout> scanimage_layout(const TiffFile& file, const Layout& frame, int64_t pages);
/// Micro-Manager's own index of its pages, for a file without a usable OME description.
std::optional<OmeSeries> micro_manager_series(const TiffFile& file, const ReadOptions& options);
/// Adds the pixel size of an FEI or Thermo Fisher electron microscope, or of one of Micro-Manager's single frames.
void add_makers_pixel_size(const TiffFile& file, Layout& layout);

}  // namespace voxelmill
