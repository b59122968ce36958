#pragma once
// What the command says to shells: quoted words, and completions.

#include <span>

#include "voxelmill/cli/command.hpp"

namespace voxelmill::cli {

/// `text` as one word of a POSIX shell, on one line. Bytes that cannot be shown take the $'\xNN' of bash and zsh.
std::string shell_word(const std::string& text);

/// What the last of `words` may become. They follow "voxelmill". None means that the shell should offer files.
std::vector<std::string> completions(std::span<const std::string> words, const std::vector<Command>& commands,
                                     const OptionList& common);

}  // namespace voxelmill::cli
