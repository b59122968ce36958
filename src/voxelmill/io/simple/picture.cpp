#include "voxelmill/io/simple/picture.hpp"

#include <algorithm>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"
#include "voxelmill/io/bytes/limits.hpp"

namespace voxelmill {
namespace {

class PictureSink : public Sink {
 public:
  PictureSink(const std::string& path, bool overwrite, Shape shape, Shape picture,
              std::function<std::string(const Array&)> encode)
      : file_(path, overwrite), shape_(std::move(shape)), picture_(std::move(picture)), encode_(std::move(encode)) {}

  Shape granule() const override { return shape_; }
  void write(const Box&, const Array& tile) override { file_.write(0, encode_(tile.reshape(picture_))); }
  void commit() override { file_.commit(); }

 private:
  PendingFile file_;
  Shape shape_;
  Shape picture_;
  std::function<std::string(const Array&)> encode_;
};

}  // namespace

Layout picture_layout(DType dtype, int64_t height, int64_t width, int64_t samples) {
  return samples > 1 ? Layout{dtype, {height, width, samples}, "YXS"} : Layout{dtype, {height, width}, "YX"};
}

Stored picture_source(const Input& file, const Layout& layout, std::function<Array()> decode) {
  check_claim(file.path(), check_chunk(file.path(), layout.shape, layout.dtype), file.size());
  const auto read = [decode = std::move(decode)](Box box, const Array& into) {
    box.start.resize(3, 0);
    box.size.resize(3, 1);
    copy_on_host(decode().view(box), into.reshape(box.size));
  };
  return {layout, read, layout.shape};
}

std::unique_ptr<Sink> picture_sink(const std::string& path, const Layout& layout, const WriteOptions& options,
                                   const PictureRules& rules, std::function<std::string(const Array&)> encode) {
  Shape picture = layout.shape;
  if (!layout.axes.ends_with('S')) picture.push_back(1);
  while (picture.size() > 3 && picture[0] == 1) picture.erase(picture.begin());
  require(picture.size() == 3 && layout.bytes() > 0,
          "{} can hold one frame, not {} with axes {}; name frames such as folder/frame_####{}, or if the last axis is "
          "colour pass --axes YXS (color=True)",
          path, to_text(layout.shape), layout.axes, path.substr(path.rfind('.')));
  std::vector<std::string> types, samples;
  for (const DType type : rules.types) types.emplace_back(name_of(type));
  for (const int64_t count : rules.samples) samples.push_back(std::to_string(count));
  require(std::count(rules.types.begin(), rules.types.end(), layout.dtype) > 0,
          "{} cannot hold {}: {} stores {}; convert the image first, or use .tif", path, name_of(layout.dtype),
          rules.format, join(types, " or "));
  require(std::count(rules.samples.begin(), rules.samples.end(), picture[2]) > 0,
          "{} cannot hold {} samples a pixel: {} stores {}", path, picture[2], rules.format, join(samples, " or "));
  require(std::max(picture[0], picture[1]) <= rules.longest_side, "{} cannot hold {}: {} ends at {} pixels a side",
          path, to_text(layout.shape), rules.format, rules.longest_side);
  return std::make_unique<PictureSink>(path, options.overwrite, layout.shape, picture, std::move(encode));
}

}  // namespace voxelmill
