#include "voxelmill/io/scan/scan_file.hpp"

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/hdf5/pixel_mask.hpp"
#include "voxelmill/io/hdf5/search.hpp"
#include "voxelmill/io/scan/conventions.hpp"
#include "voxelmill/io/vendor/imaris.hpp"

namespace voxelmill {
namespace {

using scan_file::Names;

/// The entries that `name` lies in, or holds.
Names entries_around(const Hdf5File& file, const std::string& name) {
  const std::string chosen = "/" + join(split(name, "/"), "/");
  Names entries = scan_file::nxtomo_entries(file);
  std::erase_if(entries, [&](const std::string& entry) {
    return chosen != "/" && entry != "/" && !(chosen + "/").starts_with(entry + "/") &&
           !entry.starts_with(chosen + "/");
  });
  return entries;
}

/// As find_stack, but where that is in doubt, the frames of the only scan.
Names stack_or_only_scan(const Hdf5File& file, const std::string& name, const Names& entries) {
  try {
    return find_stack(file, name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kFormat || entries.empty() || !file.is_group(name)) throw;
    if (entries.size() > 1) {
      fail(ErrorCode::kFormat, "{} holds several scans; choose one with --dataset (dataset=): {}", file.path(),
           join(entries, ", "));
    }
    const std::string frames = scan_file::nxtomo_frames(file, entries[0]);
    if (frames.empty()) throw;
    return {frames};
  }
}

/// What is wrong with the rest of a scan does not keep its frames from being read as an image.
void add_scan(Layout& frames, const std::function<void()>& read) {
  frames.scan.emplace();
  try {
    read();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    frames.scan = Scan{.problem = error.what()};
  }
}

}  // namespace

Stored open_with_scan(const Hdf5File& file, const std::string& name, bool salvage) {
  if (name == "/" && is_imaris(file)) return open_imaris(file);
  const Names entries = entries_around(file, name), parts = stack_or_only_scan(file, name, entries);
  Stored stored = with_pixel_mask(file, parts[0], file.stored(parts.size() == 1 ? parts[0] : name, salvage));
  Layout& frames = stored.layout;
  if (parts.size() > 1 || frames.ndim() < 2 || frames.ndim() > 3) return stored;
  for (const std::string& entry : entries) {
    const auto is_read = [&](const std::string& group) {
      return file.identity(group + "/data") == file.identity(parts[0]);
    };
    const Names detectors = scan_file::nxtomo_detectors(file, entry);
    const auto own = std::ranges::find_if(detectors, is_read);
    if (own == detectors.end() && !is_read(entry + "/data")) continue;
    add_scan(frames,
             [&] { scan_file::read_nxtomo(file, entry, own == detectors.end() ? detectors[0] : *own, frames); });
    return stored;
  }
  const Names path = split(parts[0], "/");
  if (path.size() == 2 && path[0].starts_with("exchange") && path[1] == "data")
    add_scan(frames, [&] { scan_file::read_exchange(file, "/" + path[0], frames); });
  return stored;
}

}  // namespace voxelmill
