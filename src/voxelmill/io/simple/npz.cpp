// NumPy's .npz format: NPY files in a ZIP archive.
#include <unzip.h>

// conda-forge's minizip is minizip-ng, which differs in one call.
#if __has_include(<mz_strm.h>)
#include <mz.h>
#include <mz_strm.h>
#endif

#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/inflated.hpp"
#include "voxelmill/io/format.hpp"
#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/simple/npy.hpp"

namespace voxelmill {
namespace {

constexpr int kDeflated = 8;

struct Member {
  std::string name;
  int method;
  uint32_t crc;
  InputPtr bytes;
};

[[noreturn]] void damaged(const Input& file) {
  fail(ErrorCode::kFormat, "{} is truncated or damaged: its list of members is not whole; copy it again", file.path());
}

int64_t start_of_open_member(unzFile archive) {
#if __has_include(<mz_strm.h>)
  return mz_stream_tell(unzGetStream(archive));
#else
  return static_cast<int64_t>(unzGetCurrentFileZStreamPos64(archive));
#endif
}

std::vector<Member> npy_members(const InputPtr& file) {
  const std::unique_ptr<void, decltype(&unzClose)> archive(unzOpen64(file->path().c_str()), unzClose);
  if (!archive) damaged(*file);
  std::vector<Member> members;
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 entry{};
    std::array<char, 1024> letters{};
    if (status != UNZ_OK || unzGetCurrentFileInfo64(archive.get(), &entry, letters.data(), letters.size() - 1, nullptr,
                                                    0, nullptr, 0) != UNZ_OK)
      damaged(*file);
    const std::string_view name = letters.data();
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    const auto method = static_cast<int>(entry.compression_method);
    if ((entry.flag & 1) != 0 || (method != 0 && method != kDeflated)) {
      fail(ErrorCode::kFormat, "{} is encrypted, or compressed otherwise than NumPy does; unpack it", file->path());
    }
    // Only where the member starts is asked, since regions of it are read by offset.
    if (unzOpenCurrentFile2(archive.get(), nullptr, nullptr, 1) != UNZ_OK) damaged(*file);
    const int64_t start = start_of_open_member(archive.get());
    unzCloseCurrentFile(archive.get());
    members.push_back({std::string(name.substr(0, name.size() - 4)), method, static_cast<uint32_t>(entry.crc),
                       stretch_of(file, start, static_cast<int64_t>(entry.compressed_size))});
  }
  return members;
}

Stored open_npz(const InputPtr& file, const ReadOptions& options) {
  const std::vector<Member> members = npy_members(file);
  if (members.empty()) fail(ErrorCode::kFormat, "{} is a ZIP archive with no NumPy array; unpack it", file->path());
  const auto open_member = [](const Member& member) {
    return open_npy(member.method == kDeflated ? inflated(member.bytes, member.crc) : member.bytes, false);
  };
  std::vector<Choice> choices;
  for (const Member& member : members) {
    if (member.name == options.dataset) return open_member(member);
    const InputPtr start = member.method == kDeflated ? inflated_start(member.bytes, 1 << 17) : member.bytes;
    choices.push_back({member.name, read_npy_header(*start).shape});
  }
  if (!options.dataset.empty()) list_choices(file->path(), choices, options.dataset);
  return open_member(members[only_image(file->path(), choices)]);
}

bool is_zip(std::string_view head, const Input&) { return head.starts_with("PK\3\4"); }

}  // namespace

Format npz_format() { return {"NPZ", {".npz"}, is_zip, open_npz, nullptr}; }

}  // namespace voxelmill
