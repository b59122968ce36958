"""Completion in the shells that CI lacks."""

import os
import pty
import select
import subprocess
from pathlib import Path

import pytest

CASES = [("recon --delta-b", "--delta-beta"), ("recon --method gri", "gridrec"), ("info sca", "scan.h5")]


@pytest.mark.parametrize(("line", "completed"), CASES)
def test_fish(screenshot, line, completed):
    Path("scan.h5").touch()
    script = f"voxelmill completion fish | source; complete -C 'voxelmill {line}'"
    assert subprocess.check_output(["fish", "--no-config", "-c", script], text=True).split() == [completed]


@pytest.mark.parametrize(("line", "completed"), CASES)
def test_zsh(screenshot, line, completed):
    Path("scan.h5").touch()
    keys, terminal = pty.openpty()
    with subprocess.Popen(
        ["zsh", "-fi"], stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True
    ) as shell:
        os.write(
            keys, f'autoload compinit; compinit -uD; eval "$(voxelmill completion zsh)"\nvoxelmill {line}\t'.encode()
        )
        seen = ""
        while completed not in seen and select.select([keys], [], [], 20)[0]:
            seen += os.read(keys, 4096).decode(errors="replace")
        shell.kill()
    assert completed in seen
