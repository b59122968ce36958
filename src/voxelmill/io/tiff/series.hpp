#pragma once
// What a TIFF file's description says of its pages: ImageJ's, tifffile's and OME's conventions.

#include <optional>

#include "voxelmill/io/io.hpp"
#include "voxelmill/io/tiff/directory.hpp"

namespace voxelmill {

/// The pages of one image, in C order.
struct OmeSeries {
  struct Plane {
    size_t file;  ///< An index into `files`.
    TiffPage page;
  };
  Layout layout;
  /// The first is the one that was opened. The others are closed, since there may be thousands.
  std::vector<TiffFile> files;
  std::vector<std::string> paths;
  std::vector<Plane> planes;
  std::vector<FileStamp> stamps;  ///< Of the files after the first.
};

/// Nothing if the file has no OME description, or one that was written for other pages.
std::optional<OmeSeries> ome_series(const TiffFile& file, const ReadOptions& options);
/// Throws unless the axes are at most three of T, Z, C and I, then YX or YXS.
std::string ome_description(const std::string& path, const Layout& layout, const WriteOptions& options);

/// What a description says of the pages.
struct DescribedPages {
  /// With the axes as they are read: those of the pages in the file's order, and then a page's own.
  Layout layout;
  /// The image's own order of those axes, if that is another.
  std::string axes;
  /// ImageJ stores signed values with 32768 added.
  bool is_shifted = false;
};

/// What any other description claims for pages like `frame`, of which `pages` are there.
std::optional<DescribedPages> describe_pages(const TiffFile& file, const Layout& frame, int64_t pages);
/// Stored axis i is the image's axis order[i]. ImageJ wants its pages in the order T, Z, C.
std::vector<int> stored_order(const Layout& layout);
/// ImageJ's description where it can say the axes and ImageJ can open the type; otherwise tifffile's.
std::string plain_description(const Layout& layout);

}  // namespace voxelmill
