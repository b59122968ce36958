#include "voxelmill/jobs/align/field_text.hpp"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>

namespace voxelmill {

namespace base64 = boost::beast::detail::base64;

std::string nodes_text(const Array& nodes) {
  std::string text(base64::encoded_size(nodes.bytes()), '=');
  base64::encode(text.data(), nodes.data(), nodes.bytes());
  return text;
}

Array nodes_from_text(std::string_view text, const Shape& shape) {
  double bytes = sizeof(float);
  for (const int64_t length : shape) bytes *= static_cast<double>(std::max<int64_t>(length, 0));
  if (bytes == 0 || bytes > static_cast<double>(text.size()) ||
      base64::encoded_size(static_cast<size_t>(bytes)) != text.size())
    return {};
  const Array decoded = Array::empty(DType::kU8, {std::ssize(text)});
  const size_t written = base64::decode(decoded.data(), text.data(), text.size()).first;
  return static_cast<double>(written) == bytes ? decoded.reinterpret(DType::kF32, shape) : Array();
}

}  // namespace voxelmill
