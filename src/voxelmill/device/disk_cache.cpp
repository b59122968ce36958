#include "voxelmill/device/disk_cache.hpp"

#include <fmt/format.h>

#include <fstream>
#include <random>
#include <sstream>

#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

/// FNV-1a, as 16 hexadecimal digits.
std::string digest(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string header_of(const std::string& key) { return fmt::format("voxelmill kernel 1\n{}\n{}\n", key.size(), key); }

}  // namespace

DiskCache DiskCache::standard() {
  const std::string chosen = environment("VOXELMILL_CACHE");
  if (!chosen.empty()) return DiskCache(chosen == "off" ? "" : chosen);
  const std::string caches = environment("XDG_CACHE_HOME"), home = environment("HOME");
  return DiskCache(!caches.empty() ? caches + "/voxelmill" : !home.empty() ? home + "/.cache/voxelmill" : "");
}

std::filesystem::path DiskCache::path_of(const std::string& key) const { return folder_ / (digest(key) + ".bin"); }

std::optional<std::string> DiskCache::load(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream content;
  content << std::ifstream(path_of(key), std::ios::binary).rdbuf();
  const std::string entry = content.str(), header = header_of(key);
  const size_t start = header.size() + 16;
  if (entry.size() < start || !entry.starts_with(header)) return std::nullopt;
  std::string binary = entry.substr(start);
  return entry.compare(header.size(), 16, digest(binary)) == 0 ? std::optional(std::move(binary)) : std::nullopt;
}

void DiskCache::store(const std::string& key, const std::string& binary) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::filesystem::path target = path_of(key);
  const std::filesystem::path draft = fmt::format("{}.{:08x}.part", target.string(), std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << header_of(key) << digest(binary) << binary;
  file.close();
  if (file) std::filesystem::rename(draft, target, ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace voxelmill
