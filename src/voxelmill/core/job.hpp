#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "voxelmill/core/execution.hpp"

namespace voxelmill {

/// The call in progress on this thread: lets code at any depth stop, warn and be timed with no argument for it.
/// A Job made while another is in progress shares that one's stop request, warnings and profile.
class Job {
 public:
  /// `execution` must outlive the job.
  explicit Job(const Execution& execution);
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// The outermost job of this thread, or null.
  static Job* current();
  const Execution& execution() const { return execution_; }
  /// Whether a stop was asked for. Only the thread that made the job asks the caller, at most every 20 ms.
  bool stopping();
  void stop() { stopping_ = true; }
  void warn(const std::string& message);
  /// Those given so far.
  std::vector<std::string> warnings();

  /// Makes a worker thread part of a job, which may be null, for a scope.
  class Member {
   public:
    explicit Member(Job* job);
    ~Member();
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;

   private:
    Job* before_;
  };

 private:
  const Execution& execution_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point asked_ = std::chrono::steady_clock::now();
  std::atomic<bool> stopping_ = false;
  std::mutex warning_mutex_;
  std::vector<std::string> warnings_;
};

/// Throws if the current job is to stop. Call it in any loop that may run for more than a moment.
void check_cancelled();
/// Tells the user of a doubt that does not end the job: through Execution::on_warning, or else on standard error.
void warn(const std::string& message);
/// The current job's profile, or null if it is not being timed.
Profile* current_profile();

}  // namespace voxelmill
