#include "voxelmill/stream/scratch_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "voxelmill/core/copy.hpp"
#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {

ScratchFile::~ScratchFile() { close(descriptor_); }

std::string ScratchFile::folder() {
  const std::string chosen = environment("TMPDIR");
  return chosen.empty() ? "/var/tmp" : chosen;
}

int64_t ScratchFile::room_bytes() {
  std::error_code failed;
  const std::filesystem::space_info space = std::filesystem::space(folder(), failed);
  return failed ? 0 : static_cast<int64_t>(space.available / 2);
}

std::unique_ptr<ScratchFile> ScratchFile::make() {
  std::string name = folder() + "/voxelmill-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  unlink(name.c_str());
  return std::unique_ptr<ScratchFile>(new ScratchFile(descriptor));
}

bool ScratchFile::write(int64_t offset, const Array& array) const {
  for (int64_t done = 0; done < array.bytes();) {
    const ssize_t put = pwrite(descriptor_, array.data() + done, array.bytes() - done, offset + done);
    if (put < 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(put, 0);
  }
  return true;
}

void ScratchFile::read_run(int64_t offset, const Array& into) const {
  for (int64_t done = 0; done < into.bytes();) {
    const ssize_t got = pread(descriptor_, into.data() + done, into.bytes() - done, offset + done);
    if (got == 0 || (got < 0 && errno != EINTR))
      fail(ErrorCode::kFile, "cannot read a scratch file in {}; set TMPDIR to another folder", folder());
    done += std::max<ssize_t>(got, 0);
  }
}

void ScratchFile::read(int64_t offset, const Shape& shape, const Box& part, const Array& into) const {
  constexpr int64_t kBytesWorthACall = 8192;
  if (part.size == shape && into.contiguous()) return read_run(offset, into);
  const Shape inner(shape.begin() + 1, shape.end());
  const int64_t stride = element_count(inner) * size_of(into.dtype());
  offset += part.start[0] * stride;
  Box rest{{part.start.begin() + 1, part.start.end()}, {part.size.begin() + 1, part.size.end()}};
  if (rest.size == inner && into.contiguous()) return read_run(offset, into);
  if (rest.size != inner && stride > kBytesWorthACall) {
    for (int64_t index = 0; index < part.size[0]; ++index) read(offset + index * stride, inner, rest, into[index]);
    return;
  }
  Shape rows = shape;
  rows[0] = part.size[0];
  const Array whole = Array::empty(into.dtype(), rows);
  read_run(offset, whole);
  Box wanted = part;
  wanted.start[0] = 0;
  copy_on_host(whole.view(wanted), into);
}

}  // namespace voxelmill
