#pragma once
// The layouts in which facilities keep a scan in HDF5, and what their readers share.

#include "voxelmill/io/hdf5/hdf5.hpp"

namespace voxelmill::scan_file {

using Names = std::vector<std::string>;

/// Fills in the scan and the pixel size of the frames in `group`/data.
void read_exchange(const Hdf5File& file, const std::string& group, Layout& frames);

/// The NXtomo entries and subentries of a file.
Names nxtomo_entries(const Hdf5File& file);
/// The groups of an entry's detectors, whatever their names: those with image keys, or else the one called detector.
Names nxtomo_detectors(const Hdf5File& file, const std::string& entry);
/// The dataset of an entry's frames, or "" if there is none or there are several.
std::string nxtomo_frames(const Hdf5File& file, const std::string& entry);
void read_nxtomo(const Hdf5File& file, const std::string& entry, const std::string& detector, Layout& frames);

/// The version of ESRF's layout, if ESRF's software wrote the entry.
std::optional<double> esrf_version(const Hdf5File& file, const std::string& entry);
/// Which of x, y and z, counted from 0, lie along the detector's rows and along the rotation axis.
struct LabAxes {
  int across, up;
};
/// McStas's axes, with the beam along z; or ESRF's before version 2, with the beam along x.
LabAxes lab_axes(const Hdf5File& file, const std::string& entry);
/// As Scan::flipped, from a detector's transformations or its flags.
std::string detector_flips(const Hdf5File& file, const std::string& detector, LabAxes axes);

/// The first of `names` under `group` that is a numeric dataset, or "".
std::string first_present(const Hdf5File& file, const std::string& group, const Names& names);
/// A dataset's attribute `units` or `unit`, or else `usual`.
std::string unit_of(const Hdf5File& file, const std::string& name, const std::string& usual = "");
/// The size of a dataset's first value times what `factor_of` makes of its unit, if that is above 0. `name` may be "".
std::optional<double> quantity(const Hdf5File& file, const std::string& name, double (*factor_of)(std::string_view),
                               const std::string& usual_unit = "");
double millimetres_in(std::string_view unit);
double kev_in(std::string_view unit);
/// `name` may be "".
void read_angles_of(const Hdf5File& file, const std::string& name, Scan& scan);
void set_pixel_size(Layout& frames, std::optional<double> x_um, std::optional<double> y_um);

}  // namespace voxelmill::scan_file
