#include "voxelmill/cli/signals.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace voxelmill::cli {
namespace {

std::atomic<int> caught = 0;

}  // namespace

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { caught = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    sigaction(signal, nullptr, &before);
    // Under nohup, or in the background, a signal is ignored on purpose.
    if (before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
  // A write past the file size limit then fails like any other, and the draft is removed.
  std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_requested() { return caught != 0; }

void pass_on_signal() {
  if (caught == 0) return;
  std::signal(caught, SIG_DFL);
  std::raise(caught);
}

}  // namespace voxelmill::cli
