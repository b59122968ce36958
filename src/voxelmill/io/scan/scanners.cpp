#include "voxelmill/io/scan/scanners.hpp"

#include <map>

#include "voxelmill/io/header_fields.hpp"
#include "voxelmill/io/scan/scanner_folder.hpp"
#include "voxelmill/io/text/text_file.hpp"

namespace voxelmill {
namespace {

using ScannerReader = Stored (*)(const std::string& text, const std::string& path, bool salvage);

ScannerReader scanner_reader_for(const std::string& path) {
  static const std::map<std::string, ScannerReader> kReaders{
      {".xtekct", scan_file::open_nikon}, {".log", scan_file::open_bruker}, {".pca", scan_file::open_waygate}};
  const auto found = kReaders.find(lower_case(std::filesystem::path(path).extension().string()));
  return found == kReaders.end() ? nullptr : found->second;
}

}  // namespace

bool names_scanner_settings(const std::string& path) { return scanner_reader_for(path) != nullptr; }

Stored open_scanner_settings(const std::string& path, const ReadOptions& options) {
  return scanner_reader_for(path)(read_text(path), path, options.salvage);
}

}  // namespace voxelmill
