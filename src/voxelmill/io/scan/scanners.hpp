#pragma once
// Laboratory scanners, which leave a file of settings beside a TIFF for each view.

#include "voxelmill/io/io.hpp"
#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// Whether a name ends as Nikon's (.xtekct), Bruker's (.log) or Waygate's (.pca) settings do.
bool names_scanner_settings(const std::string& path);
/// The views, with their angles, distances and white level. A missing key or view is named.
Stored open_scanner_settings(const std::string& path, const ReadOptions& options);

}  // namespace voxelmill
