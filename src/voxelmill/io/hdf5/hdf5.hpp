#pragma once

#include <optional>
#include <vector>

#include "voxelmill/io/stored.hpp"

namespace voxelmill {

/// An HDF5 or NeXus file. Objects are named by paths such as "/entry/data". Links are followed; one whose target is
/// missing is an error. Safe on any thread.
class Hdf5File {
 public:
  /// With `salvage`, datasets can be read while a writer holds the file.
  explicit Hdf5File(std::string path, bool salvage = false);
  /// Whether `path` is a plain file with HDF5's signature.
  static bool recognises(const std::string& path);

  const std::string& path() const { return path_; }
  bool is_group(const std::string& name) const;
  bool is_dataset(const std::string& name) const;
  /// The paths of a group's members in natural order, or none if it is no group.
  std::vector<std::string> children(const std::string& group) const;
  /// The same for two names of one object, and "" if there is no such object.
  std::string identity(const std::string& name) const;

  /// An attribute's first string, or "" if there is none.
  std::string text_attribute(const std::string& object, const std::string& name) const;
  /// All its strings, one after the other.
  std::string joined_text_attribute(const std::string& object, const std::string& name) const;
  /// Empty if there is no such attribute, or it holds no numbers.
  std::vector<double> number_attribute(const std::string& object, const std::string& name) const;
  /// A dataset's first string, or "" if there is none.
  std::string text(const std::string& dataset) const;
  /// Every element of a small numeric dataset.
  std::vector<double> numbers(const std::string& dataset) const;
  /// The shape of a numeric dataset, and nothing for any other name.
  std::optional<Shape> shape(const std::string& dataset) const;

  /// A dataset; or the stack in a group: its default signal, Data Exchange's or NXtomo's projections, a detector's
  /// numbered links, or else the only image-like dataset. The stage does not need this object.
  StagePtr open(const std::string& name = "/") const;
  /// The same, with the frames that were never written still to be settled.
  Stored stored(const std::string& name, bool salvage) const;

 private:
  struct Root;
  std::string path_;
  bool salvage_;
  std::shared_ptr<const Root> root_;
};

}  // namespace voxelmill
