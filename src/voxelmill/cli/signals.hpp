#pragma once

namespace voxelmill::cli {

/// Turns the first Ctrl-C, termination or hang-up into a stop request; a second ends the process at once.
void catch_signals();
bool stop_requested();
/// After cleaning up, dies of the signal that was caught, if any, so that a calling shell loop stops too.
void pass_on_signal();

}  // namespace voxelmill::cli
