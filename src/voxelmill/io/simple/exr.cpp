// OpenEXR: the data window of one part, with its channels as samples in the order R, G, B, A.
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfIO.h>
#include <ImfInputPart.h>
#include <ImfMultiPartInputFile.h>
#include <ImfOutputFile.h>
#include <ImfStdIO.h>
#include <ImfStringAttribute.h>
#include <ImfVersion.h>

#include <algorithm>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/limits.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/simple/picture.hpp"

namespace voxelmill {
namespace {

class Stream : public Imf::IStream {
 public:
  explicit Stream(const Input& file) : IStream(""), file_(file) {}

  bool read(char* into, int bytes) override {
    overrun_ |= !file_.holds(position_, bytes);
    file_.read(position_, into, bytes);
    position_ += bytes;
    return position_ < file_.size();
  }
  uint64_t tellg() override { return position_; }
  void seekg(uint64_t position) override { position_ = static_cast<int64_t>(position); }

  /// Runs `body`, and turns the library's exceptions into ours.
  template <class Body>
  auto guard(const Body& body) {
    try {
      return body();
    } catch (const Error&) {
      throw;
    } catch (const std::exception& error) {
      if (overrun_) fail(ErrorCode::kFormat, "{} is truncated; copy it again", file_.path());
      fail(ErrorCode::kFormat, "{} is damaged or of a kind that cannot be read: {}", file_.path(), error.what());
    }
  }

