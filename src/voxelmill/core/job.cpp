#include "voxelmill/core/job.hpp"

#include <cstdio>
#include <utility>

#include "voxelmill/core/error.hpp"
#include "voxelmill/core/text.hpp"

namespace voxelmill {
namespace {

thread_local Job* current_job = nullptr;

void print_warning(const std::string& message) {
  std::fprintf(stderr, "voxelmill: warning: %s\n", printable(message).c_str());
}

}  // namespace

Job::Job(const Execution& execution) : execution_(execution) {
  if (current_job == nullptr) current_job = this;
}

Job::~Job() {
  if (current_job == this) current_job = nullptr;
}

Job* Job::current() { return current_job; }

bool Job::stopping() {
  if (!stopping_ && execution_.should_stop && std::this_thread::get_id() == owner_) {
    const auto now = std::chrono::steady_clock::now();
    if (now - asked_ > std::chrono::milliseconds(20)) {
      if (execution_.should_stop()) stopping_ = true;
      asked_ = std::chrono::steady_clock::now();
    }
  }
  return stopping_;
}

void Job::warn(const std::string& message) {
  const std::lock_guard lock(warning_mutex_);
  warnings_.push_back(message);
  execution_.on_warning ? execution_.on_warning(message) : print_warning(message);
}

std::vector<std::string> Job::warnings() {
  const std::lock_guard lock(warning_mutex_);
  return warnings_;
}

Job::Member::Member(Job* job) : before_(std::exchange(current_job, job)) {}
Job::Member::~Member() { current_job = before_; }

void check_cancelled() {
  if (current_job != nullptr && current_job->stopping()) throw Error(ErrorCode::kCancelled, "stopped on request");
}

void warn(const std::string& message) { current_job != nullptr ? current_job->warn(message) : print_warning(message); }

Profile* current_profile() { return current_job != nullptr ? current_job->execution().profile : nullptr; }

}  // namespace voxelmill
