"""The help, and completion."""

import re
import shlex
import subprocess

import pytest

import voxelmill as vm
from support.machine import command


def test_every_example_is_a_command_that_lacks_only_its_files(tmp_path):
    for entry in vm.catalog():
        example = re.search("Example: voxelmill (.*)", command(entry["name"], "--help").stdout)[1]
        assert "cannot read" in command(*shlex.split(example), cwd=tmp_path, status=1).stderr


def test_long_lists_of_options_start_with_a_few():
    for entry in vm.catalog():
        first = command(entry["name"], "--help").stdout.partition("\nOptions:")[2].partition("\n\n")[0]
        flags = re.findall(r"^  --([\w-]+)", first, re.MULTILINE)
        assert len(flags) <= 9, entry["name"]
        assert flags[: len(entry["main_options"])] == [name.replace("_", "-") for name in entry["main_options"]]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("remove", ["remove-outliers", "remove-stripes"]),
        ("stitch in.czi out.zarr --no-", ["--no-refine", "--no-volume", "--no-blend"]),
        ("gaussian --re", ["--report"]),
        ("reduce --method m", ["mean", "min", "max"]),
        ("run --device c", ["cpu", "cuda"]),
        ("gaussian in", []),
        ("gaussian --sigma ''", []),
    ],
)
def test_bash_completes(line, offered):
    script = f'eval "$(voxelmill completion bash)"; COMP_WORDS=(voxelmill {line}); '
    script += 'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _voxelmill; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered
