#include <cmath>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/tiff/dialects.hpp"

namespace voxelmill {
namespace {

/// Lines of MATLAB such as "SI.hChannels.channelSave = [1;2]". Each version has its own prefix and names.
class ScanImageSettings {
 public:
  explicit ScanImageSettings(const TiffFile& file) {
    for (const std::string& line : split(file.software + "\n" + join(file.descriptions, "\n"), "\r\n")) {
      const size_t equals = line.find('=');
      for (const std::string_view prefix : {"SI.", "scanimage.SI.", "scanimage.SI4.", "scanimage.SI5.", "state.acq."}) {
        if (equals == std::string::npos || !line.starts_with(prefix)) continue;
        values_[std::string(trim(line.substr(prefix.size(), equals - prefix.size())))] = line.substr(equals + 1);
      }
    }
  }

  /// Of the first of the names that is there.
  std::vector<double> numbers(std::initializer_list<const char*> names) const {
    std::vector<double> list;
    for (const char* name : names) {
      if (!values_.contains(name)) continue;
      for (const std::string& word : split(values_.at(name), "[]{};, "))
        list.push_back(word == "true" ? 1 : parse_number(word).value_or(0));
      break;
    }
    return list;
  }
  double number(std::initializer_list<const char*> names, double otherwise = 0) const {
    const std::vector<double> list = numbers(names);
    return list.empty() ? otherwise : list[0];
  }
  /// At least 1, which also stands for Inf.
  int64_t count(std::initializer_list<const char*> names) const {
    const double value = number(names);
    return value >= 1 && value < 1e6 ? static_cast<int64_t>(value) : 1;
  }

 private:
  std::map<std::string, std::string> values_;
};

/// The corners of the field are a list of (x, y).
void add_scanimage_pixel(const ScanImageSettings& settings, const Layout& frame, Layout& layout) {
  const std::vector<double> corners = settings.numbers({"hRoiManager.imagingFovUm"});
  if (corners.size() != 8 || settings.number({"hRoiManager.mroiEnable"}) != 0) return;
  set_voxel_size(layout, 'X',
                 std::hypot(corners[2] - corners[0], corners[3] - corners[1]) / static_cast<double>(frame.shape[1]));
  set_voxel_size(layout, 'Y',
                 std::hypot(corners[4] - corners[2], corners[5] - corners[3]) / static_cast<double>(frame.shape[0]));
}

}  // namespace

std::optional<Layout> scanimage_layout(const TiffFile& file, const Layout& frame, int64_t pages) {
  const ScanImageSettings settings(file);
  const std::vector<double> saved = settings.numbers({"hChannels.channelSave", "channelsSave"});
  if (saved.empty() && settings.numbers({"numberOfChannelsSave"}).empty()) return std::nullopt;
  const int64_t channels = saved.empty() ? settings.count({"numberOfChannelsSave"}) : std::ssize(saved);
  const bool is_stack = settings.number({"hStackManager.enable"}, 1) != 0,
             is_fast = settings.number({"hFastZ.enable", "fastZEnable"}) != 0;
  const int64_t slices = !is_stack ? 1
                                   : settings.count({"hStackManager.actualNumSlices", "hStackManager.numSlices",
                                                     "stackNumSlices", "numberOfZSlices"});
  const int64_t averaged = settings.count({"hScan2D.logAverageFactor", "loggingAverageFactor"});
  const int64_t repeats = std::max<int64_t>(
      settings.count({"hStackManager.framesPerSlice", "acqNumFrames", "numberOfFrames"}) / averaged, 1);
  const int64_t with_flyback =
      settings.count({"hStackManager.numFramesPerVolumeWithFlyback", "hFastZ.numFramesPerVolume"});

  // From the channels outwards. The slowest axis takes what is left.
  std::vector<std::pair<char, int64_t>> axes{{'C', channels}};
  const int64_t frames = ceil_div(pages, channels),
                planes = is_fast && repeats == 1 ? std::max(with_flyback, slices) : slices;
  const int64_t each = is_fast && with_flyback < slices * repeats ? 1 : repeats;
  if (slices == 1) {
    axes.emplace_back('T', frames);
  } else if (frames % (planes * each) == 0 || file.truncated) {
    const int64_t volumes = ceil_div(frames, planes * each);
    axes.insert(axes.end(), {{volumes > 1 ? 'I' : 'T', each}, {'Z', planes}, {'T', volumes}});
  } else {
    warn(fmt::format(
        "{} has {} frames, which are no whole number of ScanImage's volumes of {}; they are read as they come",
        file.input->path(), frames, planes * each));
    axes.emplace_back('I', frames);
  }
  Layout layout = frame;
  for (const auto& [letter, length] : axes) {
    if (length == 1) continue;
    layout.axes.insert(0, 1, letter);
    layout.shape.insert(layout.shape.begin(), length);
  }
  for (const double channel : saved) layout.channel_names.push_back(fmt::format("Channel {}", channel));
  set_voxel_size(layout, 'Z',
                 std::abs(settings.number({"hStackManager.actualStackZStepSize", "hStackManager.stackZStepSize",
                                           "stackZStepSize", "zStepSize"})));
  const bool times_volumes = layout.axis('Z') > layout.axis('T');
  const double period =
      settings.number({"hRoiManager.scanFramePeriod", "scanFramePeriod"}) * static_cast<double>(averaged);
  if (!times_volumes || is_fast) layout.time_step_s = period * static_cast<double>(times_volumes ? planes * each : 1);
  add_scanimage_pixel(settings, frame, layout);
  return layout;
}

}  // namespace voxelmill