 private:
  const Input& file_;
  int64_t position_ = 0;
  bool overrun_ = false;
};

Shape window_shape(const Imf::Header& header) {
  const Imath::Box2i& window = header.dataWindow();
  return {int64_t{window.max.y} - window.min.y + 1, int64_t{window.max.x} - window.min.x + 1};
}

/// The headers of all parts, each checked before the library allocates anything for it.
std::vector<Imf::Header> read_headers(const Input& file, Stream& stream) {
  int version = load<int>(file.text(4, 4), 0);
  stream.seekg(8);
  std::vector<Imf::Header> headers;
  do {
    headers.emplace_back().readFrom(stream, version);
    check_claim(file.path(), check_chunk(file.path(), window_shape(headers.back()), DType::kF16), file.size());
  } while (Imf::isMultiPart(version) && file.text(static_cast<int64_t>(stream.tellg()), 1)[0] != 0);
  return headers;
}

/// Channels by layer, and within a layer in the order that their names suggest.
std::vector<std::string> channels_of(const Imf::Header& header, const std::string& layer) {
  std::vector<std::tuple<std::string, size_t, std::string>> keys;
  for (auto channel = header.channels().begin(); channel != header.channels().end(); ++channel) {
    const std::string name = channel.name();
    const size_t dot = name.rfind('.') + 1;
    if (!layer.empty() && name != layer && name.substr(0, dot) != layer + ".") continue;
    const size_t rank = name.size() == dot + 1 ? std::string_view("rgbxyaz").find(lower_case(name)[dot]) : SIZE_MAX;
    keys.emplace_back(name.substr(0, dot), rank, name);
  }
  std::sort(keys.begin(), keys.end());
  std::vector<std::string> names;
  for (const auto& key : keys) names.push_back(std::get<2>(key));
  return names;
}

DType common_type(const Imf::Header& header, const std::vector<std::string>& names, const std::string& path) {
  std::array<size_t, Imf::NUM_PIXELTYPES> counts{};
  for (const std::string& name : names) {
    const Imf::Channel& channel = header.channels()[name];
    if (channel.xSampling != 1 || channel.ySampling != 1 || channel.type >= Imf::NUM_PIXELTYPES) {
      fail(ErrorCode::kFormat, "{} subsamples its channel {}; choose another with --dataset (dataset=)", path, name);
    }
    ++counts[channel.type];
  }
  if (counts[Imf::UINT] > 0 && counts[Imf::UINT] < names.size()) {
    fail(ErrorCode::kFormat, "{} mixes whole and real channels; choose one with --dataset (dataset=)", path);
  }
  return counts[Imf::UINT] > 0 ? DType::kU32 : counts[Imf::FLOAT] > 0 ? DType::kF32 : DType::kF16;
}

Imf::PixelType pixel_type(DType type) {
  return type == DType::kU32 ? Imf::UINT : type == DType::kF32 ? Imf::FLOAT : Imf::HALF;
}

Imf::FrameBuffer buffer_of(const Array& pixels, const std::vector<std::string>& names, const Imath::Box2i& window) {
  Imf::FrameBuffer buffer;
  for (int64_t sample = 0; sample < std::ssize(names); ++sample) {
    buffer.insert(names[sample],
                  Imf::Slice::Make(pixel_type(pixels.dtype()), pixels.data() + sample * pixels.strides()[2], window,
                                   pixels.strides()[1], pixels.strides()[0]));
  }
  return buffer;
}

Stored open_exr(const InputPtr& file, const ReadOptions& options) {
  Stream start(*file);
  const std::vector<Imf::Header> headers = start.guard([&] { return read_headers(*file, start); });
  std::vector<Choice> choices;
  int part = headers.size() == 1 ? 0 : -1;
  for (const Imf::Header& header : headers) {
    choices.push_back({header.hasName() ? header.name() : "", window_shape(header)});
    if (choices.back().name == options.dataset) part = static_cast<int>(choices.size()) - 1;
  }
  if (part < 0) list_choices(file->path(), choices, options.dataset);
  const Imf::Header& header = headers[part];
  const std::vector<std::string> names =
      channels_of(header, options.dataset == choices[part].name ? "" : options.dataset);
  const Shape size = window_shape(header);
  if (names.empty()) {
    choices.clear();
    for (const std::string& name : channels_of(header, "")) choices.push_back({name, size});
    list_choices(file->path(), choices, options.dataset);
  }
  const DType dtype = common_type(header, names, file->path());
  return picture_source(*file, picture_layout(dtype, size[0], size[1], std::ssize(names)), [=] {
    Array pixels = Array::empty(dtype, {size[0], size[1], std::ssize(names)});
    Stream stream(*file);
    stream.guard([&] {
      Imf::MultiPartInputFile parts(stream, 0);
      if (parts.header(part).hasType() && parts.header(part).type().starts_with("deep")) {
        fail(ErrorCode::kFormat, "{} holds deep pixels, which no array can", file->path());
      }
      Imf::InputPart input(parts, part);
      input.setFrameBuffer(buffer_of(pixels, names, header.dataWindow()));
      input.readPixels(header.dataWindow().min.y, header.dataWindow().max.y);
    });
    return pixels;
  });
}

std::string encode_exr(const Array& pixels, const std::string& software) {
  const std::array<std::vector<std::string>, 4> by_count{{{"Y"}, {"Y", "A"}, {"R", "G", "B"}, {"R", "G", "B", "A"}}};
  const std::vector<std::string>& names = by_count[pixels.shape(2) - 1];
  Imf::Header header(static_cast<int>(pixels.shape(1)), static_cast<int>(pixels.shape(0)));
  header.insert("software", Imf::StringAttribute(software));
  for (const std::string& name : names) header.channels().insert(name, Imf::Channel(pixel_type(pixels.dtype())));
  Imf::StdOSStream stream;
  {
    Imf::OutputFile output(stream, header, 0);
    output.setFrameBuffer(buffer_of(pixels, names, header.dataWindow()));
    output.writePixels(static_cast<int>(pixels.shape(0)));
  }
  return stream.str();
}

std::unique_ptr<Sink> create_exr(const std::string& path, const Layout& layout, const WriteOptions& options) {
  return picture_sink(path, layout, options, {"EXR", {DType::kF16, DType::kF32, DType::kU32}, {1, 2, 3, 4}, 1 << 24},
                      [options](const Array& pixels) { return encode_exr(pixels, provenance(options)); });
}

bool is_exr(std::string_view head, const Input&) { return head.starts_with("\x76\x2f\x31\x01"); }

}  // namespace

Format exr_format() { return {"EXR", {".exr"}, is_exr, open_exr, create_exr}; }

}  // namespace voxelmill
