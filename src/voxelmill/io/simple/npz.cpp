// NumPy's .npz format: NPY files in a ZIP archive. ZIP libraries only stream a member, and regions need its offset.
#include "voxelmill/core/fail.hpp"
#include "voxelmill/io/bytes/bytes.hpp"
#include "voxelmill/io/bytes/inflated.hpp"
#include "voxelmill/io/bytes/limits.hpp"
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

std::string central_directory(const Input& file) {
  const int64_t tail_bytes = std::min<int64_t>(file.size(), 65536 + 42);
  const std::string tail = file.text(file.size() - tail_bytes, tail_bytes);
  const size_t end = tail.rfind("PK\5\6");
  if (end == std::string::npos || end + 22 > tail.size()) damaged(file);
  int64_t bytes = load<uint32_t>(tail, end + 12), offset = load<uint32_t>(tail, end + 16);
  if (end >= 20 && tail.compare(end - 20, 4, "PK\6\7") == 0) {
    const std::string wide = file.text(load<int64_t>(tail, end - 12), 56);
    bytes = load<int64_t>(wide, 40);
    offset = load<int64_t>(wide, 48);
  }
  if (bytes > kLargestText) damaged(file);
  return file.text(offset, bytes);
}

/// Numbers that do not fit 32 bits stand, in this order, in the extra field with the tag 1.
void widen(std::string_view extra, std::array<int64_t, 3>& numbers) {
  while (extra.size() >= 4) {
    std::string_view field = extra.substr(4, load<uint16_t>(extra, 2));
    const bool is_wide = load<uint16_t>(extra, 0) == 1;
    extra.remove_prefix(4 + field.size());
    for (int64_t& number : numbers) {
      if (!is_wide || number != UINT32_MAX || field.size() < 8) continue;
      number = load<int64_t>(field, 0);
      field.remove_prefix(8);
    }
  }
}

std::vector<Member> npy_members(const InputPtr& file) {
  const std::string directory = central_directory(*file);
  std::vector<Member> members;
  for (std::string_view rest = directory; !rest.empty();) {
    if (rest.size() < 46 || !rest.starts_with("PK\1\2")) damaged(*file);
    const size_t name_bytes = load<uint16_t>(rest, 28), extra_bytes = load<uint16_t>(rest, 30);
    const std::string_view entry = rest.substr(0, 46 + name_bytes + extra_bytes + load<uint16_t>(rest, 32));
    if (entry.size() < 46 + name_bytes + extra_bytes) damaged(*file);
    rest.remove_prefix(entry.size());
    const std::string_view name = entry.substr(46, name_bytes);
    if (!name.ends_with(".npy") || name.starts_with("__MACOSX/")) continue;
    const int method = load<uint16_t>(entry, 10);
    if ((load<uint16_t>(entry, 8) & 1) != 0 || (method != 0 && method != kDeflated)) {
      fail(ErrorCode::kFormat, "{} is encrypted, or compressed otherwise than NumPy does; unpack it", file->path());
    }
    std::array<int64_t, 3> numbers{load<uint32_t>(entry, 24), load<uint32_t>(entry, 20), load<uint32_t>(entry, 42)};
    widen(entry.substr(46 + name_bytes, extra_bytes), numbers);
    const std::string local = file->text(numbers[2], 30);
    const int64_t start = numbers[2] + 30 + load<uint16_t>(local, 26) + load<uint16_t>(local, 28);
    members.push_back({std::string(name.substr(0, name.size() - 4)), method, load<uint32_t>(entry, 16),
                       stretch_of(file, start, numbers[1])});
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
