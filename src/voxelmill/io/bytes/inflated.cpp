#include "voxelmill/io/bytes/inflated.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "voxelmill/core/fail.hpp"
#include "voxelmill/core/job.hpp"

namespace voxelmill {
namespace {

constexpr int64_t kStep = 1 << 18;

/// A place in a stream. It can be copied, and each copy goes on by itself.
class Cursor {
 public:
  Cursor(const Input& source, bool gzip) : source_(source), gzip_(gzip) {
    if (inflateInit2(&state_, gzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Cursor(const Cursor& other) : source_(other.source_), gzip_(other.gzip_), in_(other.in_), out_(other.out_) {
    if (inflateCopy(&state_, const_cast<z_stream*>(&other.state_)) != Z_OK) throw std::bad_alloc();
  }
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { inflateEnd(&state_); }

  int64_t position() const { return out_; }
  bool ended() const { return ended_; }

  /// Inflates up to kStep bytes and returns how many. None come only where the stream or the file ends.
  int64_t advance(char* into, int64_t bytes) {
    check_cancelled();
    const auto wanted = static_cast<uInt>(std::min(bytes, kStep));
    state_.next_out = reinterpret_cast<Bytef*>(into);
    state_.avail_out = wanted;
    for (int status = Z_OK; state_.avail_out > 0 && !ended_ && status != Z_BUF_ERROR;) {
      std::string packed = source_.text(in_, std::min<int64_t>(source_.size() - in_, state_.avail_out + 64));
      state_.next_in = reinterpret_cast<Bytef*>(packed.data());
      state_.avail_in = static_cast<uInt>(packed.size());
      status = inflate(&state_, Z_NO_FLUSH);
      in_ += std::ssize(packed) - state_.avail_in;
      if (status == Z_STREAM_END) {
        // A gzip file may be several in a row.
        ended_ = !gzip_ || !source_.holds(in_, 1) || source_.text(in_, 1) != "\x1f";
        inflateReset(&state_);
      } else if (status != Z_OK && status != Z_BUF_ERROR) {
        fail(ErrorCode::kFormat, "{} is damaged: {}", source_.path(), state_.msg == nullptr ? "" : state_.msg);
      }
    }
    out_ += wanted - state_.avail_out;
    return wanted - state_.avail_out;
  }

 private:
  const Input& source_;
  bool gzip_;
  z_stream state_{};
  int64_t in_ = 0;
  int64_t out_ = 0;
  bool ended_ = false;
};

struct Rules {
  bool gzip = false;
  bool salvage = false;
  std::optional<uint32_t> crc;
  int64_t most_bytes = INT64_MAX;
};

class Inflated final : public Input {
 public:
  Inflated(InputPtr source, const Rules& rules) : Input(source->path()), source_(std::move(source)) {
    // A small file is kept whole. Of a large one, at most kMostMarks places are, at 40 kB each.
    constexpr int64_t kLargestKept = 20 << 20;
    constexpr size_t kMostMarks = 1024;
    Cursor cursor(*source_, rules.gzip);
    std::string piece(kStep, '\0');
    uint32_t crc = 0;
    for (int64_t got = 1, spacing = 1 << 21; got > 0 && size_ < rules.most_bytes; size_ += got) {
      if (marks_.size() == kMostMarks) {
        for (size_t i = 1; i < kMostMarks / 2; ++i) marks_[i] = std::move(marks_[2 * i]);
        marks_.resize(kMostMarks / 2);
        spacing *= 2;
      }
      if (size_ >= std::ssize(marks_) * spacing) marks_.push_back(std::make_unique<Cursor>(cursor));
      got = cursor.advance(piece.data(), rules.most_bytes - size_);
      if (rules.crc) crc = libdeflate_crc32(crc, piece.data(), got);
      size_ + got <= kLargestKept ? void(kept_.append(piece, 0, got)) : std::string().swap(kept_);
    }
    if (!cursor.ended() && size_ < rules.most_bytes) {
      if (!rules.salvage) fail(ErrorCode::kFormat, "{} is truncated: its compressed stream has no end", path());
      warn(path() + " is truncated: its compressed stream has no end");
    }
    if (rules.crc && crc != *rules.crc) fail(ErrorCode::kFormat, "{} is damaged: its checksum is wrong", path());
  }

 private:
  void fill(int64_t offset, char* into, int64_t bytes) const override {
    if (std::ssize(kept_) == size_) return void(kept_.copy(into, bytes, offset));
    std::unique_ptr<Cursor> cursor = nearest(offset);
    std::string skipped(std::min(offset - cursor->position(), kStep), '\0');
    for (int64_t at = cursor->position(); at < offset + bytes; at = cursor->position()) {
      const int64_t got = at < offset ? cursor->advance(skipped.data(), offset - at)
                                      : cursor->advance(into + (at - offset), offset + bytes - at);
      if (got == 0) fail(ErrorCode::kFile, "{} was changed while it was being read", path());
    }
    const std::lock_guard lock(mutex_);
    if (idle_.size() >= 32) idle_.erase(idle_.begin());
    idle_.push_back(std::move(cursor));
  }

  /// The closest cursor before an offset: where an earlier read ended, or else a copy of a mark.
  std::unique_ptr<Cursor> nearest(int64_t offset) const {
    const Cursor* best =
        std::partition_point(marks_.begin(), marks_.end(), [&](const auto& m) { return m->position() <= offset; })[-1]
            .get();
    const std::lock_guard lock(mutex_);
    auto chosen = idle_.end();
    for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
      if ((*idle)->position() > offset || (*idle)->position() < best->position()) continue;
      best = idle->get();
      chosen = idle;
    }
    if (chosen == idle_.end()) return std::make_unique<Cursor>(*best);
    std::unique_ptr<Cursor> cursor = std::move(*chosen);
    idle_.erase(chosen);
    return cursor;
  }

  InputPtr source_;
  std::string kept_;
  std::vector<std::unique_ptr<Cursor>> marks_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Cursor>> idle_;
};

class Stretch final : public Input {
 public:
  Stretch(InputPtr whole, int64_t offset, int64_t bytes)
      : Input(whole->path()), whole_(std::move(whole)), offset_(offset) {
    whole_->expect(offset, bytes);
    size_ = bytes;
  }

 private:
  void fill(int64_t offset, char* into, int64_t bytes) const override { whole_->read(offset_ + offset, into, bytes); }

  InputPtr whole_;
  int64_t offset_;
};

}  // namespace

bool is_gzip(const Input& file) { return file.head(3) == "\x1f\x8b\x08"; }

InputPtr gunzipped(InputPtr file, bool salvage) {
  return std::make_shared<Inflated>(std::move(file), Rules{.gzip = true, .salvage = salvage});
}

InputPtr inflated(InputPtr stream, uint32_t crc) {
  return std::make_shared<Inflated>(std::move(stream), Rules{.crc = crc});
}

InputPtr inflated_start(InputPtr stream, int64_t bytes) {
  return std::make_shared<Inflated>(std::move(stream), Rules{.most_bytes = bytes});
}

InputPtr stretch_of(InputPtr whole, int64_t offset, int64_t bytes) {
  return std::make_shared<Stretch>(std::move(whole), offset, bytes);
}

}  // namespace voxelmill
