#pragma once
// The layouts in which facilities keep a scan in HDF5, and what their readers share.

#include "voxelmill/io/hdf5/hdf5.hpp"

namespace voxelmill::scan_file {

using Names = std::vector<std::string>;

/// Fills in the scan and the pixel size of the frames in `group`/data.
void read_exchange(const Hdf5File& file, const std::string& group, Layout& frames);

/// The NXtomo entries and subentries of a file.
Names nxtomo_entries(const Hdf5File& file);
/// The dataset of an entry's frames, or "".
std::string nxtomo_frames(const Hdf5File& file, const std::string& entry);
void read_nxtomo(const Hdf5File& file, const std::string& entry, Layout& frames);

/// The first of `names` under `group` that is a numeric dataset, or "".
std::string first_present(const Hdf5File& file, const std::string& group, const Names& names);
/// The first value of a dataset times what `factor_of` makes of its unit, if that is above 0. `name` may be "".
std::optional<double> quantity(const Hdf5File& file, const std::string& name, double (*factor_of)(std::string_view));
double kev_in(std::string_view unit);
/// `name` may be "".
void read_angles_of(const Hdf5File& file, const std::string& name, Scan& scan);
void set_pixel_size(Layout& frames, std::optional<double> x_um, std::optional<double> y_um);

}  // namespace voxelmill::scan_file
