"""Large files on a RAM disk are filled through mapped pages, and must equal those written plainly."""

import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile

from support.machine import command
from support.samples import noise

READERS = {
    "a.npy": np.load,
    "a.tif": tifffile.imread,
    "a.h5": lambda path: h5py.File(path)["data"][()],
    "a.mrc": lambda path: np.fromfile(path, np.uint16, offset=1024),
}


@pytest.fixture
def ram():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


# The limits give runs of several pages, of part of one, and too short to be mapped.
@pytest.mark.parametrize("memory", ["1G", "3M", "100K"])
@pytest.mark.parametrize("name", READERS)
def test_every_byte_arrives(ram, tmp_path, name, memory):
    stack = noise((5, 1031, 997), np.uint16)
    np.save(tmp_path / "in.npy", stack)
    for folder in (ram, tmp_path):
        command("convert", tmp_path / "in.npy", folder / name, "--memory", memory)
    assert np.array_equal(READERS[name](ram / name).reshape(stack.shape), stack)
    assert (ram / name).stat().st_size == (tmp_path / name).stat().st_size


def test_written_pages_are_not_the_process_memory(ram):
    program = """
import re, sys, numpy as np, voxelmill as vm
def peak_mb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
stack = np.ones((56, 1024, 1024), np.uint8)
before = peak_mb()
vm.write(sys.argv[1], stack)
print(peak_mb() - before)
"""
    assert float(subprocess.check_output([sys.executable, "-c", program, ram / "a.npy"])) < 30
