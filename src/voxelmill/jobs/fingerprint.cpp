#include "voxelmill/jobs/fingerprint.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <filesystem>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/core/version.hpp"
#include "voxelmill/io/folder.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/text/tile_list.hpp"
#include "voxelmill/io/zarr/zarr.hpp"

namespace voxelmill {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFingerprintMark = "[fingerprint ";
/// Every format that we write has its record of the version and the options this near its start.
constexpr int64_t kRecordReach = 4 << 20;

std::string digest_of(const std::vector<std::string>& texts) {
  boost::crc_optimal<64, 0x42f0e1eba9ea3693, UINT64_MAX, UINT64_MAX, true, true> sum;
  for (const std::string& text : texts) sum.process_bytes(text.c_str(), text.size() + 1);
  return fmt::format("{:016x}", sum.checksum());
}

std::vector<FileStamp> stamps_of_sources(const Stage& stage) {
  std::vector<FileStamp> stamps;
  for (const Stored* source : sources_of(stage)) std::ranges::copy(source->stamps, std::back_inserter(stamps));
  return stamps;
}

std::vector<FileStamp> stamps_at(const std::string& path, const ReadOptions& options) {
  std::vector<FileStamp> stamps;
  if (is_zarr(path)) {
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(path, fs::directory_options::follow_directory_symlink)) {
      check_cancelled();
      if (!entry.is_directory()) stamps.push_back(FileStamp::of(entry.path()));
    }
    std::ranges::sort(stamps, {}, &FileStamp::path);
    return stamps;
  }
  // Text and gzipped files link no others, unless they list tiles.
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && !has_known_content(path) && !is_tile_list(InputFile(path).head(4096)))
    return {FileStamp::of(path)};
  try {
    // The run itself will open it again, and tell the user what there is to tell.
    const Execution silent{.on_warning = [](const std::string&) {}};
    const Job::Member apart(nullptr);
    const Job job(silent);
    return stamps_of_sources(*open(path, options));
  } catch (const Error&) {
    return {FileStamp::of(path)};
  }
}

/// The file of an output that holds its record.
fs::path record_of(const std::string& output) {
  fs::path place = place_of_output(output);
  if (!fs::is_directory(place)) return place;
  if (is_zarr(place)) return place / (std::filesystem::exists(place / "zarr.json") ? "zarr.json" : ".zattrs");
  for (const fs::directory_entry& entry : fs::directory_iterator(place)) {
    if (!is_desktop_litter(entry.path().filename().string())) return entry.path();
  }
  return place;
}

}  // namespace

std::string place_of_output(const std::string& output) {
  return without_slash(names_frames(output) ? frames_folder(output) : output);
}

std::string state_of_files(const std::string& path, const ReadOptions& options) {
  std::vector<std::string> states;
  for (const FileStamp& stamp : stamps_at(path, options)) {
    states.push_back(fmt::format("{} {} {} {}", fs::path(stamp.path).filename().string(), stamp.size, stamp.modified_ns,
                                 stamp.changed_ns));
  }
  return digest_of(states);
}

std::string state_of_sources(const Stage& stage) {
  std::vector<std::string> states;
  for (const FileStamp& stamp : stamps_of_sources(stage))
    states.push_back(fmt::format("{} {}", stamp.size, stamp.modified_ns));
  return digest_of(states);
}

Fingerprint Fingerprint::of(const Pipeline& pipeline, const std::string& input, const std::string& output) {
  // Ways from the output stay the same when a whole project moves.
  const auto whole = [](const std::string& path) { return fs::weakly_canonical(fs::absolute(without_slash(path))); };
  const fs::path home = whole(place_of_output(output)).parent_path();
  const auto way_to = [&](const std::string& path) { return whole(path).lexically_relative(home).string(); };
  std::vector<std::string> side_files = pipeline.side_files(input);
  std::ranges::transform(side_files, side_files.begin(), way_to);

  const ReadOptions& reading = pipeline.reading;
  const WriteOptions writing = pipeline.write_options();
  std::vector<std::string> work{version(),
                                writing.history,
                                reading.dataset,
                                reading.axes,
                                fmt::format("{} {} {} {}", reading.salvage, static_cast<int>(writing.compression),
                                            writing.quality, writing.zarr_version),
                                state_of_files(input, reading)};
  for (const std::string& path : pipeline.files(input)) work.insert(work.end(), {way_to(path), state_of_files(path)});
  return {digest_of({way_to(input)}), digest_of(side_files), digest_of(work)};
}

std::optional<Fingerprint> Fingerprint::in(const std::string& output) {
  const fs::path record = record_of(output);
  if (!fs::is_regular_file(record)) return std::nullopt;
  const std::string head = InputFile(record).head(kRecordReach);
  const size_t start = head.find(kFingerprintMark);
  if (start == std::string::npos) return std::nullopt;
  const std::vector<std::string> words = split(head.substr(start + kFingerprintMark.size(), 3 * 16 + 2), " ");
  if (words.size() != 3) return std::nullopt;
  return Fingerprint{words[0], words[1], words[2]};
}

std::string Fingerprint::text() const { return fmt::format("{}{} {} {}]", kFingerprintMark, input, side_files, work); }

}  // namespace voxelmill
